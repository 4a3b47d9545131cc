"""ICON4Py's GHEX exchange, ordered with the kernels around it.

A start packs the rows that others need, and a finish unpacks the halo, both on the stream of Bise's
kernels. GHEX moves only the buffers in between, and the host waits for it. So the order of the work
does not depend on how GHEX and MPI treat streams, or on whether they take device memory.
"""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gt4py.next import common

from bise import toolchain, variables
from bise._core import BiseError
from bise.parallel import streams, transport
from bise.parallel.buffers import Buffer, Rows
from bise.patches.icon4py.imports import icon4py_extra
from bise.step import recording

with icon4py_extra():
    from icon4py.model.common import dimension
    from icon4py.model.common.decomposition import definitions, mpi_decomposition
    from icon4py.model.common.utils.data_allocation import as_numpy

_DELAY = "BISE_EXCHANGE_DELAY_US"


class Exchange(mpi_decomposition.GHexMultiNodeExchange):  # type: ignore[misc]
    """ICON4Py's default stream stands for CuPy's current one. Any other is ordered with that."""

    #: While a `Device` is set here, `spans` gets its marks around each start and each finish.
    clock: Any = None

    def __init__(self, properties: Any, layout: Any) -> None:
        delay = variables.whole_number(_DELAY, "whole microseconds below ten million", digits=7)
        self.delay = (delay or 0) / 1e6
        """The seconds that messages take at least."""
        self.spans: list[tuple[Any, Any]] = []
        self._rows: dict[Any, Rows] = {}
        self._buffers: dict[Any, Buffer] = {}
        self._pending: _Pending | None = None
        self._unpacked: Any = None
        packed = definitions.DecompositionInfo()
        for dim in dimension.horizontal_dims():
            numbers, is_owned = as_numpy(layout.global_index(dim)), as_numpy(layout.owner_mask(dim))
            rows = self._rows[dim] = Rows(properties.comm, numbers, is_owned)
            is_sent = np.arange(len(rows.numbers)) < rows.sent_count
            packed.set_dimension(dim, rows.numbers, is_sent, None)
        super().__init__(properties, packed)

    def start(self, dim: Any, *fields: Any, stream: Any = definitions.DEFAULT_STREAM) -> Any:
        if self._pending:
            raise BiseError("a halo exchange was started before the last one was finished")
        buffers = [self._buffer(dim, number, field) for number, field in enumerate(fields)]
        is_on_gpu = any(buffer.is_on_gpu for buffer in buffers)
        if is_on_gpu and (other := streams.address(stream)):
            streams.follow(other)
        _pack(fields, buffers)
        # Messages must not arrive in a buffer that is still being unpacked, on whichever stream.
        events = [event for event in (self._unpacked, is_on_gpu and streams.mark()) if event]
        pending = self._pending = _Pending(self, dim, fields, buffers, is_on_gpu, events)
        if not is_on_gpu:  # For a GPU, the host would wait here with more work left to launch.
            self.timed(pending.post)
        return pending

    def timed(self, call: Any, *args: Any, **keywords: Any) -> Any:
        if self.clock is None:
            return call(*args, **keywords)
        begin, result = self.clock.mark(), call(*args, **keywords)
        self.spans.append((begin, self.clock.mark()))
        return result

    def _mark_unpacked(self) -> None:
        self._unpacked = streams.mark()

    def _post(self, dim: Any, buffers: Sequence[Buffer]) -> Any:
        """The buffers are packed, so GHEX gets a stream on which it has nothing to wait for."""
        is_direct = any(buffer.is_on_gpu for buffer in buffers) and not self._is_staged
        stream = self._idle_stream if is_direct else definitions.DEFAULT_STREAM
        return super().start(dim, *(buffer.travelling for buffer in buffers), stream=stream)

    @functools.cached_property
    def _idle_stream(self) -> Any:
        return toolchain.cupy().cuda.Stream(non_blocking=True)

    @functools.cached_property
    def _is_staged(self) -> bool:
        return transport.obstacle() is not None

    def _buffer(self, dim: Any, number: int, field: Any) -> Buffer:
        array = _array(field)
        if dim not in self._rows:
            raise BiseError(f"halos lie along cells, edges or vertices, not along {dim}")
        if len(array) < self._rows[dim].size:
            raise BiseError(
                f"a field of {len(array)} rows cannot take part in an exchange along {dim.value}, "
                f"of which this rank has {self._rows[dim].size}"
            )
        domain = None if array is field else field.domain
        key = (dim, number, type(array), array.dtype, domain or array.shape)
        if (buffer := self._buffers.get(key)) is None:
            if domain and domain.dims[0] != dim:
                raise BiseError(f"a field along {domain.dims[0].value} has no {dim.value} halo")
            levels = list(domain)[1:] if domain else _unnamed(array.shape[1:])
            is_staged = not isinstance(array, np.ndarray) and self._is_staged
            buffer = Buffer(self._rows[dim], dim, array, levels, is_staged=is_staged)
            self._buffers[key] = buffer
        return buffer


