"""Opens NumPy archives (.npz) whose size is known before anything is unpacked."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from bise import errors
from bise._core import BiseError

MOST_ARRAYS = 50_000
_LARGEST_JSON = 16 * 2**20


def load[T](path: Path, largest: int, read: Callable[[Any], T], failure: str) -> T:
    """What `read` makes of the archive. Any fault is a `BiseError` that starts with `failure`.

    `largest` is for all its arrays together, in bytes. No more than the memory is taken either.
    """
    with errors.reworded(failure, OSError, BiseError), path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise BiseError("it is not a whole NumPy archive (.npz)")
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                _require_small(archive, largest)
                return read(archive)
        except (OSError, BiseError):
            raise
        except Exception as error:  # The readers of ZIP, NumPy and JSON have a dozen kinds.
            raise BiseError(f"it is damaged ({type(error).__name__}: {error})") from error


def _require_small(archive: Any, largest: int) -> None:
    members = archive.zip.infolist()
    size = sum(member.file_size for member in members)
    memory = psutil.virtual_memory().total
    if len(members) > MOST_ARRAYS:
        raise BiseError(f"it has {len(members):,} arrays, and the limit is {MOST_ARRAYS:,}")
    if size > min(largest, memory):
        limit = f"the limit is {largest / 2**30:,.0f}"
        bound = limit if size > largest else f"this machine has {memory / 2**30:,.1f}"
        raise BiseError(f"it unpacks to {size / 2**30:,.1f} GiB, and {bound} GiB")


def index_of(archive: Any, name: str) -> Any:
    """The JSON that describes the other arrays. An archive without it gives an empty object."""
    if name not in archive:
        return {}
    if archive.zip.getinfo(f"{name}.npy").file_size > _LARGEST_JSON:
        raise BiseError(f"its {name} is larger than the limit of {_LARGEST_JSON // 2**20} MiB")
    return json.loads(archive[name].tobytes())


def as_array(index: Any, default: Callable[[Any], Any] | None = None) -> Any:
    """What `index_of` reads. `default` is as for `json.dumps`."""
    return np.frombuffer(json.dumps(index, default=default).encode(), np.uint8)
