"""Hands runs, and the rules for judging them, to the crate bise-perf."""

import json
import math
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bise import _core, files

type Record = dict[str, Any]
type Selection = str | Path | Record | Sequence[str | Path | Record]
"""Records, or what `docs/results.md` lists as ways to name runs."""


def find(
    selection: Selection, history: Path | None = None, last: int | None = None
) -> _core.perf.Runs:
    items = [selection] if isinstance(selection, str | Path | dict) else selection
    selectors = [str(item) for item in items if not isinstance(item, dict)]
    for selector in selectors:
        if selector != files.printable(selector):
            raise _core.BiseError(f"the name {selector!r} is not UTF-8")
    drafts = [to_json(item) for item in items if isinstance(item, dict)]
    found = _core.perf.Runs(selectors, drafts, history, last)
    warn(found.warnings)
    return found


def existing(file: Path | str) -> Path:
    """`file`, which must not be taken for a label or a commit."""
    if not Path(file).exists():
        raise _core.BiseError(f"there is no file {file}")
    return Path(file)


def refuse_overwriting(output: Path | None, inputs: Sequence[Path | str]) -> None:
    if output and output.is_file() and output.resolve() in (Path(i).resolve() for i in inputs):
        raise _core.BiseError(f"the output would overwrite {output}, which is also an input")


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        print(f"bise: warning: {warning}", file=sys.stderr)


def relabel(found: _core.perf.Runs, **names: str | None) -> None:
    found.relabel(json.dumps({key: (name or "").strip() or None for key, name in names.items()}))


def rules(
    threshold: float,
    measure: str,
    noise: float | None,
    only: Sequence[str] | None = None,
    paired: bool = False,
    strict: bool = False,
    why: bool = False,
) -> str:
    """From percentages."""
    for name, percent in (("threshold", threshold), ("noise", noise or 0)):
        if not 0 <= percent < math.inf:
            raise _core.BiseError(f"the {name} must be a percentage of 0 or more, not {percent}")
    shares = {"threshold": threshold / 100, "noise": None if noise is None else noise / 100}
    choices = {"measure": measure, "only": only or [], "paired": paired, "strict": strict}
    return json.dumps(shares | choices | {"why": why})


def testbed_from_environment() -> dict[str, str]:
    """The variables are those of ICON4Py's CI."""
    parts = {"runner": os.environ.get("RUNNER", ""), "system": os.environ.get("SYSTEM_TAG", "")}
    return {part: name.strip() for part, name in parts.items() if name.strip()}


def to_json(record: Record) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    # JSON has no NaN or infinity, which a wrong result's error may be. A null sample is refused.
    text = json.dumps(record, default=plain)
    return json.dumps(json.loads(text, parse_constant=lambda _: None))
