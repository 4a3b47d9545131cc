"""Short hashes of what static fields depend on, for the cache's keys and the records."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import xxhash

from bise.caches import keys
from bise.experiments import grid_faults, netcdf

# The packages whose source makes the static fields and says which of them the granules take.
_SOURCES = (
    "icon4py.model.common",
    "icon4py.model.driver",
    "bise.experiments.static_fields",
    "bise.patches.icon4py",
)
_ATTRIBUTES = ("uuidOfHGrid", "grid_root", "grid_level", "sphere_radius")


def of_grid(path: Path) -> str:
    """By all that ICON4Py reads from it, so not by who generated it, or when."""
    status = path.stat()
    return _of_grid(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def of_array(values: npt.NDArray[Any]) -> str:
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(values).data)


def of_values(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def of_software() -> str:
    return keys.of((keys.of_software(), keys.of_source(*_SOURCES)))


@functools.cache
def _of_grid(path: Path, *_status: int) -> str:
    with netcdf.opened(path) as file:
        attributes = [str(getattr(file, name, None)) for name in _ATTRIBUTES]
        return of_values(attributes, [of_array(file[name][:]) for name in grid_faults.VARIABLES])
