"""Hooks GT4Py's field class, so that whatever reaches a field's memory first gets its work.

All of GT4Py's ways to the memory go through the attribute `_ndarray`, except the address in a
cached `__gt_buffer_info__`. The hooks stay for good, and cost one test while no whole step runs.
"""

import enum
import functools
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from typing import Any

from gt4py.next import common
from gt4py.next.embedded.nd_array_field import NdArrayField

from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "see looks at a field's memory during a whole step",
    expects={
        "gt4py.next.embedded.nd_array_field:NdArrayField": (
            "_ndarray __gt_buffer_info__ __getitem__ __setitem__ __getstate__ restrict"
        ),
        "gt4py.next.common:BufferInfo": "data_ptr hash_key",
        "gt4py.next.otf.compiled_program:CompiledProgramsPool": "_compile_variant",
    },
)

active: dict[int, Any] = {}
"""The recordings of the whole steps that are under way, by thread."""

_BUFFER_INFO = "__gt_buffer_info__"


class _Use(enum.Enum):
    """What becomes of an array that is taken from a field."""

    KEPT = enum.auto()
    BORROWED = enum.auto()
    """It is read or written at once, and not handed on."""
    UNREAD = enum.auto()
    """It is only described, or a view of it becomes another field, which has these hooks too."""


class _Thread(threading.local):
    use = _Use.KEPT


_thread = _Thread()
_described: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
"""Fields, by the identity of the buffer info that a whole step has taken from them."""


def is_field(value: Any) -> bool:
    return isinstance(value, common.Field)


def _look(field: Any, escapes: bool) -> None:
    for recording in list(active.values()):
        recording.look(field, escapes)


def _is_compiled_in(field: Any) -> bool:
    """GT4Py reads the neighbour tables when it compiles a program at its first call."""
    # `Connectivity` is a protocol, so `isinstance` would take as long as ten calls.
    frames = traceback.walk_stack(None) if hasattr(field, "skip_value") else ()
    return any(frame.f_code.co_name == "_compile_variant" for frame, _ in frames)


def _current_use() -> _Use:
    """For the caller of a hook. A signal handler or a finalizer may run amid GT4Py's method."""
    if _thread.use is not _Use.KEPT:
        frame: Any = sys._getframe(2)
        while frame and frame.f_globals.get("__name__", "").startswith(("gt4py.", "functools")):
            frame = frame.f_back
        if frame and frame.f_globals is globals():
            return _thread.use
    return _Use.KEPT


def _get_array(field: Any) -> Any:
    if "_ndarray" not in field.__dict__:
        raise AttributeError("_ndarray")
    if active and (use := _current_use()) is not _Use.UNREAD:
        _look(field, use is _Use.KEPT and not _is_compiled_in(field))
    return field.__dict__["_ndarray"]


def _set_array(field: Any, array: Any) -> None:
    field.__dict__["_ndarray"] = array


def _get_address(info: Any) -> Any:
    field = _described.get(id(info)) if active else None
    if field is not None and _current_use() is _Use.KEPT:
        _look(field, True)
    return info.__dict__["data_ptr"]


def _set_address(info: Any, address: int) -> None:
    info.__dict__["data_ptr"] = address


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
    view, point = _using(_Use.UNREAD, method), _using(_Use.BORROWED, method)

    @functools.wraps(method)
    def restrict(field: Any, index: Any) -> Any:
        part = view(field, index)
        # NumPy copies a single element.
        return point(field, index) if active and not part.shape else part

    return restrict


def _assign(method: Callable[[Any, Any, Any], None]) -> Callable[[Any, Any, Any], None]:
    """A fill, or a copy from another field, becomes part of the plan."""
    at_once = _using(_Use.BORROWED, method)

    @functools.wraps(method)
    def assign(field: Any, index: Any, value: Any) -> None:
        recording = active.get(threading.get_ident())
        if recording is not None and isinstance(value, NdArrayField | float | int):
            part = field if index is ... else field.restrict(index)
            if part.shape and recording.assign(part, value):
                return
        at_once(field, index, value)

    return assign


def _buffer_info(compute: Callable[[Any], Any]) -> property:
    def get(field: Any) -> Any:
        if _BUFFER_INFO not in field.__dict__:
            field.__dict__[_BUFFER_INFO] = compute(field)
        info = field.__dict__[_BUFFER_INFO]
        if active:
            _look(field, False)
            if id(info) not in _described:
                _described[id(info)] = field
        return info

    return property(get)


def _describing(name: str, getter: Any) -> Any:
    """A property that says what the memory is like, without a look at it."""
    if isinstance(getter, property):
        return property(_using(_Use.UNREAD, getter.__get__))
    if isinstance(getter, functools.cached_property):
        getter = functools.cached_property(_using(_Use.UNREAD, getter.func))
        getter.__set_name__(NdArrayField, name)
    return getter


@functools.cache
def install() -> None:
    PATCH.check()
    own = vars(NdArrayField)
    hooks = {
        "_ndarray": property(_get_array, _set_array),
        _BUFFER_INFO: _buffer_info(_using(_Use.BORROWED, own[_BUFFER_INFO].func)),
        "__setitem__": _assign(own["__setitem__"]),
        "__getstate__": _using(_Use.BORROWED, own["__getstate__"]),
        "restrict": _restrict(own["restrict"]),
        "__getitem__": _restrict(own["__getitem__"]),
    }
    descriptions = [name for name in ("shape", "dtype", "array_ns") if name in own]
    hooks |= {name: _describing(name, own[name]) for name in descriptions}
    for name, hook in hooks.items():
        setattr(NdArrayField, name, hook)
    # A halo exchange only hashes the address. Whoever else asks for it may keep it.
    info = common.BufferInfo
    info.data_ptr = property(_get_address, _set_address)
    info.hash_key = _describing("hash_key", vars(info)["hash_key"])
