"""Times and counts what a granule does. Each function calls the granule once."""

import collections
import contextlib
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from gt4py.next.instrumentation import hooks

import bise
from bise.bench.devices import Device
from bise.bench.result import Cost, Traffic
from bise.inspection import inspect_call

type Granule = Callable[[], None]


def wall_and_host_seconds(granule: Granule, device: Device) -> tuple[float, float]:
    """From an idle device until it is idle again, and until the call returns."""
    device.synchronize()
    began = time.perf_counter()
    granule()
    returned = time.perf_counter()
    device.synchronize()
    return time.perf_counter() - began, returned - began


def program_costs(granule: Granule, device: Device) -> dict[str, Cost]:
    """Each program's time on the device's clock, which runs on while it waits for the host."""
    spans = collections.defaultdict(list)
    launches: collections.Counter[str] = collections.Counter()

    def record(
        program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any
    ) -> Iterator[None]:
        launched = bise.statistics().launches
        begin = device.mark()
        yield
        spans[program.__name__].append((begin, device.mark()))
        launches[program.__name__] += bise.statistics().launches - launched

    _call_with_hook(granule, record)
    return {
        name: Cost(sum(device.seconds_between(*span) for span in spans[name]), launches[name])
        for name in spans
    }


def program_traffic(granule: Granule) -> dict[str, Traffic]:
    """Each program's calls, and the bytes to read their inputs and write their outputs once."""
    moved = collections.defaultdict(list)

    def record(
        program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any
    ) -> Iterator[None]:
        call = inspect_call(program, args, kwargs, offset_provider)
        moved[program.__name__].append(call.bytes_read + call.bytes_written)
        yield

    _call_with_hook(granule, record)
    return {name: Traffic(len(calls), sum(calls)) for name, calls in moved.items()}


def _call_with_hook(granule: Granule, around_program: Callable[..., Iterator[None]]) -> None:
    hook = contextlib.contextmanager(around_program)
    with warnings.catch_warnings(action="ignore"):  # GT4Py compares the annotations with its own.
        hooks.program_call_context.register(hook, name=__name__)
    try:
        granule()
    finally:
        hooks.program_call_context.remove(__name__)