@dataclasses.dataclass
class _Pending:
    exchange: Exchange
    dim: Any
    fields: Sequence[Any]
    buffers: Sequence[Buffer]
    is_on_gpu: bool
    events: list[Any]
    """After these, the buffers are GHEX's."""
    messages: Any = None
    due: float = math.inf
    arrive: Callable[[], None] = lambda: None

    def post(self) -> None:
        if self.messages is None:
            for event in self.events:
                event.synchronize()
            self.arrive = transport.depart(self.dim.value, self.buffers)
            self.due = time.perf_counter() + self.exchange.delay
            self.messages = self.exchange._post(self.dim, self.buffers)

    def finish(self, stream: Any = definitions.DEFAULT_STREAM) -> None:
        if self.exchange._pending is self:
            # In a whole step this launches the work that runs while the messages travel.
            arrays = [_borrow(field) for field in self.fields]
            self.exchange.timed(self._receive, arrays)
        if stream is definitions.BLOCK:
            self._launch_unpacking()
            if self.is_on_gpu:
                self.exchange._unpacked.synchronize()
        elif self.is_on_gpu and (other := streams.address(stream)):
            self._launch_unpacking()
            streams.precede(other)

    def _launch_unpacking(self) -> None:
        """A whole step has only recorded it."""
        for field in self.fields:
            _borrow(field)
        if self.is_on_gpu and recording.current():
            self.exchange._mark_unpacked()

    def is_ready(self) -> bool:
        """If it is, the exchange has been finished."""
        if self.exchange._pending is self:
            if not all(event.done for event in self.events):
                return False
            self.post()
            if time.perf_counter() < self.due or not self.messages.is_ready():
                return False
        self.finish(definitions.BLOCK)
        return True

    def _receive(self, arrays: Sequence[Any]) -> None:
        self.post()
        self.messages.finish(definitions.BLOCK)
        while time.perf_counter() < self.due:  # A sleep would overshoot.
            os.sched_yield()
        self.arrive()
        self.exchange._pending = None
        received = [buffer.received for buffer in self.buffers]
        if (step := recording.current()) and step.receive(_pairs(received, self.fields)):
            if self.is_on_gpu:
                step.afterwards[id(self.exchange)] = self.exchange._mark_unpacked
            return
        for buffer, array in zip(self.buffers, arrays, strict=True):
            buffer.unpack(array)
        if self.is_on_gpu:
            self.exchange._mark_unpacked()


class Reductions(mpi_decomposition.GlobalReductions):  # type: ignore[misc]
    """Each rank's result goes through the host. ICON4Py's own hands MPI a device pointer."""

    def _reduce(self, buffer: Any, local_reduction: Any, global_reduction: Any) -> Any:
        own = np.array([local_reduction(buffer).item()], buffer.dtype)
        result = np.empty_like(own)
        self.process_props.comm.Allreduce(own, result, global_reduction)
        return result.item()


def _pack(fields: Sequence[Any], buffers: Sequence[Buffer]) -> None:
    """A whole step also launches what it has left of these buffers' last unpacking."""
    received = [buffer.received for buffer in buffers if buffer.received is not None]
    if (step := recording.current()) and buffers:
        sent = [buffer.sent for buffer in buffers]
        if step.send([buffers[0].table, *_pairs(sent, fields)], received):
            return
    for part in received:
        _borrow(part)
    for buffer, field in zip(buffers, fields, strict=True):
        _borrow(buffer.sent)
        buffer.pack(_borrow(field))


def _pairs(parts: Sequence[Any], fields: Sequence[Any]) -> list[Any]:
    return [each for pair in zip(parts, fields, strict=True) for each in pair]


def _array(field: Any) -> Any:
    """To be described. A whole step may have work left on it."""
    return getattr(field, "__dict__", {}).get("_ndarray", field)


def _borrow(field: Any) -> Any:
    """To be used at once. `ndarray` would make a whole step launch each later call on it alone."""
    if (array := _array(field)) is not field:
        for step in list(recording.active.values()):
            step.look(field, False)
    return array


def _unnamed(shape: Sequence[int]) -> list[Any]:
    dims = (common.Dimension(f"Axis{number}") for number in range(len(shape)))
    return [
        common.NamedRange(dim, common.UnitRange(0, n)) for dim, n in zip(dims, shape, strict=True)
    ]
