"""`bise.explain`: says what the compiler does with any callable, and keeps its estimates."""

import contextlib
import dataclasses
import inspect
import json
from collections.abc import Mapping, Sequence
from typing import Any

from bise import _core, explanation, inspection, rewinding
from bise._core import BiseError
from bise.explanation import Call, Explanation, FunctionExplanation, StepExplanation


def explain(
    program: Any,
    /,
    *args: Any,
    offset_provider: Mapping[str, Any] | None = None,
    target: str | None = None,
    schedule: str | None = None,
    **kwargs: Any,
) -> Explanation | FunctionExplanation | StepExplanation:
    """Explains the call `program(*args, **kwargs)`. It needs no GPU.

    A GT4Py program or operator, with any backend, is not run. Any other callable runs once, and its
    fields are then restored. `target` is `cpu` or a GPU such as `H100`, `GH200` or `sm_86`; the
    default is the GPU that holds the fields, or else an H100.

    With `label=`, the counts and the estimated times go to the history, in a record of the mode
    `estimated`. `name=` and `history=` are then as for `benchmark`. A callable that has a parameter
    `label` gets that argument itself.

    For a result of `bise.whole_step`, with no arguments, it explains the sequences that it has run.
    """
    function = program.definition_stage.definition if inspection.is_program(program) else program
    if kwargs.get("label") is None or "label" in _parameters(function):
        how: dict[str, Any] = {"target": target, "schedule": schedule}
        return explanation.explain(program, *args, offset_provider=offset_provider, **how, **kwargs)
    if explanation.whole_step_in(program) is not None:
        raise BiseError("a whole step's explanation has no record; explain the function inside it")

    from bise.functions import records  # It takes as long to import as many an explanation.

    name = kwargs.pop("name", None) or rewinding.name_of(function)
    keeping = records.keeping(kwargs.pop("label"), kwargs.pop("history", True), None)
    found, calls = explanation.with_calls(program, args, kwargs, offset_provider, target, schedule)
    case = {
        "experiment": name,
        "backend": target or explanation.default_target(calls[0].device),
        "mode": "estimated",
        "grid": records.size(domain for call in calls for domain in call.domains),
        "options": {"schedule": schedule} if schedule else {},
        "results": [_result(name, calls)],
    }
    record = keeping.save(records.of_no_machine(case, rewinding.file_of(function)))
    return dataclasses.replace(found, record=record)


def _parameters(function: Any) -> Mapping[str, Any]:
    with contextlib.suppress(TypeError, ValueError):  # Some callables have no signature.
        return inspect.signature(function).parameters
    return {}


def _result(name: str, calls: Sequence[Call]) -> dict[str, Any]:
    from bise.bench import program_results

    def estimate(seconds: float) -> dict[str, Any]:
        return {"device": {"mean": seconds, "estimated": True}}

    overview = _core.Overview(name, [(call.name, call.explained, call.times) for call in calls])
    facts = json.loads(overview.recorded())
    seconds = dict.fromkeys(facts, 0.0)
    for call in calls:
        seconds[call.name] += call.times * json.loads(call.explained.figures())["seconds"]
    programs = [
        each | estimate(seconds[each["name"]] / each["calls"])
        for each in program_results.timed(facts, {})
    ]
    result = {"kind": "function", "name": name, "programs": programs}
    return result | program_results.totals(facts) | estimate(sum(seconds.values()))
