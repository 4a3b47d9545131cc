"""Copies a call's arguments to the host, and makes fields of the copies again.

A copy keeps its field's strides, and fields that share memory share it in the copy too.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import gt4py.next as gtx
import numpy as np
import numpy.typing as npt
from gt4py.next import common

from bise import fields


@dataclasses.dataclass(frozen=True)
class Array:
    """A field or a neighbour table, as a view of one of a snapshot's buffers."""

    domain: Any
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    codomain: Any
    skip_value: int | None
    buffer: int = 0
    offset: int = 0

    def view(self, buffer: Any, library: ModuleType = np) -> Any:
        if library is np:
            return np.ndarray(self.shape, self.dtype, buffer, self.offset, self.strides)
        return library.ndarray(self.shape, self.dtype, buffer.data + self.offset, self.strides)

    def field(self, data: Any) -> Any:
        if self.codomain is None:
            return common._field(data, domain=self.domain)
        return common._connectivity(
            data, self.codomain, domain=self.domain, skip_value=self.skip_value
        )


@dataclasses.dataclass(frozen=True)
class Snapshot:
    values: tuple[Any, ...]
    """Nested tuples, with an `Array` in the place of each field."""
    buffers: list[npt.NDArray[np.uint8]]

    def restore(self, library: ModuleType, allocator: Any = None) -> tuple[Any, ...]:
        """New fields of NumPy or CuPy. `allocator` lays out those that share no memory."""
        arrays = dict.fromkeys(leaf for leaf in leaves(self.values) if type(leaf) is Array)
        made = {}
        for number, buffer in enumerate(self.buffers):
            views = [array for array in arrays if array.buffer == number]
            if allocator is not None and len(views) == 1 and _can_allocate(views[0]):
                array = views[0]
                copy = gtx.as_field(array.domain, array.view(buffer), allocator=allocator)
                made[array] = array.field(copy.ndarray)
            else:
                memory = library.array(buffer)
                made |= {array: array.field(array.view(memory, library)) for array in views}
        return mapped(lambda leaf: made[leaf] if type(leaf) is Array else leaf, self.values)


def leaves(value: Any) -> Iterator[Any]:
    return (leaf for _, leaf in named_leaves("", value))


def named_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from named_leaves(f"{name}[{position}]", item)
    else:
        yield name, value


def mapped(change: Callable[[Any], Any], values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(mapped(change, v) if isinstance(v, tuple) else change(v) for v in values)


def take(values: Sequence[Any]) -> Snapshot:
    found = {id(leaf): leaf for leaf in leaves(tuple(values)) if isinstance(leaf, gtx.Field)}
    arrays: dict[int, Array] = {}
    buffers: list[npt.NDArray[np.uint8]] = []
    for group in _sharing_memory([_Place.of(field) for field in found.values()]):
        buffer = np.zeros(max(place.end for place in group) - group[0].start, np.uint8)
        for place in group:
            array = dataclasses.replace(
                place.array, buffer=len(buffers), offset=place.first - group[0].start
            )
            array.view(buffer)[...] = place.field.asnumpy()
            arrays[id(place.field)] = array
        buffers.append(buffer)
    return Snapshot(mapped(lambda leaf: arrays.get(id(leaf), leaf), values), buffers)


def span(address: int, data: Any) -> tuple[int, int]:
    """The addresses of an array's lowest byte and past its last, from that of its first element."""
    if not data.size:
        return address, address
    reaches = [(n - 1) * stride for n, stride in zip(data.shape, data.strides, strict=True)]
    below, above = sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches)
    return address + below, address + above + data.itemsize


def _can_allocate(array: Array) -> bool:
    return bool(common.Domain.is_finite(array.domain)) and array.shape == array.domain.shape


@dataclasses.dataclass(frozen=True)
class _Place:
    """Where a field lies: the addresses of its first element, its lowest byte and past its last."""

    field: Any
    array: Array
    device: int
    first: int
    start: int
    end: int

    @classmethod
    def of(cls, field: Any) -> "_Place":
        told, data = fields.describe(field), field.ndarray
        array = Array(
            field.domain, told.dtype, data.shape, data.strides, told.codomain, told.skip_value
        )
        device = -1 if told.device is None else told.device
        return cls(field, array, device, told.address, *span(told.address, data))


def _sharing_memory(places: list[_Place]) -> list[list[_Place]]:
    """Groups, each with its lowest address first."""
    groups: list[list[_Place]] = []
    for place in sorted(places, key=lambda place: (place.device, place.start)):
        last = groups[-1] if groups else []
        if any(other.device == place.device and place.start < other.end for other in last):
            last.append(place)
        else:
            groups.append([place])
    return groups
