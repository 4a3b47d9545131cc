"""Caches calls of functions on arrays, by the content of their arguments.

An entry has what the call returned, and each array among the arguments that it changed. A hit
leaves both as the call would have, on the host or on the GPU.
"""

import contextlib
import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xxhash

from bise import caches, toolchain
from bise.caches import keys, store

_log = logging.getLogger(__name__)
_NUMBERS = {kind.__name__: kind for kind in (bool, int, float)}


def is_on_gpu(value: Any) -> bool:
    return not isinstance(value, np.ndarray) and hasattr(type(value), "__cuda_array_interface__")


def on_host(value: Any) -> Any:
    return value.get() if is_on_gpu(value) else value


def overwrite(array: Any, values: Any) -> None:
    array[...] = toolchain.cupy().asarray(values) if is_on_gpu(array) else values


def cached(
    call: Callable[[], Any],
    inputs: Callable[[], Any],
    simplify: Callable[[Any], Any],
    work: str,
    comm: Any = None,
) -> Any:
    """What `call` returns: nothing, a number, an array, or a tuple of those.

    `inputs` gives all that it reads or changes, for `keys.of` with `simplify`. `comm` is MPI's,
    if it sends messages. Then every rank's inputs count, and all ranks make the call or none.
    """
    arrays: list[tuple[Any, str]] = []
    key = _key(inputs, simplify, arrays, work) if store.is_on() else None
    if comm is not None:
        everyones = comm.allgather(key)
        key = None if None in everyones else keys.of((everyones, comm.rank))
    if key is None:
        return call()

    def agreed(entry: dict[str, store.Array] | None) -> dict[str, store.Array] | None:
        return entry if comm is None or all(comm.allgather(entry is not None)) else None

    if (entry := agreed(store.load(key))) is None:
        # If each rank made a claim, two jobs could wait for each other.
        is_first = comm is None or comm.rank == 0
        with caches.STATIC.claim(key, work) if is_first else contextlib.nullcontext():
            if comm is not None:
                comm.Barrier()
            if (entry := agreed(store.load(key))) is None:
                result = call()
                if fault := _save(key, result, arrays):
                    _log.info("Nothing is kept of %s: %s", work, fault)
                if comm is not None:
                    comm.Barrier()
                return result
    return _replay(entry, [array for array, _ in arrays])


def _key(
    inputs: Callable[[], Any],
    simplify: Callable[[Any], Any],
    arrays: list[tuple[Any, str]],
    work: str,
) -> str | None:
    """Lists the arrays that it meets, each with its hash."""

    def with_arrays(value: Any) -> Any:
        if type(value) is not np.ndarray and not is_on_gpu(value):
            return simplify(value)
        same = next((number for number, (met, _) in enumerate(arrays) if met is value), None)
        if same is not None:
            return same
        arrays.append((value, _hash(value)))
        # The order of a sum follows the strides.
        return value.dtype.str, value.shape, value.strides, arrays[-1][1]

    try:
        return keys.of((keys.of_software(), inputs()), with_arrays)
    except keys.Unkeyable as error:
        _log.info("Nothing is kept of %s, which depends on %s", work, error)
        return None


def _hash(array: Any) -> str:
    if array.dtype.kind not in "biuf":
        raise keys.Unkeyable(f"an array of {array.dtype}")
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(on_host(array)).reshape(-1).data)


def _save(key: str, result: Any, arrays: list[tuple[Any, str]]) -> str | None:
    """Returns the reason why not."""
    values = {
        f"argument {number}": array
        for number, (array, before) in enumerate(arrays)
        if _hash(array) != before
    }
    role = "item" if type(result) is tuple and result else "result"
    for number, value in enumerate(result if role == "item" else [result] * (result is not None)):
        if (kind := _kind(value)) is None:
            return f"it returns a {type(value).__name__}"
        values[f"{role} {number} {kind}"] = value
    entry = {name: store.Array(np.asarray(on_host(value))) for name, value in values.items()}
    if any(
        each.values.size == 0 or each.values.dtype.kind not in "biuf" for each in entry.values()
    ):
        return "it gives an array without numbers"
    return store.save(key, {name: store.compact(array) for name, array in entry.items()})


def _kind(value: Any) -> str | None:
    if type(value) is np.ndarray or is_on_gpu(value):
        return "gpu" if is_on_gpu(value) else "host"
    if isinstance(value, np.generic):
        return "numpy"
    return type(value).__name__ if type(value) in _NUMBERS.values() else None


def _replay(entry: Mapping[str, store.Array], arrays: list[Any]) -> Any:
    items, result = [], None
    for name, array in entry.items():
        match name.split():
            case ["argument", number]:
                overwrite(arrays[int(number)], array.values)
            case ["item", _, kind]:
                items.append(_restored(kind, array.values))
            case ["result", _, kind]:
                result = _restored(kind, array.values)
    return tuple(items) or result


def _restored(kind: str, values: Any) -> Any:
    if kind in ("gpu", "host"):
        copy = np.array(values, order="C")
        return toolchain.cupy().asarray(copy) if kind == "gpu" else copy
    return values[()] if kind == "numpy" else _NUMBERS[kind](values)
