"""Hashes of values, of what a function refers to, and of packages' source.

Only known kinds of values are taken. Nothing is guessed from a `repr` or a pickle.
"""

import builtins
import dis
import enum
import functools
import importlib.util
import itertools
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bise import _core

type Names = tuple[str, ...]
"""A variable and the attributes that follow it, as in `dims.KDim`."""


class Unkeyable(Exception):
    """An answer depends on something that has no description."""


def _refuse(value: Any) -> Any:
    raise Unkeyable(name_of(type(value)))


def of(value: Any, simplify: Callable[[Any], Any] = _refuse) -> str:
    """For scalars, and tuples, lists and dictionaries of them.

    `simplify` gets any other value, and returns one that says as much or raises `Unkeyable`.
    """

    def text(value: Any) -> str:
        kind = type(value)
        if kind in (str, bool, int, bytes, types.NoneType):
            return repr(value)
        if kind in (tuple, list):
            return f"{kind.__name__}({','.join(map(text, value))})"
        if kind is dict:
            return f"dict({','.join(map(text, value.items()))})"
        if isinstance(value, enum.Enum):
            return f"{name_of(kind)}({text(value.value)})"
        if kind is float or isinstance(value, np.number | np.bool_):
            return f"{name_of(kind)}({np.asarray(value).tobytes().hex()})"
        return f"{name_of(kind)}({text(simplify(value))})"

    return xxhash.xxh3_128_hexdigest(text(value).encode())


def name_of(kind: Any) -> str:
    """Of a class or a function."""
    return f"{kind.__module__}.{kind.__qualname__}"


def references(
    function: types.FunctionType, is_namespace: Callable[[Any], bool]
) -> dict[Names, Any]:
    """The present values of the variables that it takes from outside.

    Attributes are followed for as long as they are a namespace's, and each step is listed.
    """
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    found: dict[Names, Any] = {}
    for names in _names_in(code):
        try:
            if names[0] in cells:
                value = cells[names[0]].cell_contents
            elif names[0] in function.__globals__:
                value = function.__globals__[names[0]]
            else:
                value = getattr(builtins, names[0])
            found[names[:1]] = value
            for length, name in enumerate(names[1:], start=2):
                if not is_namespace(value):
                    break
                value = found[names[:length]] = getattr(value, name)
        except (KeyError, ValueError, AttributeError) as error:
            raise Unkeyable(".".join(names)) from error
        if is_namespace(value):
            found[*names, ""] = Whole(value)
    return found


class Whole:
    """Stands for a namespace that is used as a value, so that any of its members may matter."""

    def __init__(self, namespace: Any) -> None:
        self.namespace = namespace


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[Names, ...]:
    return tuple(dict.fromkeys(_loads(code, code.co_freevars)))


def _loads(code: types.CodeType, outer: tuple[str, ...]) -> Iterator[Names]:
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for number, step in enumerate(steps):
        if step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in outer):
            following = (steps[later] for later in range(number + 1, len(steps)))
            attributes = itertools.takewhile(lambda each: each.opname == "LOAD_ATTR", following)
            yield (step.argval, *(each.argval for each in attributes))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _loads(constant, outer)


@functools.cache
def of_source(*packages: str) -> str:
    """By the files themselves, since an editable checkout changes under one version number."""
    digest = xxhash.xxh3_128()
    for package in packages:
        spec = importlib.util.find_spec(package)
        for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
            for path in sorted(folder.rglob("*.py")):
                if path.is_file():
                    digest.update(bytes(path.relative_to(folder)) + b"\0" + path.read_bytes())
    return digest.hexdigest()


def of_software() -> str:
    """What every answer depends on: Python, NumPy, and this build of Bise."""
    if (build := _core.build_id()) is None:
        raise Unkeyable("the extension's file")
    return of((sys.version, __debug__, np.__version__, build, of_source(__package__)))
