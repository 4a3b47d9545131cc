"""Times, explains and tunes captured calls, without the code that made them."""

import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bise import _core, explanation, results, toolchain
from bise._core import BiseError
from bise.bench import devices, progress, provenance
from bise.screening import captures, timing
from bise.screening.captures import Call, Capture
from bise.screening.replay import Compiled, Replay, laid_out
from bise.tuning.search import Subject
from bise.tuning.trials import Trials

_SAMPLES = 30


def load(path: Path, patterns: Sequence[str]) -> Capture:
    """The calls that match any pattern, or all."""
    capture = captures.load(path).selected(patterns)
    for label, cause in capture.failures.items():
        progress.say(f"Not captured: {label}: {cause}")
    if not capture.calls:
        raise BiseError(f"{path} holds no call that can be run")
    return capture


def _case(name: str, capture: Capture, backend: str) -> dict[str, Any]:
    """A record's case, with each call as a result."""
    schedule = _core.normal_schedule(os.environ.get("BISE_SCHEDULE", ""))
    machine, outcomes = timing.time_all(capture.calls, timing.Options(backend, schedule, _SAMPLES))
    target, device = ("cpu", None) if backend == "cpu" else (None, 0)
    found = []
    for label, outcome in outcomes.items():
        call, result = capture.calls[label], {"kind": "stencil", "name": label}
        if isinstance(outcome, str):
            found.append(result | {"failure": outcome})
            continue
        calls = [(label, _explained(call, target, device, schedule), call.count)]
        facts = json.loads(_core.Overview(name, calls).recorded())[label]
        found.append(result | facts | {"device": outcome.samples})
    rates = {"copy_bandwidth": machine.copy_bandwidth, "arithmetic_rate": machine.arithmetic_rate}
    return {"experiment": name, "backend": backend, "device": backend, "results": found} | rates


def record(named: dict[str, Capture], backends: list[str]) -> results.Record:
    """`named` has the captures by the names that their cases get."""
    used = [devices.of_kind(backend) for backend in backends]
    cases = [_case(name, named[name], backend) for name in named for backend in backends]
    # The samples come from another process, which a watch on the load would take for a stranger.
    return provenance.of_run(used, provenance.Load()) | {"source": "function", "cases": cases}


def explain(
    name: str, capture: Capture, target: str, schedule: str | None
) -> explanation.FunctionExplanation:
    calls = capture.calls.items()
    found = {label: (_explained(call, target, None, schedule), call.count) for label, call in calls}
    return explanation.of_calls(name, found)


def _explained(
    call: Call, target: str | None, device: int | None, schedule: str | None
) -> _core.Explained:
    _, gpu, nvrtc = explanation.machine(device, target)
    program = laid_out(call, "cpu" if gpu is None else "gpu")
    return _core.explain_raw(
        program, target=target, device=device, nvrtc=nvrtc, changes=schedule, lines=call.lines
    )


def subjects(capture: Capture, backend: str) -> list[Subject]:
    """For tuning."""
    found = []
    for call in capture.calls.values():
        program, trials = laid_out(call, backend), functools.partial(_Replayed, call, backend)
        if (inspection := program.inspect()).bytes_written:
            found.append(Subject(program.name, backend, inspection, call.count, trials))
    return found


class _Replayed(Trials):
    def __init__(self, call: Call, backend: str) -> None:
        self._call, self._backend, self._clock = call, backend, devices.of_kind(backend)
        self._library = toolchain.cupy() if backend == "gpu" else np
        self._replay = Replay(Compiled(call, backend, ""))
        self._memory = self._replay.outputs()
        self._run_default()

    def compile(self, schedule: str) -> _core.RawRoutine:
        return Compiled(self._call, self._backend, schedule).routine

    def _run(self, program: _core.RawRoutine) -> float:
        return timing.sample(self._replay, self._clock, program)
