"""Writes a file whole or not at all, and finds out early whether that will work."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bise


def write(path: Path, content: bytes) -> None:
    with _beside(path) as draft:
        draft.write_bytes(content)
        draft.replace(path)


def require_writable(path: Path) -> None:
    """So that a wrong path is not found only after the benchmark has run."""
    if os.path.isdir(path):  # noqa: PTH112
        raise bise.BiseError(f"cannot write {path}: it is a folder")
    with _beside(path) as draft:
        draft.touch()


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            yield Path(scratch) / path.name
    except OSError as error:
        raise bise.BiseError(f"cannot write {path}: {error.strerror}") from error
