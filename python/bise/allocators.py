"""Field allocators, with the layouts that Bise's kernels are fastest on."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from gt4py._core import definitions
from gt4py.next import custom_layout_allocators
from gt4py.storage import allocators

from bise import toolchain


def _last_is_fastest(dims: Sequence[Any]) -> tuple[int, ...]:
    return tuple(range(len(dims)))


@dataclasses.dataclass(frozen=True)
class _GpuAllocator:
    """GT4Py's own, looked up late so that `bise.gpu` exists without CuPy."""

    device_type: Any = definitions.DeviceType.CUDA

    @property
    def __gt_device_type__(self) -> Any:
        return self.device_type

    def __gt_allocate__(self, *args: Any, **kwargs: Any) -> Any:
        toolchain.cupy()
        standard = custom_layout_allocators.device_allocators[self.device_type]
        return standard.__gt_allocate__(*args, **kwargs)


# A column is contiguous, so that a gather reads whole vectors. Rows are not padded.
cpu = custom_layout_allocators.BaseFieldBufferAllocator(
    device_type=definitions.DeviceType.CPU,
    array_utils=allocators.numpy_array_utils,
    layout_mapper=_last_is_fastest,
    byte_alignment=8,
)
gpu = _GpuAllocator()
