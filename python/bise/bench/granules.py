"""Measures the dycore and diffusion on each backend: set up, check, time, check again.

Every sample repeats the third time step, which is the one that is checked.
"""

import functools
import statistics
import time
from collections.abc import Iterator

import bise
from bise.bench import calls, checks, failures, measure, sampling, session, whole_steps
from bise.bench.backends import Choice
from bise.bench.entrant import Entrant
from bise.bench.progress import stage
from bise.bench.request import GRANULE_SECONDS
from bise.bench.result import BackendResult, Compilation, Cost, GranuleTimes, Result, Traffic
from bise.parallel import world

_PROFILED_STEPS = 3
_SUBJECT = "granules"
_HEADROOM = 1.5  # Beside a saved state, for other backends' scratch memory.


def run(shared: session.Session, shared_seconds: float) -> Result | None:
    """Fill the record's cases. `shared_seconds` have passed since the command started."""
    arbiters = list(_arbiters(shared))
    entrants = []
    for choice in shared.site.choices:
        with failures.noted_in(shared.cases[choice.name]):
            entrants.append(_enter(shared, choice, shared_seconds))

    with stage("Warming up and checking the state"):
        for entrant in entrants:
            with failures.noted_in(entrant.entry):
                _warm_up(entrant, shared.site.prepared.memory.saved_bytes)
        _check(shared, entrants, arbiters)
    pairs = _plan_whole_steps(shared, _running(entrants))
    wholes = [pair.whole for pair in pairs]
    traffic: dict[str, dict[str, Traffic]] = {}
    if running := _running(entrants):
        with stage("Counting the bytes that must move"):
            parts = running[0].subject.parts()
            traffic = {name: measure.program_traffic(work, shared.floors) for name, work in parts}
        with stage("Timing the granules, then their programs", animated=False), shared.timing():
            subjects = [entrant.subject for entrant in running + _running(wholes)]
            sampling.interleave(
                subjects, shared.agenda.width, shared.agenda.seconds or GRANULE_SECONDS
            )
            _time_programs(running)
        _check(shared, entrants, arbiters)
        for pair in pairs:
            pair.finish()
    for name in shared.whole_step_cases.keys() - {each.choice.name for each in _running(entrants)}:
        shared.whole_step_cases[name].setdefault("failure", "its plain run failed or was wrong")
    floors = {
        part: Traffic.total(programs.values())
        for part, programs in traffic.items()
        if shared.floors.uncounted.isdisjoint(programs)
    }
    for entrant in entrants + wholes:
        if "failure" not in entrant.entry:
            entrant.entry["results"] += entrant.results(floors)
    return _summary(shared, running, pairs, traffic) if (running := _running(entrants)) else None


def _running(entrants: list[Entrant]) -> list[Entrant]:
    return [entrant for entrant in entrants if entrant.is_running()]


def _arbiters(shared: session.Session) -> Iterator[checks.Witness]:
    """Its case is gone before the others are built."""
    if (choice := shared.arbiter) is not None:
        case = shared.site.case(choice, on_demand=choice.name in ("cpu", "gpu"))
        for _ in range(1, checks.STEPS):
            case.step()
        fields = case.prognostics()
        checks.require_finite(choice.name, fields)
        yield checks.Witness.of(choice.name, fields, checks.TOLERANCES)


def _enter(shared: session.Session, choice: Choice, shared_seconds: float) -> Entrant:
    most_memory = choice.device.watch_memory()
    began, before = time.monotonic(), bise.statistics()
    case = shared.site.case(choice)
    entry = shared.cases[choice.name]
    entry["setup_seconds"] = shared_seconds + time.monotonic() - began
    entry["compile_seconds"] = shared.site.compile_seconds[choice.name]
    entry["peak_memory_bytes"] = max(world.current().gather(most_memory()))
    compilation = Compilation.since(before)
    if (ranks := world.current()).size > 1:
        entry["extra"] = {"kernels_compiled_by_rank": ranks.gather(compilation.kernels_compiled)}
    return Entrant(choice, entry, case, compilation)


