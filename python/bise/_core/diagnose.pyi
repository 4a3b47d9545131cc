"""The crate bise-diagnose. This module is not public. An answer is its text and its JSON."""

from collections.abc import Sequence
from pathlib import Path

def profiles(exports: Sequence[tuple[Path, str]], kernels: Sequence[str]) -> tuple[str, str]:
    """Diagnose one or two of Nsight Compute's exports, each with its name for messages."""

def is_whole_report(path: Path) -> bool:
    """Whether an uncompressed .ncu-rep file ends where its last block does."""

def metric_names() -> list[str]:
    """The raw metrics that `profiles` uses."""

def sections() -> list[str]:
    """The sections of Nsight Compute that collect them."""

def occupancy(
    source: int | Path,
    nvdisasm: Path | None,
    threads: int | None,
    dynamic_shared_bytes: int,
    gpus: Sequence[str],
    patterns: Sequence[str],
) -> tuple[str, str]:
    """For a number of registers, a cubin or a log of `ptxas -v`."""
