"""What a trace and a comparison give: `str()` is the report, and `data` the same as JSON has it."""

import json
from typing import Any

from bise import _core
from bise.diagnose import Answer


class Trace:
    def __init__(self, summary: _core.trace.Summary) -> None:
        self._summary = summary
        self.data: dict[str, Any] = json.loads(summary.json())

    def __repr__(self) -> str:
        return self._summary.text()


class Comparison(Answer):
    """Of two traces."""


def compare(a: Trace, b: Trace) -> Comparison:
    """Split `b`'s wall time less `a`'s into kernels by program, copies and idle time."""
    text, data = a._summary.compare(b._summary)
    return Comparison(text, json.loads(data))
