"""The GT4Py backends."""

import contextlib
import contextvars
import dataclasses
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gt4py.next import backend as gt4py_backend
from gt4py.next.ffront import past_process_args, past_to_itir
from gt4py.next.ffront.past_passes import linters
from gt4py.next.instrumentation import metrics
from gt4py.next.otf import toolchain as gt4py_toolchain
from gt4py.next.otf import workflow

from bise import _core, allocators, fields, releases, toolchain, tuning_file
from bise.patches.gt4py import (
    front_end,
    lowering,
    nesting,
    shortcut,
    sparse_outputs,
    tasks,
    workers,
)
from bise.step import recording

# It moved between GT4Py's releases.
Concrete = getattr(workflow, "ConcreteArtifact", None) or gt4py_toolchain.ConcreteArtifact

# Without GT4Py's caches: a key hashes every operator that the program calls, which takes longer
# than the step.
TRANSFORMS = dataclasses.replace(
    gt4py_backend.DEFAULT_TRANSFORMS,
    past_lint=linters.adapted_linter_factory(cached=False),
    field_view_prog_args_transform=past_process_args.transform_program_args_factory(cached=False),
    past_to_itir=nesting.Explaining(
        sparse_outputs.Lowering(past_to_itir.past_to_gtir_factory(cached=False))
    ),
)

diversion: contextvars.ContextVar[
    Callable[["Program", Sequence[Any], Mapping[str, Any]], None] | None
] = contextvars.ContextVar("diversion", default=None)
"""While it is set, it gets each call, which is not run."""


@dataclasses.dataclass(frozen=True)
class Compiler(workers.Executor):
    """Compiles each variant of a program."""

    engine: str
    schedule: str | None = None

    def __call__(self, definition: Any) -> "Artifact":
        before = _core.counters()
        source = read(definition)
        self.task(source, definition.args.offset_provider).compile()
        after = _core.counters()
        return Artifact(self, source, (os.getpid(), after[1] - before[1], after[2] - before[2]))

    def task(self, source: bytes, offset_provider: Mapping[str, Any]) -> tasks.Task:
        """It fills the cache for the calling thread's GPU, on any thread, and gives an artifact."""
        is_planned_ahead = self.engine in ("cpu", "gpu") and self.schedule is None
        targets = _targets(self.engine) if is_planned_ahead else []
        tables = dict(offset_provider)

        def compile_ahead() -> Artifact:
            for cuda, is_certain in targets:
                # A site's list may have GPUs that this NVRTC lacks. The call reports what fails.
                ignored = () if is_certain else (_core.BiseError,)
                with contextlib.suppress(*ignored):
                    _core.compile_ahead(source, tables, fields.describe, cuda)
            return Artifact(self, source, (os.getpid(), 0, 0))

        return tasks.Task(compile_ahead)


