"""Runs a function's program calls as one program. docs/whole-step.md is the manual."""

import functools
import inspect
import sys
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any

from bise import _core
from bise._core import BiseError
from bise.patches.gt4py import looks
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
        is_function = callable(scratch) and not looks.is_field(scratch)
        self._scratch: Any = scratch if is_function else _checked(scratch)
        looks.install()

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> R:
        thread = threading.get_ident()
        if thread in active:
            result = self.__wrapped__(*args, **keywords)
            if (outer := active.get(thread)) and (dead := self._dead()):
                outer.core.declare_dead(dead)
            return result
        recording, scratch = Recording(self.steps), None
        try:
            try:
                active[thread] = recording
                result = self.__wrapped__(*args, **keywords)
                scratch = self._dead()
                return result
            finally:
                if thread in active:  # It is not in a forked child.
                    recording.end(scratch)
        finally:
            # Ctrl-C can strike wherever a Python function begins, so this part calls none.
            try:
                if thread in active:
                    recording.core.launch_rest()
            finally:
                active.pop(thread, None)
            for work in recording.afterwards.values():
                work()

    def _dead(self) -> list[Any]:
        return _checked(self._scratch()) if callable(self._scratch) else self._scratch

    def __reduce__(self) -> str | tuple[Any, ...]:
        """It is copied and pickled as `fn` would be. A copy makes plans of its own."""
        name: str = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            return name
        # A local function does not pickle, and would go on naming the original's fields.
        is_local = inspect.isfunction(self._scratch) and "<" in self._scratch.__qualname__
        return WholeStep, (self.__wrapped__, () if is_local else self._scratch)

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
