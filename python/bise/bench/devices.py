"""Clocks and the copy bandwidth of the host and of the GPU."""

import functools
import os
import statistics
import time
from typing import Any, Protocol

import bise
from bise import _core


class Device(Protocol):
    name: str

    def synchronize(self) -> None:
        """Wait for all work given to the device."""

    def mark(self) -> Any:
        """The moment at which the work given so far ends."""

    def seconds_between(self, begin: Any, end: Any) -> float: ...

    def copy_bandwidth(self) -> float:
        """Bytes read plus bytes written each second, in a copy that no cache holds."""


class _Host:
    def __init__(self) -> None:
        self.name = f"CPU, {len(os.sched_getaffinity(0))} cores"

    def synchronize(self) -> None:
        """Calls on the host have finished when they return."""

    def mark(self) -> float:
        return time.perf_counter()

    def seconds_between(self, begin: float, end: float) -> float:
        return end - begin

    def copy_bandwidth(self) -> float:
        return _core.host_copy_bandwidth()


class _Gpu:
    _COPY_BYTES = 2**31
    _COPIES = 9

    def __init__(self) -> None:
        try:
            import cupy
        except ImportError as error:
            raise bise.BiseError(
                "CuPy does not import; install Bise with its 'cuda12' or 'cuda13' extra"
            ) from error
        try:
            self._device = cupy.cuda.Device()
            properties = cupy.cuda.runtime.getDeviceProperties(self._device.id)
        except RuntimeError as error:
            raise bise.BiseError(f"CuPy finds no GPU ({error})") from error
        self._cupy = cupy
        self.name: str = properties["name"].decode()

    def synchronize(self) -> None:
        self._device.synchronize()

    def mark(self) -> Any:
        event = self._cupy.cuda.Event()
        event.record()
        return event

    def seconds_between(self, begin: Any, end: Any) -> float:
        end.synchronize()
        return float(self._cupy.cuda.get_elapsed_time(begin, end)) / 1e3

    def copy_bandwidth(self) -> float:
        free, _total = self._device.mem_info
        count = min(self._COPY_BYTES, free // 4) // 8
        # Varied values, because zeros copy faster than real data.
        source = self._cupy.arange(count, dtype="float64")
        self._cupy.sin(source, out=source)
        target = self._cupy.empty_like(source)
        times = []
        for _ in range(self._COPIES):
            begin = self.mark()
            target.data.copy_from_device_async(source.data, source.nbytes)
            times.append(self.seconds_between(begin, self.mark()))
        return 2 * int(source.nbytes) / statistics.median(times)


@functools.cache
def host() -> Device:
    return _Host()


@functools.cache
def gpu() -> Device:
    """CuPy's current GPU. Raises `BiseError`, with the reason, where there is none."""
    return _Gpu()
