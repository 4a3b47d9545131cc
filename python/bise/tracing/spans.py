"""Notes the steps, and GT4Py's calls within them, as spans of time."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from gt4py.next.instrumentation import hooks

from bise.bench import measure
from bise.bench.calls import hooked, is_put_off
from bise.parallel import transport
from bise.tracing.clocks import Clock, Span
from bise.tracing.nsys import STEP

type FloorBytes = Mapping[str, Sequence[int | None]]
"""For each program, the bytes that its calls in one step must move."""

# No thread has this number.
_EXCHANGES_LANE = 2**32


class Spans:
    def __init__(self, clock: Clock, floors: FloorBytes) -> None:
        self.all: list[Span] = []
        self._clock, self._floors = clock, floors
        self._open: dict[int, Span] = {}
        self._running: set[int] = set()
        """The threads in which a call's compiled code is being timed."""

    @contextlib.contextmanager
    def hooked(self) -> Iterator[None]:
        with (
            hooked(hooks.program_call_context, self._around_program),
            hooked(hooks.compiled_program_call_context, self._around_compiled),
            transport.watched(self._depart),
            contextlib.nullcontext()
            if self._clock.cupti
            else measure.launches(self._around_launch),
        ):
            yield

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        """From an idle device until it is idle again."""
        clock, first = self._clock, len(self.all)
        clock.begin_step()
        with clock.range(STEP):
            start = clock.now()
            yield
            clock.synchronize()
            end = clock.now()
        calls: dict[str, list[Span]] = {}
        for span in self.all[first:]:
            if span.kind == "program" and not span.recorded:
                calls.setdefault(span.name, []).append(span)
        for name, spans in calls.items():
            if len(floors := self._floors.get(name, ())) == len(spans):
                for span, floor in zip(spans, floors, strict=True):
                    span.bytes = floor
        self.all.append(Span("step", "step", start, end, threading.get_native_id()))
        for call, lane, began, ended in clock.end_step():
            began, ended = min(began, end), min(ended, end)
            self.all.append(Span("kernel", call.name, began, ended, lane, call.correlation))

    def _call(self, name: str) -> Iterator[None]:
        thread = threading.get_native_id()
        span = self._open[thread] = Span("program", name, self._clock.now(), 0, thread)
        self.all.append(span)
        try:
            with self._clock.range(name):
                yield
        finally:
            span.end = self._clock.now()
            self._open.pop(thread, None)

    def _depart(self, name: str, size: int) -> Callable[[], None]:
        start = self._clock.now()
        return lambda: self.all.append(
            Span("exchange", name, start, self._clock.now(), _EXCHANGES_LANE, bytes=size)
        )

    def _around_program(
        self, program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any
    ) -> Iterator[None]:
        return self._call(program.__name__)

    def _around_compiled(
        self, program_pool: Any, key: Any, args: Any, kwargs: Any, offset_provider: Any
    ) -> Iterator[None]:
        thread = threading.get_native_id()
        if thread not in self._open:  # A field operator that is called directly.
            with contextlib.contextmanager(self._call)(program_pool.root[0]):
                yield from self._around_compiled(program_pool, key, args, kwargs, offset_provider)
            return
        call = self._open[thread]
        call.variant = hash(key) & 0xFFFFFFFF
        call.recorded = is_put_off(program_pool.backend)
        if call.recorded:
            yield
            return
        self._running.add(thread)
        try:
            with self._clock.running(call):
                yield
        finally:
            self._running.discard(thread)

    def _around_launch(self, name: str) -> Iterator[None]:
        """A whole step launches its programs and graphs after their calls have returned."""
        if (thread := threading.get_native_id()) in self._running:
            yield
            return
        launch = Span("launch", name, self._clock.now(), 0, thread)
        self.all.append(launch)
        with self._clock.running(launch):
            yield
        launch.end = self._clock.now()
