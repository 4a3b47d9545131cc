"""The rows that a rank sends and receives, and the buffers in which they travel.

A buffer has the rows that other ranks need, and then those of the halo. To GHEX it is a field on a
grid of just those points.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from gt4py.next import common

from bise import toolchain

_SENT = common.Dimension("Sent")

type Numbers = npt.NDArray[np.integer[Any]]


@dataclasses.dataclass(frozen=True)
class _Listed:
    """`Rows` where a field lies."""

    sent: Any
    halo: Any
    table: Any
    """`sent` as a field."""


class Rows:
    """Of one kind of points. Making it is collective."""

    def __init__(self, comm: Any, numbers: Numbers, is_owned: npt.NDArray[np.bool_]) -> None:
        self.size = len(numbers)
        self._halo = np.flatnonzero(~is_owned)
        wanted = np.concatenate(comm.allgather(numbers[self._halo]))
        self._sent = np.flatnonzero(is_owned & np.isin(numbers, wanted)).astype(np.int32)
        self.numbers = numbers[np.concatenate([self._sent, self._halo])]
        """In the whole grid, of each row of a buffer."""
        self.sent_count = len(self._sent)
        self._listed: dict[bool, _Listed] = {}

    def on(self, is_on_gpu: bool) -> _Listed:
        if is_on_gpu not in self._listed:
            library = toolchain.cupy() if is_on_gpu else np
            sent, first = library.asarray(self._sent), self.size - len(self._halo)
            is_last = np.array_equal(self._halo, np.arange(first, self.size))
            halo = slice(first, self.size) if is_last else library.asarray(self._halo)
            self._listed[is_on_gpu] = _Listed(sent, halo, _as_field(sent, _SENT, ()))
        return self._listed[is_on_gpu]


class Buffer:
    """For fields like `array`, whose further dimensions are `levels`.

    A GPU's buffer `is_staged` if the transport takes host memory only. It then lies in pinned host
    memory, which the GPU's kernels read and write themselves.
    """

    def __init__(
        self, rows: Rows, dim: Any, array: Any, levels: Sequence[Any], *, is_staged: bool
    ) -> None:
        self.is_on_gpu = not isinstance(array, np.ndarray)
        self._rows, shape = rows.on(self.is_on_gpu), (len(rows.numbers), *array.shape[1:])
        if not self.is_on_gpu:
            own = travelling = np.empty(shape, array.dtype)
        elif is_staged:
            own, travelling = _pinned(shape, array.dtype)
        else:
            own = travelling = toolchain.cupy().empty(shape, array.dtype, order="F")
        self._sent, self._received = own[: rows.sent_count], own[rows.sent_count :]
        self.received_bytes: int = self._received.nbytes
        self.table = self._rows.table
        self.sent = _as_field(self._sent, _SENT, levels)
        """For a whole step, which packs with a program."""
        halo = self._rows.halo
        self.received = (
            _as_field(self._received, dim, levels, halo.start) if isinstance(halo, slice) else None
        )
        """Likewise, unless the halo's rows lie among the others."""
        self.travelling = _as_field(travelling, dim, levels)

    def pack(self, array: Any) -> None:
        if self.is_on_gpu:  # CuPy's neighbouring threads run along the last axis.
            self._sent.T[...] = array.T.take(self._rows.sent, axis=-1)
        else:
            self._sent[...] = array[self._rows.sent]

    def unpack(self, array: Any) -> None:
        if isinstance(self._rows.halo, slice):
            array[self._rows.halo].T[...] = self._received.T
        else:
            array[self._rows.halo] = self._received


def _as_field(array: Any, dim: Any, levels: Sequence[Any], start: int = 0) -> Any:
    first = common.NamedRange(dim, common.UnitRange(start, start + len(array)))
    return common._field(array, domain=common.Domain(first, *levels))


def _pinned(shape: tuple[int, ...], dtype: Any) -> tuple[Any, Any]:
    """One column-major array, as the GPU sees it and as the host does."""
    cupy, count = toolchain.cupy(), math.prod(shape)
    size = max(count, 1) * dtype.itemsize
    pinned = cupy.cuda.alloc_pinned_memory(size)
    memory = cupy.cuda.UnownedMemory(pinned.ptr, size, pinned, cupy.cuda.runtime.getDevice())
    on_gpu = cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0), order="F")
    return on_gpu, np.frombuffer(pinned, dtype, count).reshape(shape, order="F")
