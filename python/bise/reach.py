"""Finds the fields that a callable can reach, what leads to them, and the numbers beside them.

It follows arguments, `self`, closures, the globals that a function names, containers and
attributes. It stops at modules, classes, and the objects of Python's and of array libraries.
"""

import collections
import contextlib
import dataclasses
import datetime
import functools
import inspect
import numbers
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gt4py.next import common

_CLOSED = sys.stdlib_module_names | {"gt4py", "numpy", "cupy", "dace", "xarray", "netCDF4"}
_ATOMS = (int, float, str, bytes, type(None), type, types.ModuleType, common.Connectivity)
# A model keeps its clock and its flags beside its fields, such as whether the step is an even one.
_NUMBERS = (numbers.Number, np.generic, datetime.date, datetime.timedelta)


class _Link(NamedTuple):
    name: str
    value: Any
    rebind: Callable[[], object] | None = None
    """Makes the holder refer to `value` again."""


@dataclasses.dataclass(frozen=True)
class Reach:
    fields: dict[str, Any]
    """Each under its shortest name, such as `self.state.u`. Neighbour tables are left out."""
    rebinders: list[Callable[[], object]]
    """Together they undo swaps of what leads to the fields, and changes to the numbers in that."""


def of(roots: Mapping[str, Any]) -> Reach:
    fields: dict[str, Any] = {}
    pending = collections.deque(roots.items())
    seen = {id(value): value for value in roots.values()}
    holders: dict[int, list[tuple[int, _Link]]] = collections.defaultdict(list)
    counters: dict[int, Callable[[], object]] = {}
    while pending:
        name, value = pending.popleft()
        if isinstance(value, common.Field):
            while name in fields:  # Two functions may each have a variable of that name.
                name += "'"
            fields[name] = value
            continue
        if reset := _resetter(value):
            counters[id(value)] = reset
        for link in _links(name, value):
            if not isinstance(link.value, _ATOMS):
                holders[id(link.value)].append((id(value), link))
                if id(link.value) not in seen:
                    seen[id(link.value)] = link.value
                    pending.append((link.name, link.value))

    rebinders, leading = {}, [id(field) for field in fields.values()]
    while leading:
        for holder, link in holders.pop(leading.pop(), ()):
            leading.append(holder)
            if reset := counters.pop(holder, None):
                rebinders[id(reset)] = reset
            if link.rebind:
                rebinders[id(link.rebind)] = link.rebind
    return Reach(fields, list(rebinders.values()))


def _links(name: str, value: Any) -> Iterator[_Link]:
    if isinstance(value, functools.partial):
        yield _Link(name, value.func)
        for parameter, given in zip(_parameters(value.func), value.args, strict=False):
            yield _Link(parameter, given)
        yield from (_Link(*item) for item in value.keywords.items())
    elif isinstance(value, types.MethodType):
        yield _Link("self", value.__self__)
        yield _Link(name, value.__func__)
    elif isinstance(value, types.FunctionType):
        yield from _variables(value) if _is_open(value.__module__) else ()
    elif isinstance(value, dict):
        yield from _entries(value, lambda key: f"{name}[{key!r}]")
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        yield from (_Link(f"{name}.{key}", getattr(value, key)) for key in value._fields)
    elif isinstance(value, tuple | list | collections.deque):
        items = list(value)
        refill = None if isinstance(value, tuple) else functools.partial(_refill, value, items)
        for number, item in enumerate(items):
            if not isinstance(item, _ATOMS):
                yield _Link(f"{name}[{number}]", item, refill)
    elif _has_attributes(value):
        yield from _entries(getattr(value, "__dict__", {}), lambda key: f"{name or 'self'}.{key}")
        for slot, item in _slots(value):
            yield _Link(
                f"{name}.{slot.__name__}", item, functools.partial(slot.__set__, value, item)
            )


def _resetter(value: Any) -> Callable[[], object] | None:
    """What gives an object's attributes, or a dictionary's entries, their present numbers again."""
    if isinstance(value, dict):
        entries, slots = value, []
    elif _has_attributes(value):
        entries = getattr(value, "__dict__", {})
        slots = [(slot, item) for slot, item in _slots(value) if isinstance(item, _NUMBERS)]
    else:
        return None
    kept = {key: item for key, item in entries.items() if isinstance(item, _NUMBERS)}

    def reset() -> None:
        entries.update(kept)
        for slot, item in slots:
            slot.__set__(value, item)

    return reset if kept or slots else None


def _has_attributes(value: Any) -> bool:
    return isinstance(value, types.SimpleNamespace) or _is_open(type(value).__module__)


def _is_open(module: str | None) -> bool:
    return str(module).partition(".")[0] not in _CLOSED


def _parameters(function: Any) -> Iterator[str]:
    """Names for its arguments by position, without end."""
    definition = getattr(getattr(function, "definition_stage", None), "definition", function)
    named = []
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(definition).parameters.values()
        named = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    yield from named
    yield from (f"argument {number}" for number in range(len(named), sys.maxsize))


def _entries(holder: dict[Any, Any], name: Callable[[Any], str]) -> Iterator[_Link]:
    for key, item in list(holder.items()):
        if not isinstance(item, _ATOMS):
            yield _Link(name(key), item, functools.partial(holder.__setitem__, key, item))


def _refill(holder: Any, items: list[Any]) -> None:
    holder.clear()
    holder.extend(items)


def _slots(value: Any) -> Iterator[tuple[types.MemberDescriptorType, Any]]:
    for kind in type(value).__mro__:
        for slot in vars(kind).values() if "__slots__" in vars(kind) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):  # It is not set.
                    yield slot, slot.__get__(value)


def _variables(function: types.FunctionType) -> Iterator[_Link]:
    code, scope = function.__code__, function.__globals__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It is not set.
            item = cell.cell_contents
            yield _Link(name, item, functools.partial(setattr, cell, "cell_contents", item))
    by_position = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(by_position, reversed(function.__defaults__ or ()), strict=False))
    yield from (_Link(*item) for item in (defaults | (function.__kwdefaults__ or {})).items())
    for name in dict.fromkeys(_names(code)):
        if name in scope:
            yield _Link(name, scope[name], functools.partial(scope.__setitem__, name, scope[name]))


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, types.CodeType) else ()
