"""`bise.tune`: changes one option of a schedule at a time, and keeps what is faster."""

import concurrent.futures
import dataclasses
import math
import os
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from bise import _core, rewinding, tuning_file, watching
from bise._core import BiseError
from bise.tuning.trials import Inputs, Trials

# A change stays if it takes at most this share of the time, twice in a row.
_GAIN = 0.985
_ROUNDS, _CONFIRMING_ROUNDS = 3, 9
# Beyond so many bytes of inputs, a call is tuned on its fields as the function leaves them.
_MOST_KEPT_BYTES = 2**32


@dataclasses.dataclass(frozen=True)
class Tuned:
    """The outcome for one variant of a program. Times are for one call."""

    program: str
    calls: int
    schedule: str
    default_seconds: float
    tuned_seconds: float
    candidates: int
    """How many other schedules were checked and timed."""


@dataclasses.dataclass(frozen=True)
class Subject:
    """One variant of a program, on `cpu` or `gpu`."""

    program: str
    engine: str
    inspection: _core.Inspection
    count: int
    trials: Callable[[], Trials]
    reload: Callable[[], None] = lambda: None
    """Makes the program in this process take up the tuning file."""

    @property
    def weight(self) -> int:
        return self.count * (self.inspection.bytes_read + self.inspection.bytes_written)


def tune(
    function: Callable[..., object],
    /,
    *args: Any,
    budget: float = 60.0,
    file: str | os.PathLike[str] | None = None,
    **kwargs: Any,
) -> list[Tuned]:
    """Tunes the calls to `bise.cpu` and `bise.gpu` that `function(*args, **kwargs)` makes.

    `function` may be a GT4Py program or operator itself. It runs once, so a loop in it converges as
    usual, and its fields are then restored. No trial starts after `budget` seconds; the programs
    that move most bytes come first. `file` defaults to the one that later runs read.
    """
    _require_budget(budget)
    with rewinding.rewinding(function, args, kwargs) as rewind:
        return tune_all(subjects_of(rewind.run_first), budget, file)


def subjects_of(run: Callable[[Callable[[watching.Call], None]], watching.Census]) -> list[Subject]:
    """`run` does the work, and shows its argument the first call of each variant."""
    inputs: dict[Any, Inputs] = {}
    room = min(_MOST_KEPT_BYTES, psutil.virtual_memory().available // 4)

    def keep_inputs(call: watching.Call) -> None:
        # A loop's last round leaves fields on which its programs have nothing left to do.
        nonlocal room
        if room > 0 and (reading := _tunable(call)):
            inputs[call.variant] = Inputs.of(reading.program, call.args, call.offset_provider)
            room -= sum(buffer.nbytes for buffer in inputs[call.variant].taken.buffers)

    def subject(call: watching.Call, reading: watching.Reading, count: int) -> Subject:
        program = reading.program

        def trials() -> Trials:
            kept = inputs.pop(call.variant, None)
            return Trials(program, kept or Inputs.of(program, call.args, call.offset_provider))

        name, engine = program.executable.name, program.engine
        return Subject(name, engine, reading.inspection, count, trials, program.reload)

    calls = run(keep_inputs)
    return [subject(call, reading, count) for call, count in calls if (reading := _tunable(call))]


def _tunable(call: watching.Call) -> watching.Reading | None:
    if isinstance(call.reading, str) or call.reading.program.engine not in ("cpu", "gpu"):
        return None
    return call.reading if call.reading.inspection.bytes_written else None


def _require_budget(budget: float) -> None:
    if not 0 < budget < math.inf:
        raise BiseError(f"the budget must be a positive number of seconds, not {budget}")


def tune_all(
    subjects: Sequence[Subject], budget: float, file: str | os.PathLike[str] | None
) -> list[Tuned]:
    _require_budget(budget)
    path = tuning_file.location() if file is None else Path(file)
    calls = sorted(subjects, key=lambda call: -call.weight)
    if not calls:
        raise BiseError("there is nothing to tune: no program on bise.cpu or bise.gpu had work")
    # A file that cannot be used is reported before the time is spent.
    tuning_file.add(path, [])

    deadline = time.monotonic() + budget
    outcomes: list[Tuned] = []
    for position, call in enumerate(calls):
        if outcomes and time.monotonic() >= deadline:
            break
        share = call.weight / sum(later.weight for later in calls[position:])
        outcome = _search(call, time.monotonic() + share * (deadline - time.monotonic()))
        outcomes.append(outcome)
        if outcome.candidates:
            tuning_file.add(path, [_entry(call, outcome)])
            call.reload()
    return outcomes


def _search(call: Subject, deadline: float) -> Tuned:
    name, on_gpu, trials = call.program, call.engine == "gpu", call.trials()

    def code(schedule: str) -> tuple[str, ...]:
        plan = _core.report_plan(call.inspection.ir, gpu=on_gpu, schedule=schedule)
        return plan.outline, *(kernel.source for kernel in plan.kernels)

    best, fastest, seen, tried = "", trials.default, {code("")}, 0
    for group in _core.schedule_alternatives(on_gpu):
        if time.monotonic() >= deadline:
            break
        schedules = [_core.normal_schedule(f"{best},{change}") for change in group]
        new = {text: schedule for schedule in schedules if (text := code(schedule)) not in seen}
        seen |= new.keys()
        with concurrent.futures.ThreadPoolExecutor(_core.thread_count()) as pool:
            programs = dict(zip(new.values(), pool.map(trials.compile, new.values()), strict=True))
        tried += len(programs)
        for schedule in [key for key, program in programs.items() if not trials.agrees(program)]:
            message = (
                f"{name}: '{schedule}' changes the result, so it is not used; please report it"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            del programs[schedule]
        if programs:
            known, *times = trials.seconds([fastest, *programs.values()], _ROUNDS)
            seconds, schedule = min(zip(times, programs, strict=True))
            if seconds <= _GAIN * known:
                known, seconds = trials.seconds([fastest, programs[schedule]], _CONFIRMING_ROUNDS)
            if seconds <= _GAIN * known:
                best, fastest = schedule, programs[schedule]

    # Timed afresh, since a winner's own times flatter it.
    times = trials.seconds([trials.default, fastest] if best else [fastest], _CONFIRMING_ROUNDS)
    return Tuned(
        name, call.count, best if times[-1] < times[0] else "", times[0], min(times), tried
    )


def _entry(call: Subject, outcome: Tuned) -> tuning_file.Entry:
    return tuning_file.Entry(
        program=outcome.program,
        machine=tuning_file.machine(call.engine),
        variant=call.inspection.variant,
        schedule=outcome.schedule,
        default_microseconds=round(1e6 * outcome.default_seconds, 1),
        tuned_microseconds=round(1e6 * outcome.tuned_seconds, 1),
    )
