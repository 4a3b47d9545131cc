"""The disk cache of static fields: a file of named arrays for each key.

A file is `_MAGIC`, the arrays, a JSON index, and the index's length and checksum. It is renamed
into place when whole, and is checked in full before use. Whatever is wrong with it makes a miss.
"""

import contextlib
import dataclasses
import json
import os
import secrets
import shutil
import struct
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np
import numpy.typing as npt
import xxhash

from bise import caches

_MAGIC = b"bise static fields 1\n"
_TRAILER = struct.Struct("<QQ")
_ALIGNMENT = 64
_LARGEST_INDEX = 2**24
_ABANDONED_SECONDS = 24 * 3600


@dataclasses.dataclass(frozen=True)
class Array:
    """A field's values, with the name and first index of each dimension. A scalar has none."""

    values: npt.NDArray[Any]
    axes: tuple[tuple[str, int], ...] = ()


def compact(array: Array) -> Array:
    """`array`, sharing one row among all if they have the same bits, as over flat ground."""
    values = array.values
    if values.ndim > 1 and values[0].tobytes() == values[-1].tobytes():
        bits = values.view(f"u{values.itemsize}")
        if (bits == bits[0]).all():
            return Array(np.broadcast_to(values[:1].copy(), values.shape), array.axes)
    return array


def is_on() -> bool:
    return caches.static_limit() > 0 and caches.STATIC.is_on


def load(key: str) -> dict[str, Array] | None:
    """The arrays under `key`, mapped read-only."""
    arrays = read(_path(key), key) if is_on() else None
    if arrays is not None:
        with contextlib.suppress(OSError):  # The cache may be another user's.
            os.utime(_path(key))
    return arrays


def save(key: str, arrays: Mapping[str, Array]) -> str | None:
    """Store the arrays, or return the reason why not."""
    if not caches.STATIC.is_on:
        return "BISE_CACHE_OFF has switched that cache off"
    path, limit = _path(key), caches.static_limit()
    draft = path.with_name(f".tmp{secrets.token_hex(8)}")
    size = sum(_distinct(array.values).nbytes for array in arrays.values())
    if size > limit:
        return f"their {size / 1e6:,.0f} MB are more than BISE_STATIC_LIMIT_MB allows"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _trim(path.parent, limit - size)
        if 2 * size > shutil.disk_usage(path.parent).free:
            return f"their {size / 1e6:,.0f} MB are more than half the free space of {path.parent}"
        with draft.open("xb") as file:
            write(file, key, arrays)
        draft.replace(path)
    except OSError as error:
        return f"cannot write {path} ({error.strerror or error})"
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    return None


def write(file: IO[bytes], key: str, arrays: Mapping[str, Array]) -> None:
    file.write(_MAGIC)
    entries = {}
    for name, array in arrays.items():
        file.write(bytes(-file.tell() % _ALIGNMENT))
        data = np.ascontiguousarray(_distinct(array.values)).reshape(-1).view(np.uint8)
        entries[name] = {
            "dtype": array.values.dtype.str,
            "shape": array.values.shape,
            "axes": array.axes,
            "bytes": (file.tell(), file.tell() + data.size),
            "checksum": xxhash.xxh3_64_intdigest(data.data),
        }
        file.write(data.data)
    index = json.dumps({"key": key, "arrays": entries}).encode()
    file.write(index + _TRAILER.pack(len(index), xxhash.xxh3_64_intdigest(index)))


def read(path: Path, key: str) -> dict[str, Array] | None:
    try:
        data = np.memmap(path, np.uint8, "r").view(np.ndarray)
        length, checksum = _TRAILER.unpack(data[-_TRAILER.size :].tobytes())
    except (OSError, ValueError, struct.error):
        return None
    if data[: len(_MAGIC)].tobytes() != _MAGIC or not 0 < length <= _LARGEST_INDEX:
        return None
    text = data[: -_TRAILER.size][-length:].tobytes()
    if xxhash.xxh3_64_intdigest(text) != checksum:
        return None
    index = json.loads(text)
    if index["key"] != key:
        return None

    def array(entry: dict[str, Any]) -> Array | None:
        raw = data[slice(*entry["bytes"])]
        if xxhash.xxh3_64_intdigest(raw.data) != entry["checksum"]:
            return None
        shape = entry["shape"]
        values = raw.view(entry["dtype"]).reshape((-1, *shape[1:]) if shape else ())
        return Array(np.broadcast_to(values, shape), tuple(map(tuple, entry["axes"])))

    with ThreadPoolExecutor() as pool:
        arrays = dict(zip(index["arrays"], pool.map(array, index["arrays"].values()), strict=True))
    whole = {name: found for name, found in arrays.items() if found is not None}
    return whole if len(whole) == len(arrays) else None


def _path(key: str) -> Path:
    return caches.STATIC.folder / f"{key}.fields"


def _distinct(values: npt.NDArray[Any]) -> npt.NDArray[Any]:
    return values[:1] if values.ndim and values.strides[0] == 0 else values


def _trim(folder: Path, room: int) -> None:
    """Remove the files that were used longest ago, and the drafts of runs that were killed."""
    entries = []
    for path in folder.iterdir():
        with contextlib.suppress(OSError):  # Another process trims too.
            status = path.stat()
            if path.suffix == ".fields":
                entries.append((status.st_mtime, status.st_size, path))
            elif path.name.startswith(".") and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            path.unlink(missing_ok=True)
