"""Ends the job when one rank's program fails.

Otherwise that rank would wait in MPI_Finalize, and the others for its messages.
"""

import atexit
import contextlib
import functools
import sys
import threading
import time
from typing import Any

GRACE_SECONDS = 5.0
"""After `sys.exit`, the other ranks get so long to end too. One may still be writing a report."""

_POLL_SECONDS = 0.02
# Those that Python has not set aside for debuggers, coverage, profilers and optimizers.
_TOOLS = (4, 3)


class _Watch:
    def __init__(self) -> None:
        self.comm: Any = None
        """Has all ranks, and no other use."""
        self._code: Any = None
        # Python tells an exit handler of an exception that ends the program, but not of this one.
        events = sys.monitoring
        if free := [tool for tool in _TOOLS if events.get_tool(tool) is None]:
            events.use_tool_id(free[0], "bise")
            events.register_callback(free[0], events.events.PY_UNWIND, self._unwinding)
            events.set_events(free[0], events.events.PY_UNWIND)
        atexit.register(self._at_exit)

    def _unwinding(self, _code: Any, _offset: int, error: BaseException) -> None:
        if (
            isinstance(error, SystemExit)
            and sys._getframe(1).f_back is None
            and threading.current_thread() is threading.main_thread()
        ):
            self._code = error.code

    def _at_exit(self) -> None:
        mpi = sys.modules.get("mpi4py.MPI")
        if not mpi or not mpi.Is_initialized() or mpi.Is_finalized() or mpi.COMM_WORLD.size == 1:
            return
        if (error := _fatal_exception()) is not None:
            abort(mpi.COMM_WORLD, str(error) or type(error).__name__)
        elif self._code not in (None, 0) and not self._all_fail():
            if isinstance(self._code, int):
                abort(mpi.COMM_WORLD, f"exit status {self._code:d}", self._code % 256 or 1)
            else:
                abort(mpi.COMM_WORLD, str(self._code))

    def _all_fail(self) -> bool:
        """Then none waits for another, and MPI can end as it always does."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        others, due = self.comm and self.comm.Ibarrier(), time.monotonic() + GRACE_SECONDS
        while time.monotonic() < due:
            if others and others.Test():
                return True
            time.sleep(_POLL_SECONDS)
        return False


_watch = functools.cache(_Watch)


def watch(comm: Any = None) -> None:
    """From now on, an exception or a failing `sys.exit` that ends this rank ends the job.

    With `comm`, which all ranks must give, a job whose ranks all exit ends without a wait.
    """
    own = _watch()
    if comm is not None:
        own.comm = comm.Dup()


def abort(comm: Any, cause: str, status: int = 1) -> None:
    message = f"bise: error: rank {comm.rank} of {comm.size}: {cause}"
    print(f"\n{message}", file=sys.__stderr__, flush=True)
    comm.Abort(status)


def _fatal_exception() -> BaseException | None:
    error: BaseException | None = getattr(sys, "last_exc", None)
    if error is None or error.__traceback__ is None:
        return None
    # The prompt keeps exceptions that ended nothing, and pytest those that it has caught.
    return None if hasattr(sys, "ps1") or error.__traceback__.tb_frame.f_back else error
