"""`bise.tune`: changes one option of a schedule at a time, and keeps what is faster."""

import concurrent.futures
import dataclasses
import math
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bise import _core, backend, tuning_file
from bise._core import BiseError
from bise.tuning.trials import Trials

# A change stays if it takes at most this share of the time, twice in a row.
_GAIN = 0.985
_ROUNDS, _CONFIRMING_ROUNDS = 3, 9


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


@dataclasses.dataclass
class _Call:
    program: backend.Program
    args: Sequence[Any]
    offset_provider: Mapping[str, Any]
    inspection: _core.Inspection
    count: int = 0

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

    `function` may be a GT4Py program or operator itself. The calls are noted and not run, and all
    trials use copies, so no program changes a field. No trial starts after `budget` seconds; the
    programs that move most bytes come first. `file` defaults to the one that later runs read.
    """
    if not 0 < budget < math.inf:
        raise BiseError(f"the budget must be a positive number of seconds, not {budget}")
    path = tuning_file.location() if file is None else Path(file)
    calls = sorted(_calls_of(lambda: function(*args, **kwargs)), key=lambda call: -call.weight)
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
            call.program.reload()
    return outcomes


def _calls_of(function: Callable[[], object]) -> list[_Call]:
    calls: dict[tuple[str, str], _Call] = {}

    def note(program: backend.Program, args: Sequence[Any], provider: Mapping[str, Any]) -> None:
        inspection = program.executable.inspect(args, provider)
        if program.engine in ("cpu", "gpu") and inspection.bytes_written:
            call = _Call(program, args, provider, inspection)
            calls.setdefault((program.engine, inspection.variant), call).count += 1

    token = backend.diversion.set(note)
    try:
        function()
    finally:
        backend.diversion.reset(token)
    return list(calls.values())


def _search(call: _Call, deadline: float) -> Tuned:
    name, on_gpu = call.program.executable.name, call.program.engine == "gpu"
    trials = Trials(call.program, call.args, call.offset_provider)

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
            warnings.warn(message, RuntimeWarning, stacklevel=3)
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


def _entry(call: _Call, outcome: Tuned) -> tuning_file.Entry:
    return tuning_file.Entry(
        program=outcome.program,
        machine=tuning_file.machine(call.program.engine),
        variant=call.inspection.variant,
        schedule=outcome.schedule,
        default_microseconds=round(1e6 * outcome.default_seconds, 1),
        tuned_microseconds=round(1e6 * outcome.tuned_seconds, 1),
    )
