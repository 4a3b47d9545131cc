"""What an experiment needs in memory, from its size alone, and what the machine has."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import psutil

import bise
from bise import toolchain
from bise.parallel.world import World

# Bytes for each cell and level in double precision, with one and a half edges for each cell.
_CASE = 896
_SAVED = 244
_SETUP = 600
_MOIST_CASE = 480
_MOIST_SAVED = 132
# Bytes for each cell: neighbour tables, interpolation weights and the lowest half level.
_COLUMN = 1600
_ALONE = World()


@dataclasses.dataclass(frozen=True)
class Estimate:
    #: The granules with their fields, on the device that they run on.
    case_bytes: int
    #: One `Case.save`.
    saved_bytes: int
    #: The host's peak while static fields are computed. It is free again before a case is made.
    setup_bytes: int


def estimate(cells: int, levels: int, *, moist: bool = False) -> Estimate:
    return Estimate(
        case_bytes=cells * (levels * (_CASE + moist * _MOIST_CASE) + _COLUMN),
        saved_bytes=cells * (levels + 1) * (_SAVED + moist * _MOIST_SAVED),
        setup_bytes=cells * (levels * _SETUP + 2 * _COLUMN),
    )


def require(
    name: str,
    cells: int,
    levels: int,
    cases: Sequence[str],
    ranks: World = _ALONE,
    *,
    moist: bool = False,
) -> None:
    """Refuse what cannot fit. `cases` has `gpu` or `cpu` for each that is held at one time."""

    def needs(device: str, levels: int) -> int:
        each = estimate(cells // ranks.size, levels, moist=moist)
        held = cases.count(device) * each.case_bytes
        return ranks.on_node * max(held, each.setup_bytes) if device == "cpu" else held

    for device, free in (("gpu", free_on_gpu), ("cpu", free_on_host)):
        if (needed := needs(device, levels)) and needed > (present := free()):
            fitting = [fewer for fewer in range(10, levels) if needs(device, fewer) <= present]
            count = cases.count(device)
            raise bise.BiseError(
                f"{name} ({cells:,} cells, {levels} levels) needs about {_gigabytes(needed)} of "
                f"{'GPU' if device == 'gpu' else 'host'} memory"
                f"{f' for {count} backends' if count > 1 else ''}, and {_gigabytes(present)} are "
                f"free{f'; at most {fitting[-1]} levels fit' if fitting else ''}"
            )


def free_on_gpu() -> int:
    cupy = toolchain.cupy()
    return int(cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes())


def free_on_host(root: Path = Path("/")) -> int:
    """The least of what the system has and what a container or a batch job may still take."""
    free: list[int] = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                free += _left_in_groups(root / "sys/fs/cgroup" / controllers, group)
    return max(0, min(free))


def _left_in_groups(top: Path, group: str) -> list[int]:
    limit, used = ("memory.max", "anon")
    if top.name == "memory":  # The first version of control groups.
        limit, used = ("memory.limit_in_bytes", "total_rss")
    left = []
    for each in (Path(group), *Path(group).parents):
        folder = top / str(each).lstrip("/")
        with contextlib.suppress(OSError, ValueError):  # No limit is written as a word.
            left.append(int((folder / limit).read_text()) - _entry(folder / "memory.stat", used))
    return left


def _entry(path: Path, name: str) -> int:
    found = re.search(rf"^{name}\s+(\d+)", path.read_text(), re.MULTILINE)
    return int(found[1] if found else "")


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:,.{0 if size >= 1e10 else 1}f} GB"
