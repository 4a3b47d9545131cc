"""Takes back what a callable does to its fields, so that each call of it does the same work.

Fields that it can reach are copied before it first runs. Any other is copied just before a program
first writes it. `reach` says which other state is taken back.
"""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bise import errors, fields, reach, toolchain, watching
from bise._core import BiseError
from bise.checking import snapshot, verdicts

# Beside copies on a GPU, the callable needs room for its own temporaries.
_HEADROOM = 2


@dataclasses.dataclass(frozen=True)
class _Memory:
    """Where a field lies. Making one launches no whole step's pending work."""

    array: Any = dataclasses.field(compare=False)
    device: int | None
    span: range
    layout: tuple[Any, ...]

    @classmethod
    def of(cls, field: Any) -> "_Memory | None":
        """None for a field that nothing can write."""
        try:
            told = fields.describe(field)
        except (TypeError, ValueError):
            return None
        array = vars(field)["_ndarray"]
        layout = told.address, told.dtype, array.shape, array.strides
        span = range(*snapshot.span(told.address, array))
        return cls(array, told.device, span, layout) if told.writable and array.size else None

    def meets(self, other: "_Memory") -> bool:
        first, last = max(self.span.start, other.span.start), min(self.span.stop, other.span.stop)
        return self.device == other.device and first < last

    def on_host(self) -> Any:
        return self.array.copy("K") if self.device is None else self.array.get()


class Rewind:
    """`before` resets any other state, ahead of each call of `work`."""

    def __init__(self, work: Callable[[], object], before: Callable[[], object]) -> None:
        self.work, self.watcher, self._before = work, watching.Watcher(), before
        self._reach = reach.of({"": work})
        self._reached = set(filter(None, map(_Memory.of, self._reach.fields.values())))
        self._copies = {memory: memory.on_host() for memory in self._reached}
        self._written: set[_Memory] = set()

    def run_first(
        self, visitor: Callable[[watching.Call], object] | None = None
    ) -> watching.Census:
        """Calls the work, and learns what it writes. `visitor` sees each different call once."""
        census = watching.Census()

        def note(call: watching.Call) -> None:
            for memory in filter(None, map(_Memory.of, call.outputs().values())):
                self._written.add(memory)
                if memory not in self._copies:
                    self._copies[memory] = memory.on_host()
            if census.add(call) and visitor:
                visitor(call)

        self._before()
        with self.watcher.showing(note):
            self.work()
        return census

    def settle(self, free_bytes: int) -> None:
        """After `run_first`, makes `restore` quick. `free_bytes` are the fields' device's."""
        self._copies = {
            memory: copy
            for memory, copy in self._copies.items()
            if any(map(memory.meets, self._written))
            or not verdicts.are_identical(memory.on_host(), copy)
        }
        if _HEADROOM * sum(copy.nbytes for copy in self._copies.values()) < free_bytes:
            self._copies = {memory: _beside(memory, copy) for memory, copy in self._copies.items()}

    def restore(self) -> None:
        for rebind in self._reach.rebinders:
            rebind()
        # Where fields overlap, the oldest copy has the values that they began with.
        for memory, copy in reversed(self._copies.items()):
            memory.array[...] = _beside(memory, copy)

    def prepare(self) -> None:
        """For another call of the work."""
        self.restore()
        self._before()

    def run_again(self) -> "Outcome":
        """Calls the work, after `settle` and `prepare`."""
        census, written = watching.Census(), {}

        def note(call: watching.Call) -> None:
            census.add(call)
            for parameter, field in call.outputs().items():
                # What the first run did not write as well is a temporary.
                if (memory := _Memory.of(field)) and memory in self._written:
                    written[memory] = f"{call.name}.{parameter}", field

        with self.watcher.showing(note):
            returned = self.work()
        found = reach.of({"": self.work, "result": returned}).fields
        named = {name: memory for name, field in found.items() if (memory := _Memory.of(field))}
        changed = [
            name
            for name, each in named.items()
            if each in self._copies or each not in self._reached
        ]
        for memory, (name, field) in written.items():
            if not any(map(memory.meets, named.values())):
                while name in found:
                    name += "'"
                found[name] = field
                changed.append(name)
        return Outcome(census, found, changed)


@dataclasses.dataclass(frozen=True)
class Outcome:
    census: watching.Census
    fields: dict[str, Any]
    """All that could be found, by name."""
    changed: list[str]
    """The names of those that the work wrote or made."""


def _beside(memory: _Memory, copy: Any) -> Any:
    return np.asarray(copy) if memory.device is None else toolchain.cupy().asarray(copy)


@contextlib.contextmanager
def rewinding(
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    before: Callable[[], object] = lambda: None,
) -> Iterator[Rewind]:
    """However the block ends, the fields are afterwards as they were."""
    if not callable(function):
        raise BiseError(f"expected a program or a function, not {type(function).__name__}")
    # Some callables have no signature, and a wrapper may supply what its function lacks.
    with (
        errors.reworded(f"cannot call {name_of(function)}", TypeError),
        contextlib.suppress(ValueError),
    ):
        inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    rewind = Rewind(functools.partial(function, *args, **kwargs), before)
    try:
        yield rewind
    finally:
        rewind.restore()


def innermost(function: Any) -> Any:
    """What a partial, a method, a whole step or a program stands for."""
    if isinstance(function, functools.partial):
        return innermost(function.func)
    if stage := getattr(function, "definition_stage", None):
        return stage.definition
    inner = getattr(function, "__func__", None) or getattr(function, "__wrapped__", None)
    return function if inner is None else innermost(inner)


def name_of(function: Any) -> str:
    """Such as `Model.step`."""
    inner = innermost(function)
    return str(getattr(inner, "__qualname__", type(inner).__name__)).rpartition("<locals>.")[2]


def file_of(function: Any) -> str | None:
    code = getattr(innermost(function), "__code__", None)
    return None if code is None else str(code.co_filename)


def require_calls(census: watching.Census, name: str) -> None:
    if not census:
        raise BiseError(f"{name} called no compiled program; give its programs a backend")
