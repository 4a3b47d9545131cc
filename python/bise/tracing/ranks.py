"""Records on all ranks at once, and writes one timeline with the lanes of each."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bise import _core
from bise.parallel import world
from bise.tracing import recording
from bise.tracing.results import Trace


class RanksTrace(Trace):
    """This rank's, followed by a row for each. `data["ranks"]` has all their figures."""

    def __init__(self, own: Trace, ranks: list[dict[str, Any]]) -> None:
        super().__init__(own._summary)
        self.data["ranks"] = ranks

    def __str__(self) -> str:
        summaries = list(map(json.dumps, self.data["ranks"]))
        return f"{super().__str__()}\n{_core.trace.report_ranks(summaries)}"


def record(
    function: Callable[[], object],
    output: Path,
    *,
    before: Callable[[], object] = lambda: None,
    **options: Any,
) -> Trace:
    """As `bise.tracing.record`, but collective. Ranks start each step together.

    Their clocks need not agree, since each one's time counts from the start of its first step.
    """
    ranks = world.current()
    if ranks.size == 1:
        return recording.record(function, output, before=before, **options)

    def together() -> None:
        before()
        ranks.align()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "own.json")
        own = recording.record(function, path, before=together, **options)
        timelines = ranks.comm.gather(path.read_text(encoding="utf-8"))
    if ranks.rank == 0:
        _core.trace.join_ranks(timelines, output)
    return RanksTrace(own, ranks.gather(own.data))
