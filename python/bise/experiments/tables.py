"""Takes checked values out of a TOML file's tables. Keys may have any case, and `-` for `_`."""

import itertools
import math
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import bise
from bise.experiments import text
from bise.experiments.options import Value

_LARGEST = 2**20
# TOML's parser takes time and memory with the square of a dotted key's parts.
_MOST_PARTS = 64
_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_PART}[ \t]*+){{{_MOST_PARTS}}}")


class Keys:
    """Each method returns `None` for a key that is not there."""

    def __init__(self, path: Path, entries: dict[str, Any], prefix: str = "") -> None:
        self.path, self._prefix = path, prefix
        self._entries: dict[str, Any] = {}
        self._asked: list[str] = []
        for key, value in entries.items():
            if normal(key) in self._entries:
                raise self.error(key, "is given twice")
            self._entries[normal(key)] = value

    @classmethod
    def read(cls, path: Path) -> "Keys":
        source = text.read(path, _LARGEST)
        if _DEEP_KEY.search(source):
            raise bise.BiseError(f"{path} has a dotted key of more than {_MOST_PARTS} parts")
        # Python's own limit of recursion is no help, since GT4Py raises it.
        steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", source))
        depths = itertools.accumulate(steps, lambda depth, step: max(0, depth + step))
        if max(depths, default=0) > _MOST_PARTS:
            raise bise.BiseError(f"{path} nests arrays or tables more than {_MOST_PARTS} deep")
        try:
            document = tomllib.loads(source)
            repr(document)  # Messages show values, and Python prints no number of 4,300 digits.
            return cls(path, document)
        except RecursionError:
            raise bise.BiseError(f"{path} nests arrays or tables hundreds deep") from None
        except ValueError as error:
            raise bise.BiseError(f"{path} is not valid TOML: {error}") from error

    def error(self, key: str, fault: str) -> Exception:
        return bise.BiseError(f"{self.path}: '{self._prefix}{key}' {fault}")

    def words(self, key: str) -> str | None:
        value = self._take(key)
        if value is None or (isinstance(value, str) and value.strip() and "\0" not in value):
            return value and value.strip()
        raise self.error(key, f"is {value!r}, but must be text in quotes, and not empty")

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        value = self.words(key)
        if value is None or normal(value) in choices:
            return value and normal(value)
        raise self.error(key, f"cannot be '{value}'; {text.advice(normal(value), choices)}")

    def whole(self, key: str, allowed: range) -> int | None:
        value = self._take(key)
        if value is None:
            return None
        if is_number(value) and value == int(value) and int(value) in allowed:
            return int(value)
        bounds = f"{allowed[0]:,} to {allowed[-1]:,}"
        raise self.error(key, f"is {value!r}, but must be a whole number from {bounds}")

    def number(self, key: str, *, may_be_zero: bool) -> float | None:
        value = self._take(key)
        if value is None:
            return None
        if is_number(value) and (value > 0 or (may_be_zero and value == 0)):
            return float(value)
        least = "of 0 or more" if may_be_zero else "above 0"
        raise self.error(key, f"is {value!r}, but must be a number {least}")

    def switch(self, key: str) -> bool | None:
        value = self._take(key)
        if value is None or isinstance(value, bool):
            return value
        raise self.error(key, f"is {value!r}, but must be true or false")

    def table(self, key: str, *, short_for: str | None = None) -> "Keys | None":
        """Text in place of the table is short for its key `short_for`."""
        value = self._take(key)
        if short_for and isinstance(value, str):
            value = {short_for: value}
        if value is not None and not isinstance(value, dict):
            raise self.error(key, f"is {value!r}, but must be a table: [{key}]")
        return None if value is None else Keys(self.path, value, f"{self._prefix}{key}.")

    def rest(self) -> dict[str, Value]:
        """The entries that were not asked for."""
        for key, value in self._entries.items():
            if not (is_number(value) or isinstance(value, bool | str)):
                raise self.error(
                    key, f"is {value!r}, but must be one finite number, word or switch"
                )
        return dict(self._entries)

    def close(self) -> None:
        for key in self._entries:
            raise self.error(key, f"is not a key of an experiment; {text.advice(key, self._asked)}")

    def _take(self, key: str) -> Any:
        self._asked.append(key)
        return self._entries.pop(key, None)


def normal(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)
