"""Runs each of several experiments in a process of its own, and gathers their cases in a record.

So each starts with all the memory, in its own precision, and a crash ends only that one.
"""

from collections.abc import Iterator, Sequence

import bise
from bise import results
from bise.bench import child, devices, progress, relaunch, run, setup
from bise.bench.request import Agenda, Request


def records(requests: Sequence[Request], agenda: Agenda) -> Iterator[results.Record]:
    """One for each experiment, as soon as it is done."""
    _require_distinct(requests)
    for number, request in enumerate(requests, 1):
        progress.say(f"\n{request.experiment} ({number} of {len(requests)})")
        name = str(request.experiment)
        try:
            experiment = setup.experiment(request)
            name = experiment.name
            yield child.call(_run, request, agenda, **experiment.environment())
        except bise.BiseError as error:
            progress.say(f"{name} failed: {error}")
            names = dict.fromkeys(agenda.backends or [devices.default_kind()])
            cases = [{"experiment": name, "backend": each, "failure": str(error)} for each in names]
            yield {"cases": cases}


def _require_distinct(requests: Sequence[Request]) -> None:
    named: dict[str, Request] = {}
    for request in requests:
        try:
            name = setup.experiment(request).name
        except bise.BiseError:
            continue  # It fails in its turn.
        if (other := named.setdefault(name, request)) is not request:
            raise bise.BiseError(
                f"{other.experiment} and {request.experiment} are both named '{name}'"
            )


def merged(first: results.Record, second: results.Record) -> results.Record:
    """With the cases of both, and the higher of each measure of load."""
    record = first | {"cases": first.get("cases", []) + second["cases"]}
    for key in ("commits", "versions", "machine"):
        record[key] = first.get(key, {}) | second.get(key, {})
    loads = [each.get("machine", {}).get("load", {}) for each in (first, second)]
    keys = {key for load in loads for key in load}
    record["machine"]["load"] = {key: max(load.get(key, 0) for load in loads) for key in keys}
    return record


def _run(request: Request, agenda: Agenda) -> results.Record:
    return run.run(request, agenda, relaunch.enter_production())
