"""Times and counts a piece of work, such as a granule. Each function runs it once."""

import collections
import contextlib
import dataclasses
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from gt4py.next.instrumentation import hooks

import bise
from bise import _core, watching
from bise.bench import progress
from bise.bench.devices import Device

type Work = Callable[[], object]
type Around = Callable[[str], Iterator[None]]
"""Given a name, it yields once, where the work of that name runs."""
type Watch = Callable[[Around], contextlib.AbstractContextManager[None]]


class Traffic(NamedTuple):
    """What a program must do on any backend."""

    calls: int = 0
    bytes_moved: int = 0
    operations: float = 0.0

    @classmethod
    def total(cls, parts: "Collection[Traffic]") -> "Traffic":
        return cls(*map(sum, zip(*parts, strict=True)))


@dataclasses.dataclass(frozen=True)
class Cost:
    """What a program took on one backend. Only Bise counts its launches."""

    seconds: float
    launches: int


def compiled_calls(around: Around) -> contextlib.AbstractContextManager[None]:
    """Surrounds GT4Py's calls of compiled programs, on any backend."""

    def each(
        program_pool: Any, key: Any, args: Any, kwargs: Any, offset_provider: Any
    ) -> Iterator[None]:
        return around(program_pool.definition.__name__)

    return watching.hooked(hooks.compiled_program_call_context, each)


@contextlib.contextmanager
def launches(around: Around) -> Iterator[None]:
    """Surrounds each launch by Bise of a program's kernels or of a graph.

    A whole step only records its calls, so there the work lies outside `compiled_calls`.
    """
    _core.trace.watch_launches(around)
    try:
        yield
    finally:
        _core.trace.watch_launches(None)


def wall_and_host_seconds(work: Work, device: Device) -> tuple[float, float]:
    """From an idle device until it is idle again, and until the call returns."""
    device.synchronize()
    began = time.perf_counter()
    work()
    returned = time.perf_counter()
    device.synchronize()
    return time.perf_counter() - began, returned - began


def queued_seconds(work: Work, device: Device, lead: float) -> float | None:
    """The device's time for work that was all queued while the device was held for `lead` seconds.

    `None` if the device got to the work sooner, and so may have waited for the host.
    """
    device.hold(lead)
    begin = device.mark()
    work()
    end = device.mark()
    return None if device.has_reached(begin) else device.seconds_between(begin, end)


class Stopwatch:
    """Times pieces of work by their names. The device is held for `lead` seconds before each."""

    def __init__(self, device: Device, lead: float) -> None:
        self._device, self._lead = device, lead
        self.spans: dict[Any, list[tuple[Any, Any]]] = collections.defaultdict(list)
        self.launches: collections.Counter[Any] = collections.Counter()

    def around(self, name: Any) -> Iterator[None]:
        launched = _core.counters()[0]
        if self._lead:
            self._device.hold(self._lead)
        begin = self._device.mark()
        yield
        self.spans[name].append((begin, self._device.mark()))
        self.launches[name] += _core.counters()[0] - launched

    def seconds(self) -> dict[Any, list[float]]:
        between = self._device.seconds_between
        return {name: [between(*span) for span in each] for name, each in self.spans.items()}


def program_costs(
    work: Work, device: Device, lead: float = 0, watch: Watch = compiled_calls
) -> dict[str, Cost]:
    """Each compiled program's time on the device's clock.

    The device is held for `lead` seconds before each call, which hides the time to launch it.
    """
    stopwatch = Stopwatch(device, lead)
    with watch(stopwatch.around):
        work()
    return {
        name: Cost(sum(each), stopwatch.launches[name])
        for name, each in stopwatch.seconds().items()
    }


def kernels_launched(work: Work) -> int:
    before = bise.statistics().launches
    work()
    return bise.statistics().launches - before


class Floors:
    """A call's operations, and the bytes to read its inputs and write its outputs once."""

    def __init__(self) -> None:
        self.watcher = watching.Watcher()
        self.uncounted: set[str] = set()
        """Programs that another backend runs but Bise cannot read. They count as no bytes."""

    def of(self, call: watching.Call) -> Traffic:
        if not isinstance(call.reading, str):
            return Traffic(1, call.reading.floor_bytes, call.reading.inspection.operations)
        if call.name not in self.uncounted:
            progress.say(f"{call.name} has no floor: {call.reading}")
        self.uncounted.add(call.name)
        return Traffic(1, 0)


def program_traffic(work: Work, floors: Floors | None = None) -> dict[str, Traffic]:
    """Each program's calls, and the bytes that they must move."""
    counter, moved = floors or Floors(), collections.defaultdict(list)
    with counter.watcher.showing(lambda call: moved[call.name].append(counter.of(call))):
        work()
    return {name: Traffic.total(each) for name, each in moved.items()}
