"""One program of a granule, alone on a backend, with a copy of its real arguments."""

import time
from collections.abc import Sequence
from typing import Any

import gt4py.next as gtx
import numpy as np
from gt4py.next import common

from bise import fields
from bise.bench import bounds as bound_kinds
from bise.bench import calls
from bise.bench.backends import Choice
from bise.bench.setup import Site
from bise.checking import compare, snapshot
from bise.patches.icon4py import compiling
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common import model_backends


class Stencil:
    """Make it while the call's fields hold its inputs. It is then compiled, and has run once.

    With `borrow` it saves memory by using the granule's own fields where the backend would lay
    them out alike and the program only reads them, so it is valid only until the granule goes on.
    """

    def __init__(
        self, call: calls.Call, choice: Choice, bounds: str = "static-domain", borrow: bool = False
    ) -> None:
        self.call, self.choice, self.bounds = call, choice, bound_kinds.named(bounds)
        written = {_identity(field) for field in _outputs(call, call.arguments).values()}
        placed: dict[Any, Any] = {}
        self._pristine: list[tuple[Any, Any]] = []

        def place(value: Any) -> Any:
            if not isinstance(value, gtx.Field):
                return value
            key = _identity(value)
            if key not in placed:  # Two arguments that are one field stay so.
                placed[key] = _copy(value, choice, borrow and key not in written)
                if key in written:
                    array = placed[key].ndarray
                    alike = borrow and _is_alike(array, value.ndarray)
                    self._pristine.append((array, value.ndarray if alike else array.copy("K")))
            return placed[key]

        values = snapshot.mapped(place, list(call.arguments.values()))
        self._arguments = dict(zip(call.arguments, values, strict=True))
        self._tables = {
            name: _copy(table, choice, borrow=True) if common.is_neighbor_table(table) else table
            for name, table in call.offset_provider.items()
        }

        static = [] if self.bounds == bound_kinds.RUN_TIME else list(call.statics.names())
        if self.bounds == bound_kinds.VERTICAL:
            static = [name for name in static if name not in call.statics.horizontal]
        began = time.monotonic()
        self._program = compiling.for_backend(call.program, choice.backend, static)
        values_of = {name: [call.arguments[name]] for name in static}
        self._program.compile(offset_provider=self._tables, **values_of)
        most_memory = choice.device.watch_memory()
        self.run()
        choice.device.synchronize()
        self.compile_seconds = time.monotonic() - began
        self.peak_bytes = most_memory() + sum(int(each.ndarray.nbytes) for each in placed.values())

    def run(self) -> None:
        self._program(**self._arguments, offset_provider=self._tables)

    def restore(self) -> None:
        """Undo `run`."""
        for array, pristine in self._pristine:
            array[...] = pristine

    def outputs(self) -> dict[str, Any]:
        """The fields that the program may write, under names such as `out[1]`."""
        return _outputs(self.call, self._arguments)


def alone(
    site: Site, choice: Choice, patterns: Sequence[str], bounds: str = "static-domain"
) -> list[Stencil]:
    """Each selected variant that a time step calls. `choice` compiles nothing else."""
    carrier = site.case(site.carrier(), on_demand=True)
    wanted = {call.label for call in calls.select(calls.of_step(carrier), patterns)}
    made = []

    def make(call: calls.Call) -> None:
        if call.label in wanted:
            wanted.remove(call.label)
            made.append(Stencil(call, choice, bounds))

    calls.visit(carrier, make)
    return made


def _outputs(call: calls.Call, arguments: dict[str, Any]) -> dict[str, Any]:
    return compare.named_fields(call.outputs(), [arguments[name] for name in call.outputs()])


def _identity(field: Any) -> tuple[Any, ...]:
    return fields.describe(field).address, field.ndarray.strides, field.domain


def _is_alike(a: Any, b: Any) -> bool:
    return type(a) is type(b) and a.strides == b.strides


def _copy(field: Any, choice: Choice, borrow: bool) -> Any:
    allocator = model_backends.get_allocator(choice.backend)
    source = field.ndarray
    target = gtx.empty(field.domain, source.dtype, allocator=allocator).ndarray
    if borrow and _is_alike(target, source):
        return field
    if isinstance(target, np.ndarray):
        target[...] = field.asnumpy()
    else:
        import cupy

        target[...] = cupy.asarray(source)
    if common.is_neighbor_table(field):
        return common._connectivity(
            target, field.codomain, domain=field.domain, skip_value=field.skip_value
        )
    return common._field(target, domain=field.domain)
