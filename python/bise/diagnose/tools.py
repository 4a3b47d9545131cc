"""Finds NVIDIA's command-line tools."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bise import _core


def find(name: str) -> Path | None:
    """`BISE_NCU` or `BISE_NVDISASM` overrides the search, and if empty turns the tool off."""
    variable = f"BISE_{name.upper()}"
    if (chosen := os.environ.get(variable)) is None:
        found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(_folders()))
    elif (found := shutil.which(chosen)) is None and chosen:
        raise _core.BiseError(f"{variable} names '{chosen}', which is no program")
    return Path(found) if found else None


def _folders() -> Iterator[str]:
    for toolkit in (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"):
        if toolkit:
            yield str(Path(toolkit, "bin"))
    for packages in filter(None, sys.path):
        yield from map(str, sorted(Path(packages).glob("nvidia/cu*/bin"), reverse=True))
    yield from map(str, sorted(Path("/opt/nvidia/nsight-compute").glob("*"), reverse=True))
