"""Captures, checks, traces and times a script's steps. It changes and repeats none of them."""

import collections
import contextlib
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bise import watching
from bise._core import BiseError
from bise.bench import devices, measure, program_results, provenance, sampling
from bise.bench.keeping import Keeping
from bise.functions import records
from bise.functions.answers import Answers
from bise.functions.wishes import Wishes
from bise.rewinding import Outcome
from bise.screening.capturing import Collector
from bise.tracing.recorder import Recorder
from bise.tracing.survey import Survey

type Step = contextlib.AbstractContextManager[object]

_MOST_SAMPLES = 1000


class Watch:
    """`backend` is given if the whole script is the one step."""

    def __init__(self, wishes: Wishes, name: str, source: str, backend: Any) -> None:
        self._wishes, self._name, self._source = wishes, name, source
        self._census, self._survey = watching.Census(), Survey()
        self._collector = Collector() if wishes.capture else None
        self._recorder: Recorder | None = None
        self._load, self._series = provenance.Load(), sampling.Series()
        self._seconds: dict[Any, list[float]] = collections.defaultdict(list)
        """Samples: by program within a step, or else by variant."""
        self._begun = self._traced = 0
        self._answers, self._check = _answers(wishes, name), {"status": "unchecked"}
        self._written: dict[str, Any] = {}
        self._is_whole_script = backend is not None
        self._steps = iter([self._whole_script(backend)]) if backend else self._schedule()

    def next_step(self) -> Step | None:
        """What is to surround it, or None if nothing more is wanted."""
        self._begun += 1
        return next(self._steps, None)

    def _schedule(self) -> Iterator[Step]:
        """One thing for each step, since each would disturb the others."""
        for _ in range(self._wishes.skip):
            yield contextlib.nullcontext()
        while not self._census:
            yield self._counting()
        self._save_capture()
        device = devices.of_kind(self._census.device)
        if self._wishes.timeline:
            self._recorder = Recorder(self._survey, device, "auto")
            yield self._tracing(self._recorder)
            self._recorder.forget()
            self._traced = 0
            for _ in range(self._wishes.steps):
                yield self._tracing(self._recorder)
            self._save_trace()
        for _ in range(_MOST_SAMPLES if self._wishes.keeping else 0):
            yield self._timing_step(device)
            yield self._timing_programs(device)

    def _note(self, call: watching.Call) -> bool:
        """Says whether it is the first of its variant."""
        if not self._is_whole_script:
            self._survey.note(call)
        if (is_first := self._census.add(call)) and self._collector:
            self._collector.take(call)
        # A whole script may make fields without end.
        if self._answers and (is_first or not self._is_whole_script):
            self._note_outputs(call)
        return is_first

    def _note_outputs(self, call: watching.Call) -> None:
        """Each is named after the first program that writes it, as in `solve.out #2`."""
        for parameter, field in call.outputs().items():
            if not any(field is known for known in self._written.values()):
                stem = f"{call.name}.{parameter}"
                names = (f"{stem} #{n}" if n > 1 else stem for n in itertools.count(1))
                self._written[next(each for each in names if each not in self._written)] = field

    @contextlib.contextmanager
    def _counting(self) -> Iterator[None]:
        with watching.Watcher().showing(self._note):
            yield
        self._check_answer()

    def _check_answer(self) -> None:
        written, self._written = self._written, {}
        if self._answers and written:
            outcome = Outcome(self._census, written, list(written))
            self._check = self._answers.check(outcome, records.backend_of(self._census))
            if self._check["status"] != "wrong":
                self._answers.save()

    @contextlib.contextmanager
    def _tracing(self, recorder: Recorder) -> Iterator[None]:
        with recorder.step():
            yield
        self._traced += 1

    @contextlib.contextmanager
    def _timing_step(self, device: devices.Device) -> Iterator[None]:
        device.synchronize()
        with self._load.watching():
            began = time.perf_counter()
            yield
            device.synchronize()
            self._series.wall.append(time.perf_counter() - began)

    @contextlib.contextmanager
    def _timing_programs(self, device: devices.Device) -> Iterator[None]:
        is_whole = self._census.is_whole_step
        stopwatch = measure.Stopwatch(device, sampling.PROGRAM_LEAD)
        with (measure.launches if is_whole else measure.compiled_calls)(stopwatch.around):
            yield
        seconds = stopwatch.seconds()
        self._series.device.append(sum(map(sum, seconds.values())))
        for name, each in () if is_whole else seconds.items():
            # A loop may take other numbers of rounds than in the step that was counted.
            self._seconds[name].append(sum(each) / len(each))

    @contextlib.contextmanager
    def _whole_script(self, backend: Any) -> Iterator[None]:
        device = devices.of_kind(watching.device_of(backend))
        stopwatch = measure.Stopwatch(device, sampling.PROGRAM_LEAD)
        due: list[Any] = []

        def note(call: watching.Call) -> None:
            # A first call compiles, and a whole step runs its calls later.
            is_cold = self._note(call) or call.is_put_off
            if not is_cold and len(stopwatch.spans[call.variant]) < _MOST_SAMPLES:
                due[:] = [call.variant]

        def around(_name: str) -> Iterator[None]:
            yield from stopwatch.around(due.pop()) if due else [None]

        with contextlib.ExitStack() as stack:
            if self._wishes.capture or self._wishes.keeping:
                stack.enter_context(watching.Watcher().showing(note))
            if self._wishes.keeping:
                stack.enter_context(measure.compiled_calls(around))
                stack.enter_context(self._load.watching())
            if self._wishes.timeline:
                self._recorder = Recorder(self._survey, device, "auto")
                stack.enter_context(self._tracing(self._recorder))
            yield
        self._seconds = stopwatch.seconds()
        self._check_answer()

    def finish(self) -> None:
        """Saves and prints whatever is not yet."""
        if not (self._census or self._is_whole_script):
            skipped = f"the first {self._wishes.skip} of its {self._begun} calls are skipped"
            raise BiseError(f"no compiled program was seen in {self._name}; {skipped}")
        self._save_capture()
        self._save_trace()
        if self._wishes.timeline and not self._traced:
            self._say_too_few("a trace", 2)
        if self._wishes.keeping:
            self._save_record(self._wishes.keeping)

    def _say_too_few(self, what: str, more: int) -> None:
        least = self._wishes.skip + more
        _say(f"bise: error: {what} needs {least} calls of {self._name}, not {self._begun}")

    def _save_capture(self) -> None:
        collector, self._collector = self._collector, None
        if collector and self._wishes.capture:
            found = collector.capture(self._census)
            found.save(Path(self._wishes.capture))
            for label, cause in found.failures.items():
                _say(f"Not captured: {label}: {cause}")
            _say(f"Wrote {len(found.calls)} calls of {self._name} to {self._wishes.capture}")

    def _save_trace(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder and self._wishes.timeline:
            recorder.stop()
            if self._traced:
                trace = recorder.trace(self._name, None, [], Path(self._wishes.timeline))
                _say(f"\n{trace}\nThe timeline is in {self._wishes.timeline}")

    def _save_record(self, places: dict[str, Any]) -> None:
        if self._is_whole_script:
            found = self._programs_alone()
        elif self._series.wall:
            found = [self._function()]
        else:
            traced = self._wishes.steps + 1 if self._wishes.timeline else 0
            self._say_too_few("a benchmark", traced + 2)
            return
        paths: dict[str, Any] = {
            key: Path(places[key]) for key in ("output", "history") if places[key]
        }
        keeping = Keeping(**places | paths)
        about: dict[str, Any] = {"source": self._source, "load": self._load, "mode": "in-place"}
        found = [result | {"check": self._check} for result in found]
        record = keeping.save(records.draft(self._name, self._census, found, **about))
        _say(
            "\n".join(["", records.table(record), *(self._answers.notes if self._answers else ())])
        )
        keeping.announce(record)
        if self._check["status"] == "wrong":
            raise BiseError(f"the answer of {self._name} has changed")

    def _function(self) -> dict[str, Any]:
        facts, series = program_results.facts(self._census), self._series
        result = {"kind": "function", "name": self._name} | program_results.totals(facts)
        if self._census.is_whole_step:
            result.pop("launches", None)
        programs = [
            {"kind": "stencil", "name": name, "device": self._seconds.get(name)} | each
            for name, each in facts.items()
        ]
        return result | {"wall": series.wall, "device": series.device, "programs": programs}

    def _programs_alone(self) -> list[dict[str, Any]]:
        labels = self._census.labels()
        facts = program_results.facts(self._census, labels)
        timed = {labels[variant]: each for variant, each in self._seconds.items() if each}
        if not timed:
            raise BiseError(
                f"no program of {self._name} ran twice outside a whole step, so none has a time; "
                "--function names a step to time"
            )
        return [{"kind": "stencil", "name": n, "device": timed[n]} | facts[n] for n in timed]


def _answers(wishes: Wishes, name: str) -> Answers | None:
    known, new = (
        Path(each) if each else None for each in (wishes.reference, wishes.save_reference)
    )
    return Answers(name, known, new, wishes.tolerance, wishes.checked) if known or new else None


def _say(text: str) -> None:
    """Standard output is the script's."""
    print(text, file=sys.stderr, flush=True)
