"""A record's results for the programs that a granule or a function calls.

Beside its times each has its work and its kernels, from which `bise compare --why` names a cause.
"""

import collections
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bise import _core, explanation, watching

type Result = dict[str, Any]


def facts_of(work: Callable[[], object]) -> dict[str, Result]:
    """Runs `work` once."""
    return facts(watching.Watcher().census(work))


def facts(census: watching.Census, labels: Mapping[Any, str] | None = None) -> dict[str, Result]:
    """For a mean call of each program, or of each variant under its label."""
    groups = collections.defaultdict(list)
    for call, count in census:
        groups[labels[call.variant] if labels else call.name].append((call, count))
    return {name: _facts(name, calls) for name, calls in groups.items()}


def _facts(name: str, calls: Sequence[tuple[watching.Call, int]]) -> Result:
    total = sum(count for _, count in calls)
    read = [(c, c.reading, n) for c, n in calls if isinstance(c.reading, watching.Reading)]
    if len(read) < len(calls):
        return {"calls": total}
    if all(reading.program.engine in ("cpu", "gpu") for _, reading, _ in read):
        explained = [(name, explanation.as_run(call, reading), n) for call, reading, n in read]
        return dict(json.loads(_core.Overview(name, explained).recorded())[name])
    # Of another backend's program, only the work that it asks for is known.
    moved = sum(count * reading.floor_bytes for _, reading, count in read)
    operations = sum(count * reading.inspection.operations for _, reading, count in read)
    return {"calls": total, "floor_bytes": moved / total, "floor_operations": operations / total}


def timed(known: Mapping[str, Result], seconds: Mapping[str, Sequence[float]]) -> list[Result]:
    """`seconds` has samples of all of a program's calls together, where it was timed."""
    return [
        {"kind": "stencil", "name": name, **each}
        | {"device": [total / each["calls"] for total in seconds.get(name, ())] or None}
        for name, each in known.items()
    ]


def totals(known: Mapping[str, Result]) -> Result:
    """The caller's floor and launches, as far as all its programs' are known."""
    keys = ("floor_bytes", "floor_operations", "launches")
    common = [key for key in keys if all(key in each for each in known.values())]
    return {key: round(sum(each["calls"] * each[key] for each in known.values())) for key in common}
