"""The compiler and the runtime. This module is not public."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, final

from bise._core import diagnose as diagnose
from bise._core import perf as perf
from bise._core import trace as trace
from bise.fields import Description

type _Cuda = tuple[str, int]
"""NVRTC's path, and a compute capability such as 90."""

VERSION: str

class BiseError(RuntimeError): ...

def read_program(program: Any, types: Sequence[Any], scan_axis: Any) -> bytes:
    """A GTIR program with its arguments' types, as a source for `Executable`."""

def check_source(source: bytes) -> None:
    """Refuses bytes from a file that are not a source of this format."""

def compile_ahead(
    source: bytes,
    offset_provider: dict[str, Any],
    describe: Callable[[Any], Description],
    cuda: _Cuda | None = None,
) -> None:
    """Fills the cache with the kernels that a call will probably need."""

@final
class Executable:
    def __init__(
        self,
        source: bytes,
        engine: str,
        describe: Callable[[Any], Description],
        nvrtc: str | None = None,
        schedule: str | None = None,
        tuned: dict[str, str] = ...,
    ) -> None:
        """`engine` is `cpu`, `gpu`, `interpreter` or `emulated_gpu`. `tuned` is by variant."""
    @property
    def name(self) -> str: ...
    @property
    def offsets(self) -> list[str]: ...
    @property
    def parameters(self) -> list[str]: ...
    def run(
        self,
        given: Sequence[Any],
        offset_provider: Mapping[str, Any],
        device: int = 0,
        stream: int = 0,
    ) -> None: ...
    def prepare(
        self, given: Sequence[Any], offset_provider: Mapping[str, Any], device: int = 0
    ) -> None:
        """Checks the arguments and compiles for them, as `run` does first."""
    def inspect(self, given: Sequence[Any], offset_provider: Mapping[str, Any]) -> Inspection: ...

@final
class RawProgram:
    def __init__(self, ir: str, *, allocated_for: str | None = None) -> None:
        """With `cpu` or `gpu`, the fields get the strides of that backend's allocator."""
    @property
    def name(self) -> str: ...
    def inspect(self) -> Inspection: ...
    def fields(self) -> list[RawField]: ...
    def compile(
        self, engine: str, *, schedule: str | None = None, nvrtc: str | None = None, device: int = 0
    ) -> RawRoutine:
        """`engine` is as for `Executable`. It releases the interpreter's lock."""

@final
class RawField:
    name: str
    dtype: str
    shape: list[int]
    """The axes, and last the neighbours, of which a dense field has one."""
    strides: list[int]
    """In bytes."""
    nbytes: int
    is_used: bool
    is_written: bool

@final
class RawRoutine:
    def run(
        self, buffers: Sequence[tuple[int, int]], scalars: Sequence[Any], stream: int = 0
    ) -> None:
        """A buffer is the address and the bytes of live memory, where the engine runs."""

@final
class Steps:
    """A whole step's plans."""

    def __len__(self) -> int: ...

@final
class Recording:
    """One call of a whole step. Each `stream` is the caller's current one."""

    def __init__(self, steps: Steps, describe: Callable[[Any], Description]) -> None: ...
    def call(
        self,
        executable: Executable,
        given: tuple[Any, ...],
        offset_provider: Mapping[str, Any],
        device: int = 0,
        stream: int = 0,
    ) -> None: ...
    def give_way(
        self,
        executable: Executable,
        given: Sequence[Any],
        offset_provider: Mapping[str, Any],
        device: int = 0,
        stream: int = 0,
    ) -> None:
        """Launches what must come before a call that is not recorded here."""
    def assign(self, target: Any, source: Any, is_maximum: bool, stream: int) -> bool:
        """Records `target[...] = source` after earlier calls, if a program can do just that.

        A maximum keeps the largest of the target and the source, along the dimensions it lacks.
        """
    def send(self, given: Sequence[Any], stream: int, received: Sequence[Any] = ...) -> bool:
        """Records and launches `buffer[...] = field[rows]`, if a program can do just that.

        `given` is the rows, and then each buffer and its field. No buffer shares any memory. The
        work that reads `received` is launched too.
        """
    def receive(self, given: Sequence[Any], stream: int) -> bool:
        """Records that each field gets the points of its buffer, if a program can do just that.

        `given` is each buffer and its field.
        """
    def declare_dead(self, scratch: Sequence[Any]) -> None:
        """Nothing needs what these fields hold now."""
    def look(self, field: Any, escapes: bool, stream: int) -> None:
        """Launches the field's work. If its array `escapes`, later calls on it launch at once."""
    def end(self, scratch: Sequence[Any] | None, stream: int) -> None:
        """Launches all work. After an exception, `scratch` is None."""
    def look_at_all(self, stream: int) -> None:
        """Launches all work so far. The recording goes on."""
    def launch_rest(self) -> None:
        """Launches what `end` has not, if an exception kept it from running."""

@final
class Shortcut:
    def __init__(
        self,
        names: list[str],
        statics: list[int],
        choose: Callable[[Any, Sequence[Any], Mapping[str, Any]], Any],
        standard: Callable[..., None],
    ) -> None:
        """`choose` gives what takes a call's arguments and provider, or None for `standard`."""

