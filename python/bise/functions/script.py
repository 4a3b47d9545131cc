"""Finds the steps of an unmodified script, for `bise run --trace`, `--bench` and `--capture`.

A step is a call of the function that the user names, or the time step of ICON4Py's driver, or else
the whole script from its first program on. `sys.monitoring` reports those calls, also of a function
in `__main__`, and costs other functions one event each. This module is imported while GT4Py is, so
it leaves the rest to `watch`, which it imports at the first step.
"""

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from bise._core import BiseError
from bise.functions.wishes import Wishes
from bise.patches.icon4py import DRIVER

if TYPE_CHECKING:
    from bise.functions.watch import Watch

_TIME_STEP = "Icon4pyDriver._integrate_one_time_step"
_ANY_PROGRAM = "CompiledProgramsPool.__call__"
_TOOL = 4  # Those of debuggers, coverage and cProfile are 0 to 2.
_EVENTS = sys.monitoring.events


def start() -> None:
    _Finder(Wishes.inherited())


class _Finder:
    def __init__(self, wishes: Wishes) -> None:
        self._wishes, self._process = wishes, os.getpid()
        self._function = wishes.function or _TIME_STEP
        self._watch: Watch | None = None
        self._step: contextlib.ExitStack | None = None
        self._frame: FrameType | None = None
        """That of the call which is the step, until it returns."""
        self._is_over = False
        sys.monitoring.use_tool_id(_TOOL, "bise run")
        sys.monitoring.register_callback(_TOOL, _EVENTS.PY_START, self._on_start)
        sys.monitoring.register_callback(_TOOL, _EVENTS.PY_RETURN, self._on_end)
        sys.monitoring.register_callback(_TOOL, _EVENTS.PY_UNWIND, self._on_end)
        sys.monitoring.set_events(_TOOL, _EVENTS.PY_START | _EVENTS.PY_UNWIND)
        atexit.register(self._on_exit)
        os.register_at_fork(after_in_child=self._leave)

    def _is_step(self, code: CodeType) -> bool:
        return f".{code.co_qualname}".replace(".<locals>", "").endswith(f".{self._function}")

    def _on_start(self, code: CodeType, _offset: int) -> Any:
        frame = sys._getframe(1)
        if self._is_step(code):
            if self._step is None:  # Else it is a call within the step.
                sys.monitoring.set_local_events(_TOOL, code, _EVENTS.PY_RETURN)
                self._frame = frame
                name = code.co_qualname.replace(".<locals>", "")
                name = "driver" if name == _TIME_STEP else name
                self._guarded(lambda: self._begin(name, code.co_filename, None))
            return None
        is_unnamed = self._wishes.function is None and DRIVER not in sys.modules
        if code.co_qualname == _ANY_PROGRAM and is_unnamed and self._watch is None:
            script = os.path.abspath(sys.argv[0])  # noqa: PTH100
            name = os.path.basename(script)  # noqa: PTH119
            self._guarded(lambda: self._begin(name, script, frame.f_locals["self"].backend))
        return sys.monitoring.DISABLE

    def _begin(self, name: str, source: str, backend: Any) -> None:
        """`backend` is that of the first program, if the whole script is the step."""
        if self._watch is None:
            from bise.functions.watch import Watch

            self._watch = Watch(self._wishes, name, source, backend)
            # Anew, so that it comes before whatever the libraries have registered meanwhile.
            atexit.unregister(self._on_exit)
            atexit.register(self._on_exit)
        if (step := self._watch.next_step()) is None:
            self._finish()
        else:
            self._step = contextlib.ExitStack()
            self._step.enter_context(step)

    def _on_end(self, _code: CodeType, _offset: int, _outcome: object) -> None:
        if sys._getframe(1) is self._frame:
            from bise.step import recording

            self._frame = None
            # A whole step around the function launches its work only now.
            if whole := recording.active.get(threading.get_ident()):
                whole.afterwards[id(self)] = lambda: self._guarded(self._end)
            else:
                self._guarded(self._end)

    def _end(self) -> None:
        step, self._step = self._step, None
        if step is not None:
            step.close()

    def _finish(self) -> None:
        self._leave()
        self._end()
        if self._watch is not None:
            self._watch.finish()
        elif self._process == self._wishes.process:  # GT4Py's workers call no program either.
            named = self._wishes.function
            raise BiseError(
                f"no function named '{named}' was called"
                if named
                else "no time step and no compiled program ran; --function names a step"
            )

    def _leave(self) -> None:
        self._is_over = True
        sys.monitoring.set_events(_TOOL, _EVENTS.NO_EVENTS)

    def _on_exit(self) -> None:
        self._guarded(self._finish)

    def _guarded(self, work: Callable[[], None]) -> None:
        """A failure of the watch ends the watch, and not the user's run."""
        if self._is_over:
            return
        try:
            work()
        except Exception as error:
            self._leave()
            cause = error if isinstance(error, BiseError) else repr(error)
            print(f"bise: error: {cause}", file=sys.stderr, flush=True)
