"""Reads the small text files that people write, however their editors saved them."""

import difflib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

import bise
from bise import errors, files


def read(path: Path, largest: int) -> str:
    """With `\\n` for every line's end. `largest` is in bytes.

    A byte that is no UTF-8 stays that byte, as in Python's file names.
    """
    with errors.reworded(f"cannot read {path}", OSError, ValueError):
        data = files.read(path, largest)
        text = data.decode(json.detect_encoding(data), errors="surrogateescape")
    if "\0" in text:
        raise bise.BiseError(f"{path} is not a short text file")
    return re.sub("\r+\n?", "\n", text.removesuffix("\x1a"))


def path_of(text: str | os.PathLike[str]) -> Path:
    # Unlike pathlib's, this raises nothing for an unknown user.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def is_file(path: Path) -> bool:
    # Unlike pathlib's, this raises nothing for an overlong name.
    return os.path.isfile(path)  # noqa: PTH113


def advice(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not among `known`."""
    names = list(known)
    close = difflib.get_close_matches(wrong, names, n=1, cutoff=0.7)
    return f"did you mean '{close[0]}'?" if close else f"there are {', '.join(names)}"
