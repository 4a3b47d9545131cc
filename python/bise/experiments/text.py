"""Reads the small text files that people write, however their editors saved them."""

import codecs
import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import bise

_LARGEST = 2**23
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise bise.BiseError(f"cannot read {path} ({reason})") from error
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and 0 in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text or len(data) > _LARGEST:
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
