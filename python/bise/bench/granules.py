"""Measures the granules on each backend: set up, check, time, check again.

Every sample repeats the third time step, which is the one that is checked.
"""

import functools
import time
from collections.abc import Iterator

import bise
from bise.bench import checks, failures, measure, report, sampling, session
from bise.bench.backends import Choice
from bise.bench.entrant import Entrant
from bise.bench.measure import Traffic
from bise.bench.progress import stage
from bise.bench.request import GRANULE_SECONDS, Agenda
from bise.bench.whole_steps import Whole
from bise.parallel import world

_PROFILED_STEPS = 3
_SUBJECT = "granules"
_HEADROOM = 1.5  # Beside a saved state, for other backends' scratch memory.


def run(shared: session.Session, shared_seconds: float) -> None:
    """Fill the record's cases and print their tables. `shared_seconds` have passed since launch."""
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
    wholes = _plan_whole_steps(shared, _running(entrants))
    traffic: dict[str, dict[str, Traffic]] = {}
    if running := _running(entrants):
        with stage("Counting the bytes that must move"):
            parts = running[0].subject.parts()
            traffic = {name: measure.program_traffic(work, shared.floors) for name, work in parts}
        with stage("Timing the granules, then their programs", animated=False), shared.timing():
            _time(shared.agenda, running, _running(wholes))
        _check(shared, entrants, arbiters)
        for whole in wholes:
            whole.finish()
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
    if running := _running(entrants):
        granules = {granule: traffic[granule] for granule in running[0].case.parts}
        asked = shared.agenda.whole_step
        report.show(shared.site, granules, running, _running(wholes) if asked else None)


def _running[Kind: Entrant](entrants: list[Kind]) -> list[Kind]:
    return [entrant for entrant in entrants if entrant.is_running()]


def _tolerances(shared: session.Session) -> checks.Tolerances:
    is_moist = shared.site.prepared.experiment.options.moist
    return checks.MOIST_TOLERANCES if is_moist else checks.TOLERANCES


def _arbiters(shared: session.Session) -> Iterator[checks.Witness]:
    """Its case is gone before the others are built."""
    if (choice := shared.arbiter) is not None:
        case = shared.site.case(choice, on_demand=choice.name in ("cpu", "gpu"))
        for _ in range(1, checks.STEPS):
            case.step()
        fields = case.prognostics()
        checks.require_finite(choice.name, fields)
        yield checks.Witness.of(choice.name, fields, shared.limits(_tolerances(shared)))


def _enter(shared: session.Session, choice: Choice, shared_seconds: float) -> Entrant:
    most_memory = choice.device.watch_memory()
    began, before = time.monotonic(), bise.statistics()
    case = shared.site.case(choice)
    entry = shared.cases[choice.name]
    entry["setup_seconds"] = shared_seconds + time.monotonic() - began
    entry["compile_seconds"] = shared.site.compile_seconds[choice.name]
    entry["peak_memory_bytes"] = max(world.current().gather(most_memory()))
    compilation = bise.statistics() - before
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


def _plan_whole_steps(shared: session.Session, entrants: list[Entrant]) -> list[Whole]:
    wholes = []
    for plain in entrants:
        if entry := shared.whole_step_cases.get(plain.choice.name):
            doing = f"Planning whole steps for {plain.choice.name} and checking them"
            with failures.noted_in(entry), stage(doing):
                wholes.append(Whole(plain, entry))
    return wholes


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
    verdicts = shared.judge(_SUBJECT, states, arbiters, _tolerances(shared), _tolerances(shared))
    for entrant in entrants:
        entrant.check = verdicts.get(entrant.choice.name, entrant.check)


def _time(agenda: Agenda, plain: list[Entrant], wholes: list[Whole]) -> None:
    subjects = [entrant.subject for entrant in (*plain, *wholes)]
    sampling.interleave(subjects, agenda.interval / 100, agenda.seconds or GRANULE_SECONDS)
    for entrant in (*plain, *wholes):
        if entrant.subject.failure is not None:
            entrant.entry["failure"] = entrant.subject.failure
    for entrant in plain * _PROFILED_STEPS:
        if entrant.is_running():
            with failures.noted_in(entrant.entry):
                entrant.profile()
    for entrant in _running(plain):
        with failures.noted_in(entrant.entry):
            entrant.describe_programs()
