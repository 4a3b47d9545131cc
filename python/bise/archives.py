"""Opens NumPy archives (.npz) whose size is known before anything is unpacked."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil

from bise._core import BiseError

MOST_ARRAYS = 50_000
_LARGEST_JSON = 16 * 2**20


def opened(file: IO[bytes], largest: int) -> Any:
    """`largest` is for all its arrays together, in bytes. No more than the memory is taken either.

    The text of a `BiseError` has the archive as its subject, `it`.
    """
    archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
    members = archive.zip.infolist() if archive.zip else []
    size = sum(member.file_size for member in members)
    memory = psutil.virtual_memory().total
    if len(members) > MOST_ARRAYS:
        raise BiseError(f"it has {len(members):,} arrays, and the limit is {MOST_ARRAYS:,}")
    if size > min(largest, memory):
        limit = f"the limit is {largest / 2**30:,.0f}"
        bound = limit if size > largest else f"this machine has {memory / 2**30:,.1f}"
        raise BiseError(f"it unpacks to {size / 2**30:,.1f} GiB, and {bound} GiB")
    return archive


def load[T](path: Path, largest: int, read: Callable[[Any], T], failure: str) -> T:
    """What `read` makes of the archive. Any fault is a `BiseError` that starts with `failure`."""
    try:
        with path.open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise BiseError("it is not a whole NumPy archive (.npz)")
            file.seek(0)
            with opened(file, largest) as archive:
                return read(archive)
    except OSError as error:
        cause = error.strerror or str(error)
    except BiseError as error:
        cause = str(error)
    except (
        *(ArithmeticError, AssertionError, AttributeError, EOFError, LookupError, MemoryError),
        *(RuntimeError, TypeError, ValueError, zipfile.BadZipFile, zlib.error),
    ) as error:
        cause = f"it is damaged ({type(error).__name__}: {error})"
    raise BiseError(f"{failure}: {cause}")


def text_of(archive: Any, name: str) -> bytes:
    """The bytes of the array that describes the others."""
    if archive.zip.getinfo(f"{name}.npy").file_size > _LARGEST_JSON:
        raise BiseError(f"its {name} is larger than the limit of {_LARGEST_JSON // 2**20} MiB")
    return bytes(archive[name].tobytes())
