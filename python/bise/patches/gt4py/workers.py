"""Keeps a compilation out of GT4Py's worker processes where starting one would run it again.

A spawned worker imports the main script. GT4Py compiles in the calling thread, with a warning that
gives the cause, if a backend's executor does not pickle. That is how this module says no.
"""

import ast
import functools
import linecache
import pickle
import sys
import threading
import traceback
from typing import Any

from gt4py.next.otf import runners

from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "keep compile workers from running a script again",
    expects={"gt4py.next.otf.runners": "pickle ProcessRunner"},
)
PATCH.check()


class Executor:
    """The base of what GT4Py calls with each variant of a program."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        is_for_a_worker = sys._getframe(1).f_globals is vars(runners)
        if is_for_a_worker and (script := _unguarded_script()):
            raise pickle.PicklingError(
                f"each worker would run {script} again; to compile in parallel, put its work "
                'under `if __name__ == "__main__":`'
            )
        return super().__reduce_ex__(protocol)


def _unguarded_script() -> str | None:
    """The main script, if a process that imports it would get to where this one is."""
    main = sys.modules["__main__"]
    script = getattr(main, "__file__", None)
    module = getattr(getattr(main, "__spec__", None), "name", "")
    if script is None or module.rpartition(".")[2] == "__main__":  # `multiprocessing` skips these.
        return None
    top = sys._current_frames().get(threading.main_thread().ident or 0)
    for frame, line in traceback.walk_stack(top):
        if frame.f_globals is vars(main) and line in _guarded_lines(frame.f_code.co_filename):
            return None
    return str(script)


@functools.cache
def _guarded_lines(file: str) -> set[int]:
    """Those that run only after a test of `__name__`."""
    source = linecache.getlines(file)
    try:
        module = ast.parse("".join(source))
    except (SyntaxError, ValueError):  # It has been edited since it started.
        return set()
    lines: set[int] = set()
    for node in ast.walk(module):
        if isinstance(node, ast.If) and any(map(_is_own_name, ast.walk(node.test))):
            lines.update(range(node.lineno, (node.end_lineno or 0) + 1))
    return lines


def _is_own_name(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == "__name__"
