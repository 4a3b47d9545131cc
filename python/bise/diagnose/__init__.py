"""What limits a CUDA kernel: `bise ncu` and `bise occupancy` as functions. They need no GPU."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bise import _core
from bise.diagnose import reports, tools
from bise.files import printable

type _File = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Answer:
    text: str
    data: dict[str, Any]
    """What `--json` prints."""

    def __str__(self) -> str:
        return self.text

    def show(self, *, as_json: bool = False) -> None:
        print(json.dumps(self.data, indent=1) if as_json else self.text.rstrip(), flush=True)


def ncu(first: _File, second: _File | None = None, *, kernels: Sequence[str] = ()) -> Answer:
    """Diagnose the kernels of a profile, or compare two kernels of one or two profiles."""
    files = [Path(file) for file in (first, second) if file is not None]
    with tempfile.TemporaryDirectory(prefix="bise-ncu-") as folder:
        exports = [
            (reports.as_export(file, Path(folder, f"{index}.csv")), printable(str(file)))
            for index, file in enumerate(files)
        ]
        text, data = _core.diagnose.profiles(exports, _texts(kernels))
    return Answer(text, json.loads(data))


def occupancy(
    source: _File | int,
    *,
    threads: int | None = None,
    shared: int = 0,
    gpus: Sequence[str] = (),
    kernels: Sequence[str] = (),
) -> Answer:
    """For a cubin, a log of `ptxas -v`, or a number of registers.

    `shared` is a block's bytes of shared memory beyond the static ones that a file names.
    """
    for name, value in {"registers": source, "threads": threads, "shared": shared}.items():
        if isinstance(value, int) and not 0 <= value < 2**32:
            raise _core.BiseError(f"{name} cannot be {value}")
    given = source if isinstance(source, int) else Path(source)
    nvdisasm = None if isinstance(source, int) else tools.find("nvdisasm")
    text, data = _core.diagnose.occupancy(
        given, nvdisasm, threads, shared, _texts(gpus), _texts(kernels)
    )
    return Answer(text, json.loads(data))


def _texts(given: Sequence[str]) -> list[str]:
    return [printable(text) for text in ([given] if isinstance(given, str) else given)]
