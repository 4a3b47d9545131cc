"""What a measurement needs from a device, and the host as one."""

import collections
import concurrent.futures
import contextlib
import functools
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import psutil

from bise import _core
from bise.bench.gpu import Gpu

_ASSUMED_CACHE_BYTES = 2**26


class Device(Protocol):
    name: str
    kind: str
    """`cpu` or `gpu`."""

    def facts(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
        """What it adds to a record's entries on hardware, on others' load, and on versions."""
        return {}, {}, {}

    def synchronize(self) -> None:
        """Wait for all work given to the device."""
        return

    def mark(self) -> Any:
        """The moment at which the work given so far ends."""

    def seconds_between(self, begin: Any, end: Any) -> float: ...

    def hold(self, seconds: float) -> None:
        """Keep a device that runs beside the host busy, so that work queues up behind."""
        return

    def has_reached(self, mark: Any) -> bool: ...

    def flush_caches(self) -> None:
        """Push every field out of the caches, by reading something larger."""

    def copy_bandwidth(self) -> float:
        """Bytes read plus bytes written each second, in a copy that no cache holds."""

    def free_bytes(self) -> int: ...

    def watch_memory(self) -> Callable[[], int]:
        """Returns what tells the most memory that this process has held beyond what it does now."""


class _Host(Device):
    """Its calls have finished when they return, so there is nothing to wait for or to hold."""

    kind = "cpu"

    def __init__(self) -> None:
        self._cores = sorted(os.sched_getaffinity(0))
        self.name = f"CPU, {len(self._cores)} cores"

    def mark(self) -> float:
        return time.perf_counter()

    def seconds_between(self, begin: float, end: float) -> float:
        return end - begin

    def has_reached(self, mark: float) -> bool:
        return True

    def flush_caches(self) -> None:
        def read(core: int, ballast: Any) -> None:
            os.sched_setaffinity(0, {core})  # Of this thread alone.
            ballast.max()

        with concurrent.futures.ThreadPoolExecutor(len(self._cores)) as threads:
            list(threads.map(read, self._cores, self._ballast))

    @functools.cached_property
    def _ballast(self) -> list[Any]:
        """For each core, twice its share of every cache that it uses."""
        caches = [_caches(core) for core in self._cores]
        users = collections.Counter(cache for each in caches for cache in each)
        shares = (sum(size // users[name] for name, size in each.items()) for each in caches)
        return [np.ones(2 * share // 8, np.int64) for share in shares]

    def copy_bandwidth(self) -> float:
        return _core.host_copy_bandwidth()

    def free_bytes(self) -> int:
        return int(psutil.virtual_memory().available)

    def watch_memory(self) -> Callable[[], int]:
        peak = "VmRSS"
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
            peak = "VmHWM"
        before = _own_bytes("VmRSS")
        return lambda: max(0, _own_bytes(peak) - before)


def _caches(core: int) -> dict[str, int]:
    """The bytes of each cache, under a name that all cores which share it agree on."""
    found = {}
    for folder in Path(f"/sys/devices/system/cpu/cpu{core}/cache").glob("index*"):
        with contextlib.suppress(OSError, ValueError):
            size = 1024 * int((folder / "size").read_text().strip().removesuffix("K"))
            found[f"{folder.name} {(folder / 'shared_cpu_list').read_text()}"] = size
    return found or {"assumed": _ASSUMED_CACHE_BYTES}


def _own_bytes(key: str) -> int:
    """psutil lacks the high-water mark."""
    line = re.search(rf"^{key}:\s*(\d+)", Path("/proc/self/status").read_text(), re.MULTILINE)
    return 1024 * int(line[1]) if line else 0


@functools.cache
def host() -> Device:
    return _Host()


@functools.cache
def gpu() -> Device:
    """CuPy's current GPU. Raises `BiseError`, with the reason, where there is none."""
    return Gpu()


def of_kind(kind: str) -> Device:
    return gpu() if kind == "gpu" else host()


def default_kind() -> str:
    """`gpu` if there is one."""
    try:
        return gpu().kind
    except _core.BiseError:
        return "cpu"
