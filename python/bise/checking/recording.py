"""The file that holds one call: a NumPy archive without pickles.

`manifest` is JSON, `source` the program, `buffer<n>` the arguments' memory before the call, and
`expected<n>` each field as the reference left it.
"""

import dataclasses
from pathlib import Path
from typing import IO, Any

import gt4py.next as gtx
import numpy as np
from gt4py.next import common

from bise import _core, archives
from bise._core import BiseError
from bise.checking.compare import Values
from bise.checking.snapshot import Array, Snapshot

_FORMAT = 1
_LARGEST = 2**38


@dataclasses.dataclass(frozen=True)
class SavedCall:
    source: bytes
    engine: str
    """The one of Bise's that ran the call, or else `cpu`."""
    reference: str
    tolerance: float | None
    call: Snapshot
    """The arguments, then the offset provider's entries."""
    offsets: list[str]
    expected: Values


def save(recording: SavedCall, file: IO[bytes]) -> None:
    manifest = {
        "format": _FORMAT,
        "engine": recording.engine,
        "reference": recording.reference,
        "tolerance": recording.tolerance,
        "values": _encode(recording.call.values),
        "buffers": len(recording.call.buffers),
        "offsets": recording.offsets,
        "expected": list(recording.expected),
    }
    members: dict[str, Any] = {}
    members |= {f"buffer{n}": buffer for n, buffer in enumerate(recording.call.buffers)}
    members |= {f"expected{n}": values for n, values in enumerate(recording.expected.values())}
    members["source"] = np.frombuffer(recording.source, np.uint8)
    np.savez(file, manifest=archives.as_array(manifest), **members)


def load(path: Path) -> SavedCall:
    return archives.load(path, _LARGEST, _read, f"cannot replay {path}")


def _read(members: Any) -> SavedCall:
    if not (manifest := archives.index_of(members, "manifest")):
        raise BiseError("it was not saved by bise.cross_check")
    if manifest["format"] != _FORMAT:
        raise BiseError(f"it has format {manifest['format']}, and this Bise reads format {_FORMAT}")
    source = members["source"].tobytes()
    _core.check_source(source)
    buffers = [members[f"buffer{n}"].view(np.uint8).ravel() for n in range(manifest["buffers"])]
    tolerance = manifest["tolerance"]
    return SavedCall(
        source=source,
        engine=str(manifest["engine"]),
        reference=str(manifest["reference"]),
        tolerance=None if tolerance is None else float(tolerance),
        call=Snapshot(tuple(_decode(item, buffers) for item in manifest["values"]), buffers),
        offsets=[str(name) for name in manifest["offsets"]],
        expected={name: members[f"expected{n}"] for n, name in enumerate(manifest["expected"])},
    )


def _encode(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    if isinstance(value, gtx.Dimension):
        return {"dimension": value.value, "kind": value.kind.name}
    if isinstance(value, Array):
        ranges = [
            [_encode(dim), *(None if isinstance(b, common.Infinity) else int(b) for b in bounds)]
            for dim, points in value.domain
            for bounds in [(points.start, points.stop)]
        ]
        return vars(value) | {"domain": ranges, "codomain": _encode(value.codomain)}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, buffers: list[Any]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, buffers) for item in value)
    if not isinstance(value, dict):
        return value
    if "dimension" in value:
        return gtx.Dimension(str(value["dimension"]), gtx.DimensionKind[value["kind"]])
    array = Array(
        domain=gtx.domain({_decode(dim, []): _range(*bounds) for dim, *bounds in value["domain"]}),
        dtype=str(value["dtype"]),
        shape=tuple(value["shape"]),
        strides=tuple(value["strides"]),
        codomain=_decode(value["codomain"], []),
        skip_value=None if value["skip_value"] is None else int(value["skip_value"]),
        buffer=range(len(buffers)).index(value["buffer"]),
        offset=int(value["offset"]),
    )
    if np.dtype(array.dtype).kind not in "biuf":
        raise TypeError(f"a field holds {array.dtype}")
    # NumPy refuses a view that leaves its buffer, which CuPy would not.
    array.field(array.view(buffers[array.buffer]))
    return array


def _range(start: int | None, stop: int | None) -> Any:
    return common.UnitRange(
        common.Infinity.NEGATIVE if start is None else start,
        common.Infinity.POSITIVE if stop is None else stop,
    )
