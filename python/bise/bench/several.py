"""Runs each of several experiments in a process of its own, and gathers their cases in a record.

So each starts with all the memory, in its own precision, and a crash ends only that one.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import bise
from bise import results
from bise.bench import backends, failures, progress, relaunch, run, setup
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
            yield _in_child(request, agenda, experiment.environment())
        except bise.BiseError as error:
            progress.say(f"{name} failed: {error}")
            names = dict.fromkeys(agenda.backends or [backends.default()])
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


def _in_child(request: Request, agenda: Agenda, variables: dict[str, str]) -> results.Record:
    with tempfile.TemporaryDirectory(prefix="bise-") as folder:
        order, answer = Path(folder) / "order", Path(folder) / "answer"
        order.write_bytes(pickle.dumps((request, agenda)))
        # Not multiprocessing, in whose children GT4Py compiles one program at a time.
        status = subprocess.call(
            [sys.executable, "-OO", "-P", "-m", __name__, order, answer],
            env=os.environ | variables | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        if not answer.exists():
            raise bise.BiseError(_cause(status))
        outcome: results.Record | str = pickle.loads(answer.read_bytes())
    if isinstance(outcome, str):
        raise bise.BiseError(outcome)
    return outcome


def _cause(status: int) -> str:
    if status >= 0:
        return f"its process ended with status {status} before it had a result"
    hint = ", as when the memory runs out" if status == -signal.SIGKILL else ""
    return f"its process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"


def _serve(order: Path, answer: Path) -> None:
    launched = relaunch.enter_production()
    request, agenda = pickle.loads(order.read_bytes())
    outcome: Any
    try:
        outcome = run.run(request, agenda, launched)
    except Exception as error:
        outcome = failures.describe(error)
    draft = answer.with_suffix(".draft")
    draft.write_bytes(pickle.dumps(outcome))
    draft.replace(answer)


if __name__ == "__main__":
    _serve(*map(Path, sys.argv[1:]))
