"""The three ways to learn when programs' work runs: the host's clock, CUDA events and CUPTI."""

import contextlib
import dataclasses
import itertools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bise import BiseError, _core, statistics, toolchain
from bise.bench.devices import Device


@dataclasses.dataclass(slots=True)
class Span:
    """The fields are those of `bise_trace::Event`."""

    kind: str
    name: str
    start: int
    end: int
    lane: int
    correlation: int | None = None
    bytes: int | None = None
    variant: int | None = None
    recorded: bool = False


type Interval = tuple[Span, int, int, int]
"""A call, with the lane, start and end of its work."""

_NOTHING = contextlib.nullcontext()
_CURE = "install nvidia-cuda-cupti (nvidia-cuda-cupti-cu12 for CUDA 12)"


class Clock:
    """On the host, a program's work is its compiled code."""

    method = "host"
    cupti: _core.trace.Cupti | None = None

    def __init__(self, device: Device) -> None:
        self.now: Callable[[], int] = time.perf_counter_ns
        self.synchronize = device.synchronize
        self.notes: list[str] = []
        self._work: list[Any] = []
        self._numbers = itertools.count(1)

    def range(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Marks a step or a call for another profiler."""
        return _NOTHING

    def begin_step(self) -> None:
        self.synchronize()
        self._work.clear()

    def running(self, call: Span) -> contextlib.AbstractContextManager[None]:
        """Surrounds the call's compiled code."""
        call.correlation = next(self._numbers)
        return self._timed(call)

    @contextlib.contextmanager
    def _timed(self, call: Span) -> Iterator[None]:
        start = self.now()
        yield
        self._work.append((call, call.lane, start, self.now()))

    def end_step(self) -> list[Interval]:
        return self._work

    def stop(self) -> None:
        pass


class Events(Clock):
    """It also marks ranges, since Nsight Systems may be what keeps CUPTI busy."""

    method = "events"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._device, self._cuda = device, toolchain.cupy().cuda
        self.notes.append(
            "Events give one span for each call, which holds its copies and its waits for the "
            "host. Time outside programs counts as idle time."
        )

    @contextlib.contextmanager
    def range(self, name: str) -> Iterator[None]:
        self._cuda.nvtx.RangePush(name)
        try:
            yield
        finally:
            self._cuda.nvtx.RangePop()

    def begin_step(self) -> None:
        super().begin_step()
        mark = self._device.mark()
        self.synchronize()
        self._anchor = mark, self.now()

    @contextlib.contextmanager
    def _timed(self, call: Span) -> Iterator[None]:
        begin = self._device.mark()
        yield
        self._work.append((call, self._cuda.get_current_stream().ptr, begin, self._device.mark()))

    def end_step(self) -> list[Interval]:
        anchor, at = self._anchor

        def moment(mark: Any) -> int:
            return at + round(1e9 * self._device.seconds_between(anchor, mark))

        return [(call, lane, moment(begin), moment(end)) for call, lane, begin, end in self._work]


class Cupti(Clock):
    method = "cupti"
    cupti: _core.trace.Cupti

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        # A second user of CUPTI would take the first one's records, or crash the process.
        if any(map(os.environ.get, ("CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID"))):
            raise BiseError("another profiler is attached, and has CUPTI")
        library = Path(os.environ.get("BISE_CUPTI") or toolchain.installed_library("CUPTI", _CURE))
        # In some sandboxes, CUPTI starts and then records nothing.
        self._start(library)
        if self.cupti.stop()[0] == 0:
            raise BiseError("CUPTI records nothing here")
        self._start(library)
        self.now = self.cupti.now
        self._launched = statistics().launches

    def _start(self, library: Path) -> None:
        """CUPTI takes milliseconds to set up its buffers for the first work."""
        cupy = toolchain.cupy()
        self.synchronize()
        self.cupti = _core.trace.Cupti(library)
        cupy.zeros(1)
        self.synchronize()

    def running(self, call: Span) -> contextlib.AbstractContextManager[None]:
        return _NOTHING

    def stop(self) -> None:
        recorded, lost = self.cupti.stop()
        if lost := max(lost, statistics().launches - self._launched - recorded):
            self.notes.append(f"CUPTI lost {lost} records, so some work counts as idle time.")


def start(device: Device, method: str) -> Clock:
    if device.kind != "gpu":
        if method != "auto":
            raise BiseError(f"the method '{method}' is for GPUs, and this runs on the CPU")
        return Clock(device)
    if method == "events":
        return Events(device)
    try:
        return Cupti(device)
    except BiseError as error:
        if method == "cupti":
            raise
        events = Events(device)
        events.notes.insert(0, f"Recorded with events, because {error}.")
        return events
