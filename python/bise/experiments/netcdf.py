"""Opens NetCDF files, and notices those that are cut short."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np

from bise.patches.icon4py.imports import icon4py_extra

# The library reads a header in blocks of at most this size, even past the end of a small file.
_HEADER_BLOCK = 8192


def opened(path: Path, **keywords: Any) -> Any:
    """Its variables give plain arrays, with fill values as they are stored."""
    with icon4py_extra():
        import netCDF4

    # An absolute path, because the library takes some relative ones for addresses.
    file = netCDF4.Dataset(path.absolute(), **keywords)
    file.set_auto_mask(False)
    return file


def truncation(path: Path) -> str | None:
    """In the classic formats, the library reads zeros where a file on disk has been cut short.

    It refuses to read past the end of one in memory.
    """
    with opened(path) as file:
        if not file.data_model.startswith("NETCDF3"):
            return None
        size = sum(int(each.size) * each.dtype.itemsize for each in file.variables.values())
    if path.stat().st_size < size:
        return f"it is cut short of {size:,} bytes"
    with path.open("rb") as raw:
        # It goes with its last user, since the library holds on to it if it cannot open it.
        content = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        file = opened(path, memory=content)
    except OSError:
        # Less than a block follows the header. What is missing shows as the padding's bits.
        with opened(path, memory=content[:] + b"\xff" * (size + _HEADER_BLOCK)) as file:
            padded = _last_values(file)
        with opened(path) as file:
            return None if _last_values(file) == padded else "it is cut short"
    with file:
        try:
            _last_values(file)
        except (OSError, RuntimeError):
            return "it is cut short"
    return None


def _last_values(file: Any) -> list[bytes]:
    filled = (variable for variable in file.variables.values() if variable.size)
    return [np.asarray(variable[(-1,) * variable.ndim]).tobytes() for variable in filled]
