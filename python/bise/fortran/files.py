"""The scratch files that pass values to the host program and back; see `host/case_files.f90`."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

_FORTRAN_TYPES = {"b": np.bool_, "i": np.int32, "f": np.float64}


def write(folder: Path, name: str, value: Any) -> None:
    array = np.asarray(value)
    with (folder / f"{name}.bin").open("wb") as file:
        file.write(np.array([array.ndim, *array.shape], np.int32).tobytes())
        file.write(array.astype(_FORTRAN_TYPES[array.dtype.kind], copy=False).tobytes(order="F"))


def read(folder: Path, name: str) -> npt.NDArray[np.float64]:
    """A real array of two dimensions."""
    with (folder / f"{name}.bin").open("rb") as file:
        _rank, *extents = np.fromfile(file, np.int32, 3)
        return np.fromfile(file, np.float64).reshape(extents, order="F")
