"""Short hashes of what static fields depend on, for the cache's keys and the records."""

import functools
import importlib.metadata
import importlib.util
import json
from pathlib import Path

import xxhash

import bise

# The packages whose source makes the static fields and says which of them the granules take.
_SOURCES = ("icon4py.model.common", "icon4py.model.driver", "bise.experiments.static_fields")


def of_file(path: Path) -> str:
    status = path.stat()
    return _of_content(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def of_values(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


@functools.cache
def of_software() -> str:
    """By the source itself, since an editable checkout changes under one version number."""
    digest = xxhash.xxh3_128()
    for package in _SOURCES:
        spec = importlib.util.find_spec(package)
        for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
            for path in sorted(folder.rglob("*.py")):
                if path.is_file():
                    digest.update(bytes(path.relative_to(folder)) + b"\0" + path.read_bytes())
    versions = [importlib.metadata.version(name) for name in ("gt4py", "numpy")]
    return of_values(digest.hexdigest(), bise.__version__, versions)


@functools.cache
def _of_content(path: Path, *_status: int) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(2**22):
            digest.update(block)
    return digest.hexdigest()
