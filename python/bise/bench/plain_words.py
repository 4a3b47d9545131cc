"""What `bise bench` says first and last, for a reader who knows none of its tables."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from bise import results
from bise.bench.request import DEFAULT_GRID, GRANULE_SECONDS, STENCIL_SECONDS, Agenda, Request

type Case = dict[str, Any]

_TIME_STEP = [("dycore", "step"), ("diffusion", None)]
_MOIST_STEP = ("time step", None)


def opening(requests: Sequence[Request], agenda: Agenda) -> str:
    cases = ", ".join(each.experiment or each.grid or DEFAULT_GRID for each in requests)
    backends = ", ".join(agenda.backends) or "the GPU if there is one, else the CPU"
    subjects, sampling = [], []
    if agenda.granules:
        subjects.append("granules")
        sampling.append(f"{agenda.seconds or GRANULE_SECONDS:g} s")
    if agenda.stencils:
        subjects.append("single programs")
        sampling.append(f"{agenda.seconds or STENCIL_SECONDS:g} s for each program")
    return (
        f"Timing ICON4Py's {' and '.join(subjects)} for {cases}, on {backends}.\n"
        "Setting up takes Bise a minute or so the first time, and seconds later on; DaCe and GTFN "
        f"take 15 minutes.\nSampling then takes up to {', and '.join(sampling)}."
    )


def closing(record: results.Record) -> Iterator[str]:
    """Three lines for each experiment whose time step has a time."""
    experiments: dict[str, list[Case]] = {}
    for case in record["cases"]:
        if _parts(case):
            experiments.setdefault(case["experiment"], []).append(case)
    for name, cases in experiments.items():
        cases.sort(key=_seconds)
        fastest, grid = cases[0], cases[0]["grid"]
        times = ", ".join(f"{1e3 * _seconds(case):,.2f} ms on {_name(case)}" for case in cases)
        size = f"{grid['cells']:,} cells, {grid['levels']} levels"
        took = f"A time step of {name} ({size}) takes {times}."
        yield f"\n{took}\n{_limit(fastest)}\n{_check(fastest)}"


def _parts(case: Case) -> list[dict[str, Any]]:
    """The results that make up a time step, if all of them have a time."""
    found = {(each["name"], each.get("variant")): each for each in case.get("results", [])}
    keys = [_MOIST_STEP] if _MOIST_STEP in found else _TIME_STEP
    return [found[key] for key in keys] if all("wall" in found.get(key, ()) for key in keys) else []


def _seconds(case: Case) -> float:
    return float(sum(statistics.median(part["wall"]) for part in _parts(case)))


def _name(case: Case) -> str:
    return "+".join(filter(None, [case["backend"], case.get("mode")]))


def _limit(case: Case) -> str:
    if not all("floor_bytes" in part for part in _parts(case)):
        return f"The bytes that {_name(case)} must move were not counted."
    floor = sum(part["floor_bytes"] for part in _parts(case)) / case["copy_bandwidth"]
    return (
        f"Only copying its programs' data would take {1e3 * floor:,.2f} ms, "
        f"so {_name(case)} runs at {100 * floor / _seconds(case):.0f} % of the memory's speed."
    )


def _check(case: Case) -> str:
    check = _parts(case)[0]["check"]
    if check["status"] == "passed":
        return f"Its results agree with {check['against']}."
    return "Its results are finite; --check-against BACKEND compares them with another's."
