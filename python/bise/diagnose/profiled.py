"""The process that `bise profile` starts under `ncu`, whose profiler is off until it is asked."""

import contextlib
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from gt4py.next.instrumentation import hooks

import bise
from bise import toolchain
from bise.bench import backends, calls, relaunch, sampling, setup, stencils
from bise.diagnose.profiling import Job

type Recorder = Callable[[str], AbstractContextManager[None]]
"""Profiles the launches inside it, under a label."""


@contextlib.contextmanager
def _recorded(label: str) -> Iterator[None]:
    cuda = toolchain.cupy().cuda
    cuda.runtime.deviceSynchronize()
    cuda.runtime.profilerStart()
    cuda.nvtx.RangePush(label)
    try:
        yield
    finally:
        cuda.runtime.deviceSynchronize()
        cuda.nvtx.RangePop()
        cuda.runtime.profilerStop()


def step(case: Any, recorded: Recorder) -> None:
    """Take a time step, and profile the first call of each variant: a launch takes seconds."""
    seen: set[str] = set()
    recording = contextlib.ExitStack()

    def begin(call: calls.Call) -> None:
        if call.label not in seen:
            seen.add(call.label)
            recording.enter_context(recorded(call.label))

    def end(
        program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any
    ) -> Iterator[None]:
        with recording:
            yield

    with calls.hooked(hooks.program_call_context, end):
        calls.visit(case, begin)


def alone(stencils: Iterable[Any], recorded: Recorder) -> None:
    for stencil in stencils:
        stencil.restore()
        with recorded(stencil.call.label):
            stencil.run()


def run(job: Job, recorded: Recorder) -> None:
    if backends.device_kinds([job.backend]) != ["gpu"]:
        raise bise.BiseError(f"ncu profiles GPU kernels, and {job.backend} runs on the CPU")

    site = setup.prepare(job.request, [job.backend], job.patterns, only_carrier=bool(job.patterns))
    choice = site.choices[0]
    if job.patterns:
        chosen = stencils.alone(site, choice, job.patterns, job.bounds)
        with sampling.exclusively(job.lock):
            alone(chosen, recorded)
    else:
        case = site.case(choice)
        case.step()  # The second step calls variants that the first did not.
        with sampling.exclusively(job.lock):
            step(case, recorded)


if __name__ == "__main__":
    relaunch.enter_production()
    try:
        run(pickle.loads(Path(sys.argv[1]).read_bytes()), _recorded)
    except bise.BiseError as error:
        sys.exit(f"bise: error: {error}")