def _warm_up(entrant: Entrant, saved_bytes: int) -> None:
    case, device = entrant.case, entrant.choice.device
    for _ in range(2, checks.STEPS):
        case.step()
    is_full = device.free_bytes() < _HEADROOM * saved_bytes
    entrant.sample_from(functools.partial(case.restore, case.save(on_host=is_full)))
    case.step()


def _plan_whole_steps(shared: session.Session, entrants: list[Entrant]) -> list[whole_steps.Pair]:
    pairs = []
    for plain in entrants:
        if entry := shared.whole_step_cases.get(plain.choice.name):
            doing = f"Planning whole steps for {plain.choice.name} and checking them"
            with failures.noted_in(entry), stage(doing):
                pairs.append(whole_steps.Pair(plain, entry))
    return pairs


def _check(
    shared: session.Session, entrants: list[Entrant], arbiters: list[checks.Witness]
) -> None:
    states = {}
    for entrant in _running(entrants):
        with failures.noted_in(entrant.entry):
            fields = entrant.case.prognostics()
            try:
                checks.require_finite(entrant.choice.name, fields)
                states[entrant.choice.name] = fields
            except bise.BiseError as fault:
                entrant.check = checks.wrong(str(fault))
    verdicts = shared.judge(_SUBJECT, states, arbiters, checks.TOLERANCES, checks.TOLERANCES)
    for entrant in entrants:
        entrant.check = verdicts.get(entrant.choice.name, entrant.check)


def _time_programs(entrants: list[Entrant]) -> None:
    """Within their granule, so with whatever the program before has left in the caches."""
    steps: dict[str, list[dict[str, dict[str, Cost]]]] = {}
    for entrant in entrants:
        if entrant.subject.failure is not None:
            entrant.entry["failure"] = entrant.subject.failure
    for entrant in entrants * _PROFILED_STEPS:
        if entrant.is_running():
            with failures.noted_in(entrant.entry):
                device, lead = entrant.choice.device, sampling.PROGRAM_LEAD
                parts = entrant.subject.parts()
                step = {name: measure.program_costs(work, device, lead) for name, work in parts}
                steps.setdefault(entrant.choice.name, []).append(step)
    for entrant in _running(entrants):
        taken = steps[entrant.choice.name]
        entrant.costs = {
            part: {
                name: Cost(statistics.median(s[part][name].seconds for s in taken), last.launches)
                for name, last in costs.items()
            }
            for part, costs in taken[-1].items()
        }
        entrant.launches = {
            part: sum(cost.launches for cost in costs.values())
            for part, costs in entrant.costs.items()
        }


def _summary(
    shared: session.Session,
    entrants: list[Entrant],
    pairs: list[whole_steps.Pair],
    traffic: dict[str, dict[str, Traffic]],
) -> Result:
    def times(entrant: Entrant, granule: str) -> GranuleTimes:
        series = entrant.subject.series[granule]
        returns = series.host if entrant.choice.device.kind == "gpu" else series.wall
        medians = statistics.median(series.wall), statistics.median(returns)
        return GranuleTimes(*medians, entrant.costs[granule])

    facts, request = shared.site.facts, shared.site.request
    errors = [each.check["error"] for each in entrants if "error" in each.check]
    return Result(
        grid=request.grid
        or (f"{facts['experiment']} ({facts['grid']})" if request.experiment else facts["grid"]),
        cells=facts["cells"],
        levels=facts["levels"],
        mountains=None if request.experiment else request.mountains,
        time_step=facts["time_step"],
        factory_compilation=shared.site.factory_compilation,
        traffic={granule: traffic[granule] for granule in calls.GRANULES},
        backends=[
            BackendResult(
                name=entrant.choice.name,
                device=entrant.choice.device.name,
                copy_bandwidth=shared.bandwidths[entrant.choice.device],
                arithmetic_rate=shared.rates[entrant.choice.device],
                seconds_to_first_step=entrant.entry["setup_seconds"],
                compilation=entrant.compilation,
                granules={granule: times(entrant, granule) for granule in calls.GRANULES},
            )
            for entrant in entrants
        ],
        disagreement=max(errors, default=None) if len(entrants) > 1 else None,
        whole_steps=[pair.summary() for pair in pairs if pair.whole.is_running()]
        if shared.agenda.whole_step
        else None,
    )
