"""Sees the program calls that any code makes, on any compiled backend, as Bise reads them."""

import collections
import contextlib
import dataclasses
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gt4py.next as gtx
from gt4py.next.ffront.decorator import FieldOperator
from gt4py.next.instrumentation import hooks
from gt4py.next.otf.options import CompilationOptions

from bise import _core, backend, fields, inspection
from bise.checking import compare
from bise.step import recording

# A scalar that changes with each call, such as the time, would fill the memory.
_MOST_REMEMBERED = 10_000


@contextlib.contextmanager
def hooked(hook: Any, around: Callable[..., Iterator[None]]) -> Iterator[None]:
    """Register a generator as a context with one of GT4Py's hooks."""
    name = f"{__name__}.{id(around)}"
    with warnings.catch_warnings(action="ignore"):  # GT4Py compares the annotations with its own.
        hook.register(contextlib.contextmanager(around), name=name)
    try:
        yield
    finally:
        hook.remove(name)


def device_of(backend: Any) -> str:
    return "cpu" if backend.allocator.__gt_device_type__.name == "CPU" else "gpu"


@dataclasses.dataclass(frozen=True)
class Reading:
    """A call as Bise compiles it. For another backend's, `program` is on the interpreter."""

    program: backend.Program
    inspection: _core.Inspection

    @property
    def floor_bytes(self) -> int:
        return self.inspection.bytes_read + self.inspection.bytes_written


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    definition: Any
    """The Python function of the program or operator."""
    backend: Any
    args: Sequence[Any]
    offset_provider: Mapping[str, Any]
    reading: Reading | str
    """Or why Bise cannot read it."""
    is_put_off: bool
    """Whether a whole step records it, to run later."""

    @property
    def name(self) -> str:
        return str(self.definition.__name__)

    @property
    def device(self) -> str:
        return device_of(self.backend)

    @property
    def variant(self) -> tuple[Any, ...]:
        """The same for calls that run the same code on fields of the same sizes."""
        own = self.reading if isinstance(self.reading, str) else self.reading.inspection.variant
        return self.definition, self.backend.name, own

    def outputs(self) -> dict[str, Any]:
        """The fields that it may write, under names such as `out[1]`."""
        if isinstance(self.reading, str):
            return compare.named_fields([f"argument {n}" for n in range(len(self.args))], self.args)
        given = compare.named_fields(self.reading.program.executable.parameters, self.args)
        written = self.reading.inspection.written
        return {name: given[name] for number, name in enumerate(given) if number in written}


class Watcher:
    """Reading a call takes far longer than running it, so a watcher remembers what it has read."""

    def __init__(self) -> None:
        self._known: dict[Any, tuple[Any, Reading | str]] = {}
        self._outer: dict[int, tuple[Any, Any, Any]] = {}
        """By thread: a program, with its arguments as the user gave them."""

    @contextlib.contextmanager
    def showing(self, visitor: Callable[[Call], object]) -> Iterator[None]:
        """`visitor` gets each call just before it runs, and must not call programs itself."""

        def around_compiled(
            program_pool: Any, key: Any, args: Any, kwargs: Any, offset_provider: Any
        ) -> Iterator[None]:
            visitor(self._call(program_pool, key, args, kwargs, offset_provider))
            yield

        with (
            hooked(hooks.program_call_context, self._around_program),
            hooked(hooks.compiled_program_call_context, around_compiled),
        ):
            yield

    def census(
        self, work: Callable[[], object], visitor: Callable[[Call], object] = lambda call: None
    ) -> "Census":
        """Does the work. `visitor` gets the first call of each variant."""
        census = Census()
        with self.showing(lambda call: census.add(call) and visitor(call)):
            work()
        return census

    def _around_program(
        self, program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any
    ) -> Iterator[None]:
        self._outer[threading.get_ident()] = program, args, kwargs
        try:
            yield
        finally:
            self._outer.pop(threading.get_ident(), None)

    def _call(self, pool: Any, key: Any, args: Any, kwargs: Any, tables: Any) -> Call:
        compiled, thread = pool.compiled_programs[key], threading.get_ident()
        is_ours = isinstance(compiled, backend.Program)
        given = backend.in_order(list(pool.program_type.definition.pos_or_kw_args), args, kwargs)
        outline = id(compiled), _outline(given)
        if outline not in self._known:
            if len(self._known) == _MOST_REMEMBERED:
                self._known.clear()
            reading: Reading | str
            try:
                program = compiled if is_ours else self._stand_in(pool, args, kwargs, tables)
                reading = Reading(program, program.executable.inspect(given, tables))
            except Exception as error:  # The call itself goes on, and may well succeed.
                reading = str(error)
            self._known[outline] = compiled, reading  # So that its identity stays its own.
        is_put_off = is_ours and thread in recording.active
        reading = self._known[outline][1]
        return Call(pool.definition, pool.backend, given, tables, reading, is_put_off)

    def _stand_in(self, pool: Any, args: Any, kwargs: Any, tables: Any) -> backend.Program:
        # GT4Py's hooks do not give a field operator that is called directly, only its definition.
        outer = self._outer.get(threading.get_ident()) or (_operator(pool), args, kwargs)
        return backend.Program(inspection.lower_call(*outer, tables).source, "interpreter")


def _operator(pool: Any) -> Any:
    stage, options = pool.definition_stage, CompilationOptions()
    return FieldOperator(definition_stage=stage, backend=None, compilation_options=options)


def _outline(value: Any) -> Any:
    """All that a reading depends on. The addresses tell which fields share memory."""
    if isinstance(value, tuple):
        return tuple(map(_outline, value))
    if not isinstance(value, gtx.Field):
        return repr(value)
    try:
        told = fields.describe(value)
    except (TypeError, ValueError):
        return type(value)
    return told.address, told.dtype, *told.extents


class Census:
    """The different calls among some: the first of each, and how often it was made."""

    def __init__(self) -> None:
        self._firsts: dict[Any, Call] = {}
        self._counts: collections.Counter[Any] = collections.Counter()
        self.is_whole_step = False
        """Whether a whole step took any of them."""

    def add(self, call: Call) -> bool:
        """Says whether it is the first of its kind."""
        self._counts[call.variant] += 1
        self.is_whole_step |= call.is_put_off
        return self._firsts.setdefault(call.variant, call) is call

    def __len__(self) -> int:
        return len(self._firsts)

    def __iter__(self) -> Iterator[tuple[Call, int]]:
        return ((call, self._counts[variant]) for variant, call in self._firsts.items())

    def labels(self) -> dict[Any, str]:
        """By variant: the program's name, and from its second variant on a number."""
        seen: collections.Counter[str] = collections.Counter()
        labels = {}
        for variant, call in self._firsts.items():
            seen[call.name] += 1
            labels[variant] = call.name + (f" #{seen[call.name]}" if seen[call.name] > 1 else "")
        return labels

    @property
    def device(self) -> str:
        """`gpu` if any program ran there."""
        return "gpu" if any(call.device == "gpu" for call in self._firsts.values()) else "cpu"
