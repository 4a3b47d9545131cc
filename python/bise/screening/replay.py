"""A captured call on the CPU or the GPU, with fields laid out as they would be there."""

import importlib
from typing import Any

import numpy as np

from bise import _core, toolchain
from bise._core import BiseError
from bise.screening.captures import Call
from bise.screening.sketch import Sketch

_PAGE = 4096
# Fields start on different cache lines of a page, as the allocators' do.
_STAGGER = 23 * 128


def laid_out(call: Call, backend: str) -> _core.RawProgram:
    """As it was captured if that was on this backend, and else as its allocator would have it."""
    return _core.RawProgram(call.ir, allocated_for=None if call.engine == backend else backend)


class Compiled:
    """Several threads may each make one at a time. `backend` is `cpu` or `gpu`."""

    def __init__(self, call: Call, backend: str, schedule: str | None = None) -> None:
        self.call, self.backend = call, backend
        self.program = laid_out(call, backend)
        nvrtc = toolchain.nvrtc_path() if backend == "gpu" else None
        self.routine = self.program.compile(backend, schedule=schedule, nvrtc=nvrtc)


class Replay:
    """Holds the call's memory. On a GPU it uses the first device and the default stream."""

    def __init__(self, compiled: Compiled) -> None:
        self._routine, self._scalars = compiled.routine, compiled.call.scalars
        self._library = toolchain.cupy() if compiled.backend == "gpu" else np
        self.arrays: dict[str, Any] = {}
        """By name. The last axis is that of the neighbours."""
        self._buffers: list[tuple[int, int]] = []
        memories: list[Any] = []
        self._written: list[tuple[Any, Any]] = []
        for field, content in zip(compiled.program.fields(), compiled.call.fields, strict=True):
            if isinstance(content, Sketch):
                memory = self._allocate(field, content, len(memories) * _STAGGER)
            else:
                memory = None if content is None else memories[content]
            memories.append(memory)
            self._buffers.append((0, 0) if memory is None else (_address(memory), memory.nbytes))
            if field.is_written and memory is not None:
                self._written.append((memory, memory.copy()))

    def _allocate(self, field: _core.RawField, sketch: Sketch, place: int) -> Any:
        if (sketch.shape, sketch.columns.dtype) != (field.shape, field.dtype):
            raise BiseError(f"the captured values of '{field.name}' do not fit the field")
        room = self._library.empty(field.nbytes + _PAGE, "uint8")
        start = (place - _address(room)) % _PAGE
        memory = room[start : start + field.nbytes].view(field.dtype)
        tricks = importlib.import_module(f"{self._library.__name__}.lib.stride_tricks")
        array = tricks.as_strided(memory, tuple(field.shape), tuple(field.strides))
        array[...] = sketch.filled(self._library)
        self.arrays[field.name] = array
        return memory

    def restore(self) -> None:
        """Gives every field that the call writes its captured values again."""
        for memory, saved in self._written:
            memory[...] = saved

    def outputs(self) -> list[Any]:
        """The memory of the fields that the call writes, as bytes."""
        return [memory.view("uint8") for memory, _ in self._written]

    def run(self, routine: _core.RawRoutine | None = None) -> None:
        """On a GPU this returns once the kernels are queued. `routine` has another schedule."""
        (routine or self._routine).run(self._buffers, self._scalars)


def _address(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)
