"""Reads settings from environment variables."""

import os

from bise._core import BiseError


def whole_number(name: str, meaning: str, *, digits: int) -> int | None:
    """`None` if the variable is unset or blank. `meaning` says in an error what it should be."""
    text = os.environ.get(name, "").strip()
    if text and not (text.isascii() and text.isdecimal() and len(text) <= digits):
        raise BiseError(f"{name} must be {meaning}, not {text!r}")
    return int(text) if text else None
