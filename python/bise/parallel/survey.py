"""What `bise doctor` says of MPI, and of where the ranks run."""

import importlib
import os
import platform

from bise import releases, toolchain
from bise.parallel import transport, world


def mpi() -> str:
    """MPI is asked only under a launcher, since starting it may fail on a login node."""
    if missing := [name for name in ("mpi4py", "ghex") if releases.installed(name) is None]:
        return f"no {' and no '.join(missing)}; several ranks need Bise's 'mpi' extra"
    if world.current().size == 1:
        return "installed; 'srun bise doctor' or 'mpirun -n 2 bise doctor' says more"
    version = importlib.import_module("mpi4py.MPI").Get_library_version()
    name = " ".join(version.strip().splitlines()[0].partition(",")[0].split())
    takes = {True: "takes", False: "takes no", None: "does not say whether it takes"}
    obstacle = transport.obstacle()
    way = f"through the host, because {obstacle}" if obstacle else "from device memory"
    return f"{name} {takes[transport.takes_device_pointers()]} device pointers; GPU halos go {way}"


def ranks() -> list[str]:
    """A line for each. It is collective."""
    cores, (card, identity) = len(os.sched_getaffinity(0)), _card()
    found = world.current().gather((platform.node(), cores, card, identity))
    lines = []
    for rank, (node, cores, card, identity) in enumerate(found):
        same = (n for n, other in enumerate(found) if (other[0], other[3]) == (node, identity))
        others = [str(number) for number in same if identity and number != rank]
        shared = f", shared with rank {', '.join(others)}" if others else ""
        lines.append(f"{node}, {cores} core{'s' * (cores != 1)}, {card}{shared}")
    return lines


def _card() -> tuple[str, str]:
    try:
        cuda = toolchain.cupy().cuda
        device = cuda.Device()
        name = cuda.runtime.getDeviceProperties(device.id)["name"].decode()
    except RuntimeError:  # Bise's errors, and CuPy's. The row of the GPU has the cause.
        return "no GPU", ""
    return f"{name} at {device.pci_bus_id}", device.pci_bus_id
