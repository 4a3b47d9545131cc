"""Hooks GT4Py's field class, so that whatever reaches a field's memory first gets its work.

All of GT4Py's ways to the memory go through the attribute `_ndarray`, except a cached
`__gt_buffer_info__`. The hooks stay for good, and cost one test while no whole step runs.
"""

import enum
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from gt4py._core import definitions
from gt4py.next import common
from gt4py.next.embedded.nd_array_field import NdArrayField

from bise.step.recording import active

_BUFFER_INFO = "__gt_buffer_info__"


class _Use(enum.Enum):
    """What becomes of an array that is taken from a field."""

    KEPT = enum.auto()
    BORROWED = enum.auto()
    """It is read or written at once, and not handed on."""
    WRAPPED = enum.auto()
    """A view of it becomes another field, which has these hooks too."""


class _Thread(threading.local):
    use = _Use.KEPT


_thread = _Thread()


def is_field(value: Any) -> bool:
    return isinstance(value, common.Field)


def _look(field: Any, escapes: bool) -> None:
    for recording in list(active.values()):
        recording.look(field, escapes)


def _get_array(field: Any) -> Any:
    if "_ndarray" not in field.__dict__:
        raise AttributeError("_ndarray")
    if active and _thread.use is not _Use.WRAPPED:
        # GT4Py hashes the neighbour tables when it compiles a program at its first call.
        is_hashed = sys._getframe(1).f_globals.get("__name__") == "gt4py.next.fingerprinting"
        _look(field, _thread.use is _Use.KEPT and not is_hashed)
    return field.__dict__["_ndarray"]


def _set_array(field: Any, array: Any) -> None:
    field.__dict__["_ndarray"] = array


def _using(use: _Use, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def using(*args: Any, **keywords: Any) -> Any:
        before, _thread.use = _thread.use, use
        try:
            return method(*args, **keywords)
        finally:
            _thread.use = before

    return using


def _restrict(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """An operator's `domain` slices its output, which must not end the plan."""
    view, point = _using(_Use.WRAPPED, method), _using(_Use.BORROWED, method)

    @functools.wraps(method)
    def restrict(field: Any, index: Any) -> Any:
        part = view(field, index)
        # NumPy copies a single element.
        return point(field, index) if active and not part.shape else part

    return restrict


def _buffer_info(compute: Callable[[Any], Any]) -> property:
    def get(field: Any) -> Any:
        if active:
            _look(field, False)
        if _BUFFER_INFO not in field.__dict__:
            field.__dict__[_BUFFER_INFO] = compute(field)
        return field.__dict__[_BUFFER_INFO]

    return property(get)


def _dtype(field: Any) -> Any:
    return definitions.dtype(field.__dict__["_ndarray"].dtype.type)


@functools.cache
def install() -> None:
    own, dtype = vars(NdArrayField), functools.cached_property(_dtype)
    dtype.__set_name__(NdArrayField, "dtype")
    hooks = {
        "_ndarray": property(_get_array, _set_array),
        _BUFFER_INFO: _buffer_info(_using(_Use.BORROWED, own[_BUFFER_INFO].func)),
        "__setitem__": _using(_Use.BORROWED, own["__setitem__"]),
        "__getstate__": _using(_Use.BORROWED, own["__getstate__"]),
        "restrict": _restrict(own["restrict"]),
        "__getitem__": _restrict(own["__getitem__"]),
        # These two describe the memory without a look at it.
        "shape": property(lambda field: field.__dict__["_ndarray"].shape),
        "dtype": dtype,
    }
    for name, hook in hooks.items():
        setattr(NdArrayField, name, hook)
