"""Makes a record of a function's results, and keeps it."""

import functools
import math
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import gt4py.next as gtx

from bise import results, watching
from bise.bench import backends, devices, provenance, rates
from bise.bench.keeping import Keeping
from bise.results import runs

type File = str | os.PathLike[str]


def keeping(
    label: str | None, history: File | bool, output: File | None, inputs: Sequence[File | None] = ()
) -> Keeping:
    """From the arguments of a Python call. It refuses a place that cannot be written."""
    folder = None if isinstance(history, bool) else Path(history)
    wanted = Keeping(Path(output) if output else None, folder, history is False, label)
    return wanted.checked([Path(each) for each in inputs if each])


def draft(
    name: str,
    census: watching.Census,
    found: list[dict[str, Any]],
    *,
    source: str | None,
    mode: str | None = None,
    load: provenance.Load | None = None,
) -> results.Record:
    """`source` is the file of the user's code, whose checkout gives the commit under test."""
    device = devices.of_kind(census.device)
    modes = [backends.WHOLE_STEP if census.is_whole_step else None, mode]
    case = {
        "experiment": name,
        "backend": backend_of(census),
        "mode": "-".join(filter(None, modes)) or None,
        "device": device.kind,
        "grid": size(field.domain for call, _ in census for field in call.outputs().values()),
        # GT4Py's checks of each call take a millisecond, unless Python is told to optimise.
        "options": {"PYTHONOPTIMIZE": min(sys.flags.optimize, 1)},
        "results": found,
    }
    record = provenance.of_run([device], load or provenance.Load())
    return _completed(record, case | _rates(device.kind), source)


def of_no_machine(case: dict[str, Any], source: str | None) -> results.Record:
    """For figures that are the same wherever they are worked out."""
    return _completed(provenance.of_run([], provenance.Load()) | {"machine": {}}, case, source)


def _completed(record: results.Record, case: dict[str, Any], source: str | None) -> results.Record:
    if source and (commit := provenance.commit_of(Path(source))):
        record["commits"]["function"] = commit
    return record | {"source": "function", "cases": [case]}


def backend_of(census: watching.Census) -> str:
    names = (call.backend.name.removeprefix("bise_").removeprefix("run_") for call, _ in census)
    return "+".join(sorted(set(names)))


def table(record: results.Record) -> str:
    """With the programs, and each checked field."""
    text = runs.find(record).table(programs=True).rstrip()
    advice = "GT4Py checks each call, which takes the host time. python -O turns that off."
    return text if sys.flags.optimize else f"{text}\n\n{advice}"


@functools.cache
def _rates(kind: str) -> dict[str, float]:
    device = devices.of_kind(kind)
    bandwidth = device.copy_bandwidth()
    return {"copy_bandwidth": bandwidth, "arithmetic_rate": rates.arithmetic_rate(device)}


def size(domains: Iterable[Any]) -> dict[str, int | None]:
    """Of the largest, so that runs of other sizes are kept apart."""
    sizes = [(0, 0), *map(_cells_and_levels, filter(gtx.Domain.is_finite, domains))]
    cells, levels = max(sizes, key=lambda size: (size[0] * max(size[1], 1), size))
    return {"cells": cells or None, "levels": levels or None}


def _cells_and_levels(domain: Any) -> tuple[int, int]:
    def lengths(kind: Any) -> list[int]:
        return [len(points) for dim, points in domain if dim.kind == kind]

    horizontal, vertical = (
        lengths(gtx.DimensionKind.HORIZONTAL),
        lengths(gtx.DimensionKind.VERTICAL),
    )
    return math.prod(horizontal), max(vertical, default=0)
