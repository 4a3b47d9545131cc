"""Learns from one call of a function where its programs run, and the bytes that they must move."""

from collections.abc import Callable, Iterator
from typing import Any

from gt4py.next.ffront.decorator import FieldOperator
from gt4py.next.instrumentation import hooks
from gt4py.next.otf.options import CompilationOptions

from bise.bench import measure
from bise.bench.calls import hooked, is_put_off


class Survey:
    def __init__(self) -> None:
        self.floors: dict[str, list[int | None]] = {}
        self.device: str | None = None
        """`gpu` if any program ran there."""
        self.notes: list[str] = []
        self._counter = measure.Floors(self.notes.append)
        self._in_program = False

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
        on_host = program_pool.backend.allocator.__gt_device_type__.name == "CPU"
        self.device = (self.device or "cpu") if on_host else "gpu"
        if not self._in_program and not is_put_off(program_pool.backend):
            operator = _operator(program_pool.definition_stage)
            self._inspect(program_pool.root[0], operator, args, kwargs, offset_provider)
        yield

    def _inspect(self, name: str, program: Any, args: Any, kwargs: Any, tables: Any) -> None:
        moved = self._counter.count(name, program, args, kwargs, tables).bytes_moved
        self.floors.setdefault(name, []).append(None if name in self._counter.uncounted else moved)


def _operator(definition: Any) -> Any:
    """GT4Py's hooks do not give a field operator that is called directly, only its definition."""
    return FieldOperator(
        definition_stage=definition, backend=None, compilation_options=CompilationOptions()
    )
