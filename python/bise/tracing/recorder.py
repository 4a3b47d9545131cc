"""Records steps one by one, wherever they come from, and makes a trace of them."""

import contextlib
import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from bise import _core
from bise.bench.devices import Device
from bise.tracing import clocks
from bise.tracing.results import Trace
from bise.tracing.spans import Spans
from bise.tracing.survey import Survey


class Recorder:
    """Its clock runs until `stop`."""

    def __init__(self, survey: Survey, device: Device, method: str) -> None:
        self._survey, self._device = survey, device
        self._clock = clocks.start(device, method)
        self._spans = Spans(self._clock, survey.floors)
        self.stop = self._clock.stop

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        with self._spans.hooked(), self._spans.step():
            yield

    def forget(self) -> None:
        """The steps so far only warmed the tracer."""
        self._spans.all.clear()

    def trace(
        self, label: str, case: str | None, untraced: Sequence[float], output: Path | None
    ) -> Trace:
        clock = self._clock
        about = {
            "label": label,
            "device": self._device.name,
            "method": clock.method,
            "case": case,
            "copy_bandwidth": self._device.copy_bandwidth() if self._survey.floors else None,
            "untraced_seconds": statistics.median(untraced) if untraced else None,
            "notes": [*clock.notes, *self._survey.notes],
        }
        return Trace(
            _core.trace.from_spans(json.dumps(about), self._spans.all, clock.cupti, output)
        )