@dataclasses.dataclass
class Artifact:
    compiler: Compiler
    source: bytes
    work: tuple[int, int, int]
    """The process that made it, with the nanoseconds and the kernels that this took."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self.work[0] != os.getpid():
            _core.count_compilation(*self.work[1:])

    def load(self) -> "Program":
        return load(self.source, self.compiler.engine, self.compiler.schedule)


class Program:
    """A compiled program, as GT4Py calls it."""

    def __init__(self, source: bytes, engine: str, schedule: str | None = None) -> None:
        self.source, self.engine, self._schedule = source, engine, schedule
        self.reload()
        if not shortcut.checks_arguments:
            shortcut.install()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.engine, self._schedule)

    def reload(self) -> None:
        """Takes up the tuning file's schedules."""
        nvrtc = toolchain.nvrtc_path() if self.engine == "gpu" else None
        arguments = (self.source, self.engine, fields.describe, nvrtc, self._schedule)
        self.executable = _core.Executable(*arguments)
        is_tunable = self._schedule is None and self.engine in ("cpu", "gpu")
        if is_tunable and (tuned := tuning_file.schedules(self.executable.name, self.engine)):
            self.executable = _core.Executable(*arguments, tuned)

    def __call__(self, *args: Any, offset_provider: Mapping[str, Any], **keywords: Any) -> None:
        if keywords:
            args = in_order(self.executable.parameters, args, keywords)
        self.take_bise_call(args, offset_provider)

    def take_bise_call(self, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> None:
        """The name tells it from another backend's compiled program."""
        if (divert := diversion.get()) is not None:
            divert(self, args, offset_provider)
        elif recording.active and recording.record(
            self.executable, args, offset_provider, self.engine == "gpu"
        ):
            pass
        elif metrics.is_level_enabled(metrics.PERFORMANCE):
            seconds = self.timed(args, offset_provider)
            metrics.add_sample_to_current_source(metrics.COMPUTE_METRIC, seconds)
        else:
            self.run(args, offset_provider)

    def run(self, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> None:
        self.executable.run(args, offset_provider)

    def timed(self, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> float:
        """Runs the program, and returns the seconds that its kernels took."""
        self.executable.prepare(args, offset_provider)
        began = time.perf_counter()
        self.run(args, offset_provider)
        return time.perf_counter() - began


class GpuProgram(Program):
    """Runs on CuPy's current device and stream."""

    def run(self, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> None:
        cuda = toolchain.cupy().cuda
        device = cuda.runtime.getDevice()
        self.executable.run(args, offset_provider, device, cuda.get_current_stream(device).ptr)

    def timed(self, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> float:
        cuda = toolchain.cupy().cuda
        self.executable.prepare(args, offset_provider, cuda.runtime.getDevice())
        begin, end = cuda.Event(), cuda.Event()
        begin.record()
        self.run(args, offset_provider)
        end.record()
        end.synchronize()
        return float(cuda.get_elapsed_time(begin, end)) / 1e3


def load(source: bytes, engine: str, schedule: str | None = None) -> Program:
    return (GpuProgram if engine == "gpu" else Program)(source, engine, schedule)


def in_order(
    parameters: Sequence[str], args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Any, ...]:
    """A field operator's `out` is the last parameter, under another name."""
    names = [name for name in parameters if name in keywords]
    names += [name for name in keywords if name not in names]
    return (*args, *(keywords[name] for name in names))


def _targets(engine: str) -> list[tuple[tuple[str, int] | None, bool]]:
    """What to compile for before the first call, and whether the call is sure to need it."""
    if engine != "gpu":
        return [(None, True)]
    nvrtc = toolchain.nvrtc_path()
    # GT4Py hides the GPU from its workers, and tells them its architecture or the user's list.
    if told := os.environ.get("CUDAARCHS", "").strip():
        return [((nvrtc, capability), False) for capability in capabilities_in(told)]
    device = toolchain.cupy().cuda.runtime.getDevice()
    return [((nvrtc, _core.compute_capability(device)), True)]


def capabilities_in(architectures: str) -> list[int]:
    """Those in a list of CMake's, such as `80;90a-real`. Words such as `native` name none."""
    numbers = re.findall(r"(?<![0-9.])([1-9][0-9]?)\.?([0-9])(?![0-9.])", architectures)
    return list(dict.fromkeys(int(major + minor) for major, minor in numbers))


def read(definition: Any) -> bytes:
    """A program that GT4Py has lowered to GTIR, in the form that the runtime takes."""
    args = definition.args
    return _core.read_program(
        definition.data, [*args.args, *args.kwargs.values()], args.column_axis
    )


def lower(stage: Any, known: Any) -> bytes:
    """The same for one that it has not, with its `CompileTimeArgs`. The cache may have it."""
    return lowering.source_of(stage, known, lambda *both: read(TRANSFORMS(Concrete(*both))))


def _task_for(backend: Any, stage: Any, known: Any) -> tasks.Task | None:
    if type(backend) is not gt4py_backend.Backend or type(backend.executor) is not Compiler:
        return None
    if backend.transforms is not TRANSFORMS:
        return None
    return backend.executor.task(lower(stage, known), known.offset_provider)


def make(name: str, executor: Callable[[Any], Any], allocator: Any = allocators.cpu) -> Any:
    releases.gt4py_version()
    return gt4py_backend.Backend(
        name=name,
        executor=executor,
        allocator=allocator,
        transforms=TRANSFORMS,
    )


front_end.standard_transforms.append(TRANSFORMS)
front_end.install()
tasks.install(_task_for)

cpu = make("bise_cpu", Compiler("cpu"))
gpu = make("bise_gpu", Compiler("gpu"), allocators.gpu)
