"""Runs a function's program calls as one program. docs/whole-step.md is the manual."""

import functools
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any

from bise import _core
from bise._core import BiseError
from bise.step import looks, shortcut
from bise.step.recording import Recording, active

type Scratch = Iterable[Any] | Callable[[], Iterable[Any]]


class WholeStep[**P, R]:
    """Calls `fn`, and records its calls of Bise's programs to plan and launch them together."""

    def __init__(self, fn: Callable[P, R], scratch: Scratch = ()) -> None:
        if not callable(fn):
            raise BiseError(f"whole_step takes a function, not {type(fn).__name__}")
        functools.update_wrapper(self, fn, updated=())
        self.__wrapped__ = fn
        self.steps = _core.Steps()
        """The plans. Its length is the number of sequences that have one."""
        if looks.is_field(scratch) or not callable(scratch):
            self._scratch: Callable[[], Iterable[Any]] = _checked(scratch).copy
        else:
            self._scratch = lambda: _checked(scratch())
        looks.install()
        shortcut.install()

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> R:
        thread = threading.get_ident()
        if thread in active:
            return self.__wrapped__(*args, **keywords)
        recording, scratch = Recording(self.steps), None
        try:
            active[thread] = recording
            result = self.__wrapped__(*args, **keywords)
            scratch = list(self._scratch())
            return result
        finally:
            try:
                recording.end(scratch)
            finally:
                active.pop(thread, None)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """As a decorator of methods, it binds like a function."""
        return self if instance is None else types.MethodType(self, instance)


def _checked(scratch: Any) -> list[Any]:
    if looks.is_field(scratch) or not isinstance(scratch, Iterable):
        raise BiseError(f"scratch must be a list of fields, not {type(scratch).__name__}")
    fields = list(scratch)
    for number, field in enumerate(fields):
        if not looks.is_field(field):
            raise BiseError(f"scratch[{number}] must be a field, not {type(field).__name__}")
    return fields


def whole_step[**P, R](fn: Callable[P, R], scratch: Scratch = ()) -> WholeStep[P, R]:
    """A callable with the effects of `fn`, whose program calls are planned together.

    `scratch` lists the fields that nothing reads after `fn` returns, or is a function that does.
    """
    return WholeStep(fn, scratch)
