"""Gives each rank of a machine its own GPU and its share of the cores."""

import os
from collections.abc import Sequence

from bise import toolchain

_LOCAL_RANKS = ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PMI_LOCAL_RANK", "SLURM_LOCALID")
# Open MPI 4 passes on the user's wishes in these.
_WISHES = (
    "hwloc_base_binding_policy",
    "hwloc_base_cpu_list",
    "hwloc_base_cpu_set",
    "orte_rankfile",
    "rmaps_base_mapping_policy",
)


def first_number(variables: Sequence[str]) -> int | None:
    values = (os.environ.get(name, "") for name in variables)
    return next((int(value) for value in values if value.isdecimal()), None)


def take_gpu() -> None:
    """Hide all GPUs but this rank's. GT4Py allocates on the first that it sees."""
    if (local_rank := first_number(_LOCAL_RANKS)) is None:
        return
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = _installed_gpus() if visible is None else visible.split(",")
    if len(gpus) > 1:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[local_rank % len(gpus)].strip()


def usable_cores() -> list[int]:
    """Those that the launcher gave this rank on purpose, or else all of the launcher's.

    Unasked, Open MPI binds each of a few ranks to one core.
    """
    by_default = "OMPI_MCA_orte_bound_at_launch" in os.environ and not any(
        f"OMPI_MCA_{wish}" in os.environ for wish in _WISHES
    )
    return sorted(os.sched_getaffinity(os.getppid() if by_default else 0))


def share(usable: Sequence[list[int]], local_rank: int) -> list[int]:
    """Ranks that may use the same cores divide them. `usable` has the cores of each."""
    cores = usable[local_rank]
    sharing = [rank for rank, theirs in enumerate(usable) if theirs == cores]
    first, end = (len(cores) * (sharing.index(local_rank) + i) // len(sharing) for i in (0, 1))
    return cores[first : max(end, first + 1)]


def _installed_gpus() -> list[str]:
    """Asking CUDA would fix the choice before it is made."""
    return (
        toolchain.output("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader") or ""
    ).split()
