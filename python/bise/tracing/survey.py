"""Learns from one call of a function where its programs run, and the bytes that they must move."""

import dataclasses
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gt4py.next.ffront.decorator import FieldOperator
from gt4py.next.instrumentation import hooks
from gt4py.next.otf.options import CompilationOptions

from bise.bench.calls import hooked, is_put_off
from bise.inspection import inspect_call


@dataclasses.dataclass
class Survey:
    floors: dict[str, list[int | None]] = dataclasses.field(default_factory=dict)
    on_gpu: set[bool] = dataclasses.field(default_factory=set)
    notes: dict[str, str] = dataclasses.field(default_factory=dict)
    _known: dict[Any, int | None] = dataclasses.field(default_factory=dict)
    _in_program: bool = False

    def take(self, function: Callable[[], object]) -> None:
        with (
            hooked(hooks.program_call_context, self._around_program),
            hooked(hooks.compiled_program_call_context, self._around_compiled),
        ):
            function()

    def _around_program(
        self, program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any
    ) -> Iterator[None]:
        # A whole step moves other bytes than its calls, and would take an inspection for a look.
        if not is_put_off(program.backend):
            self._inspect(program.__name__, program, args, kwargs, offset_provider)
        self._in_program = True
        yield
        self._in_program = False

    def _around_compiled(
        self, program_pool: Any, key: Any, args: Any, kwargs: Any, offset_provider: Any
    ) -> Iterator[None]:
        self.on_gpu.add(program_pool.backend.allocator.__gt_device_type__.name != "CPU")
        if not self._in_program and not is_put_off(program_pool.backend):
            operator = _operator(program_pool.definition_stage)
            self._inspect(program_pool.root[0], operator, args, kwargs, offset_provider)
        yield

    def _inspect(self, name: str, program: Any, args: Any, kwargs: Any, tables: Any) -> None:
        # Lowering a program takes far longer than running it, and a step repeats most calls.
        key = (
            program.definition_stage.definition,
            tuple(map(_outline, (*args, *kwargs.items()))),
            tuple(map(id, tables.values())),
        )
        if key not in self._known:
            try:
                found = inspect_call(program, args, kwargs, tables)
                self._known[key] = found.bytes_read + found.bytes_written
            except Exception as error:  # Another backend may run what Bise cannot read.
                self.notes[name], self._known[key] = f"{name} has no floor: {error}", None
        self.floors.setdefault(name, []).append(self._known[key])


def _operator(definition: Any) -> Any:
    """GT4Py's hooks do not give a field operator that is called directly, only its definition."""
    return FieldOperator(
        definition_stage=definition, backend=None, compilation_options=CompilationOptions()
    )


def _outline(value: Any) -> Any:
    """What the bytes that must move depend on."""
    if isinstance(value, tuple):
        return tuple(map(_outline, value))
    if hasattr(value, "ndarray"):
        return value.domain, value.dtype
    return value if isinstance(value, numbers.Number | str | np.generic) else object()
