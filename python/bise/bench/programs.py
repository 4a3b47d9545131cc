"""Measures programs alone. Bise steps the model, and stops at the first call of each variant."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bise.bench import bounds as bound_kinds
from bise.bench import calls, checks, failures, measure, program_results, sampling, session
from bise.bench.backends import Choice
from bise.bench.checks import Witness
from bise.bench.progress import stage
from bise.bench.request import STENCIL_SECONDS
from bise.bench.stencils import Stencil

# Of each output's largest magnitude. A second backend starts from the same bits. A stored
# reference does not: its inputs came from two time steps, perhaps on another machine.
_TOLERANCES = {"float64": 1e-8, "float32": 1e-4}
_STORED_TOLERANCES = {"float64": checks.TOLERANCES["w"], "float32": 1e-3}


def run(shared: session.Session) -> None:
    """Add the agenda's stencils to the record's cases."""
    carrier = shared.site.carrier()
    case = shared.site.case(carrier, on_demand=True)
    step = calls.of_step(case)
    checks.require_finite(carrier.name, case.prognostics())
    labels, firsts = [call.label for call in step], calls.distinct(step)
    uncalled: dict[str, calls.Call] = {}
    if shared.agenda.every_variant:
        variants = (variant for call in firsts for variant in call.in_every_variant())
        uncalled = {each.label: each for each in variants if each.label not in labels}
    wanted = {
        call.label for call in calls.select([*firsts, *uncalled.values()], shared.agenda.stencils)
    }

    def stop_at(call: calls.Call) -> None:
        for each in [call, *(each for each in call.in_every_variant() if each.label in uncalled)]:
            if each.label in wanted:
                wanted.remove(each.label)
                with stage(f"Timing {each.label}", animated=False):
                    arbiters = list(_arbiters(shared, each, carrier))
                    for bounds in shared.agenda.bounds:
                        _measure(shared, each, labels.count(each.label), bounds, arbiters)

    calls.visit(case, stop_at)


def _arbiters(shared: session.Session, call: calls.Call, carrier: Choice) -> Iterator[Witness]:
    """The backend that the user named, or else Bise for a backend that has no other witness."""
    choice, choices = shared.arbiter, shared.site.choices
    if choice is None and len(choices) == 1 and choices[0].name != carrier.name:
        choice = carrier
    if choice is not None:
        fields = _outputs(Stencil(call, choice, bound_kinds.DOMAIN, borrow=True))
        yield Witness.of(choice.name, fields, shared.limits(_tolerances(fields, _TOLERANCES)))


def _measure(
    shared: session.Session, call: calls.Call, count: int, bounds: str, arbiters: list[Witness]
) -> None:
    common = {"kind": "stencil", "name": call.name, "variant": call.variant or None}
    common |= {"granule": call.granule}
    results: dict[str, dict[str, Any]] = {
        name: {**common, "bounds": bounds, "calls": count} for name in shared.cases
    }
    stencils = {}
    for choice in shared.site.choices:
        with failures.noted_in(results[choice.name]):
            stencils[choice.name] = Stencil(call, choice, bounds, borrow=True)

    def drop_the_wrong() -> None:
        if not (states := {name: _outputs(stencil) for name, stencil in stencils.items()}):
            return
        first = next(iter(states.values()))
        limits = _tolerances(first, _TOLERANCES), _tolerances(first, _STORED_TOLERANCES)
        for name, check in shared.judge(call.label, states, arbiters, *limits).items():
            results[name]["check"] = check
            if check["status"] == "wrong":
                del stencils[name]

    drop_the_wrong()
    subjects = {
        name: sampling.Subject(each.choice.device, each.restore, {call.name: each.run})
        for name, each in stencils.items()
    }
    with shared.timing():
        seconds = shared.agenda.seconds or STENCIL_SECONDS
        sampling.interleave(list(subjects.values()), shared.agenda.interval / 100, seconds)
    for name, subject in subjects.items():
        if subject.failure is not None:
            results[name]["failure"] = subject.failure
            del stencils[name]
    drop_the_wrong()  # What the last timed call left.
    for name, stencil in stencils.items():
        results[name] |= subjects[name].times(call.name) | {
            "launches": measure.kernels_launched(stencil.run) or None,
            "compile_seconds": stencil.compile_seconds,
            "peak_memory_bytes": stencil.peak_bytes,
        }
        (facts,) = program_results.facts_of(stencil.run).values()
        kept = ("floor_bytes", "floor_operations", "compiled")
        results[name] |= {key: facts.get(key) or None for key in kept}
    for name, result in results.items():
        shared.cases[name]["results"].append(result)


def _outputs(stencil: Stencil) -> checks.Fields:
    return {name: np.array(field.asnumpy()) for name, field in stencil.outputs().items()}


def _tolerances(fields: checks.Fields, by_type: dict[str, float]) -> checks.Tolerances:
    return {name: by_type.get(values.dtype.name, 0.0) for name, values in fields.items()}
