"""Compiles Bise's variants in threads, where GT4Py would start worker processes.

A worker takes seconds to import GT4Py, and ICON4Py ends its workers several times as it starts.
Bise's compiler runs without the interpreter's lock, so threads do as well.
"""

import dataclasses
import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gt4py.next import config
from gt4py.next.otf import compilation_tasks, runners

from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "compile in threads",
    expects={
        "gt4py.next.otf.compilation_tasks:make_compilation_task": (
            "backend definition_stage compile_time_args"
        ),
        "gt4py.next.otf.compiled_program": "compilation_tasks",
        "gt4py.next.otf.runners:CompilationTask": "compile",
        "gt4py.next.otf.runners:ProcessRunner.submit": "task",
        "gt4py.next.config": "BUILD_JOBS",
    },
)
PATCH.check()


@dataclasses.dataclass(frozen=True)
class Task:
    """As much of GT4Py's task as its runners for one process use."""

    compile: Callable[[], Any]


def install(task_for: Callable[[Any, Any, Any], Task | None]) -> None:
    """`task_for` gets each variant's backend, stage and arguments, and may leave it to GT4Py."""
    make, submit = compilation_tasks.make_compilation_task, runners.ProcessRunner.submit

    @functools.wraps(make)
    def make_task(backend: Any, definition_stage: Any, compile_time_args: Any) -> Any:
        variant = backend, definition_stage, compile_time_args
        return task_for(*variant) or make(*variant)

    @functools.wraps(submit)
    def submit_task(runner: Any, task: Any) -> Any:
        if isinstance(task, Task):
            return _threads(os.getpid(), config.BUILD_JOBS).submit(task.compile)
        return submit(runner, task)

    compilation_tasks.make_compilation_task = make_task
    runners.ProcessRunner.submit = submit_task


@functools.cache
def _threads(_process: int, count: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    pool = ThreadPoolExecutor(count, "bise-compile")
    # Python would work through the queue before it ends, even on Ctrl-C. `atexit` is too late.
    drop_the_queue = functools.partial(pool.shutdown, wait=False, cancel_futures=True)
    threading._register_atexit(drop_the_queue)  # type: ignore[attr-defined]
    return pool
