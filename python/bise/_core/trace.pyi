"""The crate bise-trace. This module is not public. `about` and results cross as JSON text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

class Summary:
    def text(self) -> str: ...
    def json(self) -> str: ...
    def compare(self, other: Summary) -> tuple[str, str]:
        """As text and as JSON."""

class Cupti:
    """Records from its creation until `stop`."""

    def __init__(self, library: Path) -> None: ...
    def now(self) -> int:
        """Nanoseconds on the clock of its records."""

    def stop(self) -> tuple[int, int]:
        """How many kernels and copies it has recorded, and how many records were lost."""

def watch_launches(around: Callable[[str], Iterator[None]] | None) -> None:
    """`around` gets the name of each program or graph that this thread launches, and yields once.

    An exception of its own is raised by the next call of this function.
    """

def from_spans(
    about: str, spans: Sequence[Any], cupti: Cupti | None, output: Path | None
) -> Summary:
    """The spans are those of `bise.tracing.spans`. `output` gets the timeline."""

def from_timeline(path: Path, output: Path | None) -> Summary: ...
def join_ranks(timelines: Sequence[str], output: Path) -> None:
    """Writes one timeline from the text of each rank's."""

def report_ranks(summaries: Sequence[str]) -> str:
    """A table with a row for each rank's summary."""

def from_nsys(
    about: str, rows: Iterable[tuple[Any, ...]], string: Callable[[int], str], output: Path | None
) -> Summary:
    """The rows are those of `bise.tracing.nsys`. `string` looks a key of `StringIds` up."""

def measure_latency(ordinal: int, warm: int, cold: int) -> str:
    """One run, with so many samples."""

def report_latency(runs: str) -> tuple[str, str]:
    """A list of runs, as a table and as JSON."""
