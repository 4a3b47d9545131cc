"""Benchmark records and their statistics, without GT4Py. `docs/results.md` describes a record."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bise import _core
from bise.results import runs
from bise.results.runs import Record as Record
from bise.results.runs import Selection


def history_folder() -> Path:
    return _core.perf.history_folder()


def save(
    record: Record, *, file: Path | str | None = None, history: Path | str | bool = True
) -> Record:
    """Check a record, add it to the history and write it to `file`.

    Returns it as stored, with its id. Saving that again replaces the entry in the history.
    """
    machine = runs.testbed_from_environment() | {
        key: value for key, value in (record.get("machine") or {}).items() if value is not None
    }
    folder = history_folder() if history is True else Path(history) if history else None
    draft = runs.to_json(record | {"machine": machine})
    stored: Record = json.loads(_core.perf.save(draft, Path(file) if file else None, folder))
    return stored


def read(
    file: Path | str, experiment: str | None = None, backend: str | None = None
) -> list[Record]:
    """A record for each run in Bise's, pytest-benchmark's or Bencher's JSON, or in an ICON log."""
    found = runs.find(runs.existing(file))
    runs.relabel(found, experiment=experiment, backend=backend)
    return [json.loads(text) for text in found.to_json()]


def table(selection: Selection) -> str:
    """Every result of the runs, as plain text."""
    return runs.find(selection).table().rstrip()


def compare(
    a: Selection,
    b: Selection,
    threshold: float = 5.0,
    measure: str = "auto",
    noise: float | None = None,
    why: bool = False,
) -> dict[str, Any]:
    """What `bise compare --format json` prints. `threshold` and `noise` are percentages."""
    rules = runs.rules(threshold, measure, noise, why=why)
    text, *_ = runs.find(a).compare(runs.find(b), rules, "json")
    comparison: dict[str, Any] = json.loads(text)
    return comparison


def median(samples: Sequence[float]) -> tuple[float, float, float]:
    """The median, and the ends of its 95 % confidence interval."""
    return _core.perf.median(samples)


def is_tight(samples: Sequence[float], width: float = 0.02) -> bool:
    """Whether the median's interval lies within `width` of it, as a share."""
    return _core.perf.is_tight(samples, width)


def ratio(a: Sequence[Sequence[float]], b: Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """`b` over `a` and the ends of its interval, given the samples of each process."""
    return _core.perf.ratio(a, b)
