"""Times and counts a piece of work, such as a granule. Each function runs it once."""

import collections
import contextlib
import dataclasses
import numbers
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from gt4py.next.instrumentation import hooks

import bise
from bise import _core
from bise.bench import calls, progress
from bise.bench.devices import Device
from bise.inspection import inspect_call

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

    return calls.hooked(hooks.compiled_program_call_context, each)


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


def program_costs(
    work: Work, device: Device, lead: float = 0, watch: Watch = compiled_calls
) -> dict[str, Cost]:
    """Each compiled program's time on the device's clock.

    The device is held for `lead` seconds before each call, which hides the time to launch it.
    """
    spans = collections.defaultdict(list)
    kernels: collections.Counter[str] = collections.Counter()

    def record(name: str) -> Iterator[None]:
        launched = _core.counters()[0]
        if lead:
            device.hold(lead)
        begin = device.mark()
        yield
        spans[name].append((begin, device.mark()))
        kernels[name] += _core.counters()[0] - launched

    with watch(record):
        work()
    return {
        name: Cost(sum(device.seconds_between(*span) for span in each), kernels[name])
        for name, each in spans.items()
    }


def kernels_launched(work: Work) -> int:
    before = bise.statistics().launches
    work()
    return bise.statistics().launches - before


class Floors:
    """A call's operations, and the bytes to read its inputs and write its outputs once."""

    def __init__(self, notify: Callable[[str], object] = progress.say) -> None:
        self._notify = notify
        self._known: dict[Any, Traffic] = {}
        self.uncounted: set[str] = set()
        """Programs that another backend runs but Bise cannot read. They count as no bytes."""

    def of(self, call: calls.Call) -> Traffic:
        return self.count(call.name, call.program, (), call.arguments, call.offset_provider)

    def count(self, name: str, program: Any, args: Any, kwargs: Any, tables: Any) -> Traffic:
        # Lowering a program takes far longer than running it, and a step repeats most calls.
        given = _outline((*args, *kwargs.items(), *map(id, tables.values())))
        if (key := (program.definition_stage.definition, given)) not in self._known:
            try:
                found = inspect_call(program, args, kwargs, tables)
                moved = found.bytes_read + found.bytes_written
                self._known[key] = Traffic(1, moved, found.operations)
            except Exception as error:
                if name not in self.uncounted:
                    self._notify(f"{name} has no floor: {error}")
                self.uncounted.add(name)
                self._known[key] = Traffic(1, 0)
        return self._known[key]


def _outline(value: Any) -> Any:
    """What the bytes that must move depend on."""
    if isinstance(value, tuple):
        return tuple(map(_outline, value))
    if hasattr(value, "ndarray"):
        return value.domain, value.dtype
    return value if isinstance(value, numbers.Number | str | np.generic) else object()


def program_traffic(work: Work, floors: Floors | None = None) -> dict[str, Traffic]:
    """Each program's calls, and the bytes that they must move."""
    count, moved = (floors or Floors()).of, collections.defaultdict(list)
    calls.watch(work, lambda call: moved[call.name].append(count(call)))
    return {name: Traffic.total(each) for name, each in moved.items()}
