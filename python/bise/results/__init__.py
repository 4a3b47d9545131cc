"""Benchmark records and their statistics, without GT4Py. `docs/records.md` describes a record."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bise import _core

type Record = dict[str, Any]


def history_folder() -> Path:
    return _core.perf.history_folder()


def save(
    record: Record, *, file: Path | str | None = None, history: Path | str | bool = True
) -> Record:
    """Check a record, add it to the history and write it to `file`.

    Returns it as stored, with its id. Saving that again replaces the entry in the history.
    """
    machine = dict(record.get("machine") or {})
    for part, variable in (("runner", "RUNNER"), ("system", "SYSTEM_TAG")):
        machine[part] = machine.get(part) or os.environ.get(variable, "").strip() or None
    folder = history_folder() if history is True else Path(history) if history else None
    draft = _to_json(record | {"machine": machine})
    stored: Record = json.loads(_core.perf.save(draft, Path(file) if file else None, folder))
    return stored


def median(samples: Sequence[float]) -> tuple[float, float, float]:
    """The median, and the ends of its 95 % confidence interval."""
    return _core.perf.median(samples)


def is_tight(samples: Sequence[float], width: float = 0.02) -> bool:
    """Whether the median's interval lies within `width` of it, as a share."""
    return _core.perf.is_tight(samples, width)


def ratio(a: Sequence[Sequence[float]], b: Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """`b` over `a` and the ends of its interval, given the samples of each process."""
    return _core.perf.ratio(a, b)


def _to_json(record: Record) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    # JSON has no NaN or infinity, which a wrong result's error may be. Times must not be null.
    text = json.dumps(record, default=plain)
    return json.dumps(json.loads(text, parse_constant=lambda _: None))
