"""Whether messages can leave from a GPU's memory, and who is told while they are under way."""

import contextlib
import ctypes
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from bise._core import BiseError

_STAGING = "BISE_STAGE_HALOS"

type Watcher = Callable[[str, int], Callable[[], None]]
"""It gets an exchange's name and the bytes to receive, and gives what is called on arrival."""

_watchers: list[Watcher] = []


def obstacle() -> str | None:
    """Why a GPU's halos go through the host, if they do."""
    if (wish := os.environ.get(_STAGING, "").strip()) not in ("", "0", "1"):
        raise BiseError(f"{_STAGING} must be 0 or 1, not {wish!r}")
    if wish == "1":
        return f"{_STAGING} is 1"
    if not importlib.import_module("ghex").__config__["gpu"]:
        return "GHEX is built without GPU support"
    if wish == "" and takes_device_pointers() is False:
        return "MPI takes no device pointers"
    return None


def takes_device_pointers() -> bool | None:
    """What the running MPI says of itself, if it says. Trying would crash one that does not."""
    mpi = importlib.import_module("mpi4py.MPI")
    if "CRAY MPICH" in mpi.Get_library_version().upper():
        return os.environ.get("MPICH_GPU_SUPPORT_ENABLED", "").strip() == "1"
    # Open MPI and MPICH have this. The module's symbols include those of the libraries it needs.
    query = getattr(ctypes.CDLL(mpi.__file__), "MPIX_Query_cuda_support", None)
    return bool(query()) if query else None


@contextlib.contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def depart(points: str, buffers: Sequence[Any]) -> Callable[[], None]:
    """Tells the latest watcher. The result is for the arrival."""
    if not _watchers:
        return lambda: None
    name = f"{points}, {len(buffers)} field{'s' * (len(buffers) != 1)}"
    return _watchers[-1](name, sum(buffer.received_bytes for buffer in buffers))