@final
class Dispatch:
    """Stands for the method `standard` of programs, and takes calls to their shortcuts."""

    def __init__(
        self,
        standard: Callable[..., None],
        obstacles: list[tuple[Any, str]],
        pool: str,
        shortcuts: dict[int, Shortcut | None],
        learn: Callable[[Any, int], Shortcut | None],
    ) -> None:
        """It takes none while one of the attributes in `obstacles` is true.

        `shortcuts` go by the address of a program's attribute `pool`, and `learn` gives the others.
        """
    def __get__(self, program: Any, owner: Any = None, /) -> Callable[..., None]: ...

@final
class Inspection:
    ir: str
    located_ir: str
    """With the nodes' source lines."""
    written: list[int]
    """The numbers of the fields that it writes, among the arguments' fields."""
    variant: str
    bytes_read: int
    bytes_written: int
    operations: float

@final
class KernelReport:
    name: str
    source: str
    threads: int
    tile_bytes: int
    tiles_spilled: bool
    registers: int | None
    spilled_bytes: int | None

@final
class PlanReport:
    outline: str
    kernels: list[KernelReport]
    scratch_bytes: int

def report_plan(
    ir: str,
    *,
    gpu: bool,
    schedule: str | None = None,
    cuda: _Cuda | None = None,
    machine: str | None = None,
) -> PlanReport:
    """With `cuda` the kernels are compiled, which gives their registers and spills.

    `machine` names a stored one, in place of an H100, an x86 server or the GPU of `cuda`.
    """

@final
class Explained:
    text: str
    svg: str
    stages: list[tuple[str, str]]
    def figures(self) -> str:
        """As JSON: its bytes, floor, bound and lines."""

@final
class Overview:
    def __init__(self, name: str, calls: Sequence[tuple[str, Explained, int]]) -> None:
        """Each call has its program's label, and how often it is made."""
    def text(self) -> str: ...
    def figures(self) -> str: ...
    def recorded(self) -> str:
        """As JSON: for each label, what a record's result says of a mean call."""

def explain_stages() -> list[str]: ...
def check_target(name: str) -> int | None:
    """A GPU's compute capability, or None for `cpu`."""

def explain(
    executable: Executable,
    given: Sequence[Any],
    offset_provider: Mapping[str, Any],
    *,
    target: str | None,
    device: int | None,
    nvrtc: str | None,
    lines: dict[str, str],
) -> Explained:
    """`lines` holds the source's text by `file.py:12`."""

def explain_raw(
    program: RawProgram,
    *,
    target: str | None,
    device: int | None,
    nvrtc: str | None,
    changes: str | None,
    lines: dict[str, str],
) -> Explained: ...

@final
class ExplainedStep:
    def text(self) -> str: ...
    def json(self) -> str:
        """The sequences' figures."""
    def programs(self) -> list[tuple[str, list[str]]]:
        """For each program that the whole step runs: where it first does, and its calls' names."""
    def explain(self, number: int, lines: dict[str, str]) -> Explained: ...

def step_device(steps: Steps) -> int | None:
    """The GPU that they ran on."""

def explain_step(
    steps: Steps,
    name: str,
    *,
    target: str | None,
    device: int | None,
    nvrtc: str | None,
    changes: str | None,
) -> ExplainedStep:
    """`changes` is a schedule in place of the calls' own."""

def normal_schedule(text: str) -> str:
    """Checks a schedule, and writes what differs from the default."""

def schedule_alternatives(gpu: bool) -> list[list[str]]:
    """Groups of changes that exclude each other."""

def counters() -> tuple[int, int, int, int, int]:
    """Launches, nanoseconds of compiling, kernels compiled and from the cache, scratch bytes."""

def count_compilation(nanoseconds: int, compiled: int) -> None: ...
def host_copy_bandwidth() -> float:
    """Bytes read plus bytes written per second."""

def thread_count() -> int: ...
def describe_toolchain(cuda: _Cuda | None = None) -> str: ...
def compute_capability(ordinal: int) -> int: ...
def cache_directory() -> Path: ...
def cache_limit() -> int:
    """The most bytes for each cache but that of static fields."""

def is_first_rank() -> bool:
    """By the launcher's variables. A process that no launcher has started is."""

def build_id() -> str | None:
    """A hash of the extension's file, if that can be read."""

def with_constants(source: bytes, constants: Sequence[tuple[str, Any]]) -> bytes:
    """The variant of a program in which these parameters are these GTIR expressions."""

@final
class Cache:
    """One of the caches on disk. A failure to read is a miss, and one to write is no error."""

    def __new__(cls, name: str) -> Cache: ...
    @staticmethod
    def all() -> list[Cache]: ...
    @property
    def name(self) -> str: ...
    @property
    def folder(self) -> Path: ...
    @property
    def is_on(self) -> bool: ...
    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, content: bytes) -> None: ...
    def claim(self, key: str, work: str) -> Claim:
        """Waits while another process is making this entry. Look again before making it.

        `work` is as in "lowering a program", and is shown if it takes long.
        """

    def get_or_make(self, key: str | None, work: str, make: Callable[[], bytes]) -> bytes:
        """Of the processes that lack it at one time, one makes it. Without a key none is kept."""

    def usage(self) -> tuple[int, int]:
        """The entries and their bytes."""

    def clear(self) -> None: ...

@final
class Claim:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
