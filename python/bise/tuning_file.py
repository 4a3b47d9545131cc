"""The tuning file: which schedule a program takes, for given arguments on a given machine."""

import dataclasses
import functools
import json
import os
from pathlib import Path

from bise import _core, errors, files, toolchain
from bise._core import BiseError

VERSION = 1
_LARGEST = 16 * 2**20


@dataclasses.dataclass(frozen=True)
class Entry:
    program: str
    machine: str
    variant: str
    """A hash of the program with its bounds, flags and layouts."""
    schedule: str
    """What differs from the default schedule."""
    default_microseconds: float
    tuned_microseconds: float

    @property
    def key(self) -> tuple[str, str, str]:
        return self.program, self.machine, self.variant


def location() -> Path:
    return Path(os.environ.get("BISE_TUNING") or _core.cache_directory() / "tuning.json")


def machine(engine: str) -> str:
    if engine == "gpu":
        runtime = toolchain.cupy().cuda.runtime
        return str(runtime.getDeviceProperties(runtime.getDevice())["name"].decode())
    return toolchain.processor()


def schedules(program: str, engine: str) -> dict[str, str]:
    """By variant."""
    entries = [entry for entry in read(location()) if entry.program == program]
    return {entry.variant: entry.schedule for entry in entries if entry.machine == machine(engine)}


def read(path: Path) -> tuple[Entry, ...]:
    """A file that does not exist holds nothing."""
    failure = f"cannot use the tuning file {path}"
    with errors.reworded(failure, OSError, ValueError, RecursionError, BiseError):
        return _parse(files.read(path, _LARGEST)) if os.path.exists(path) else ()  # noqa: PTH110


@functools.lru_cache(maxsize=1)
def _parse(content: bytes) -> tuple[Entry, ...]:
    if not content.strip():
        return ()
    document = json.loads(content)
    if not isinstance(document, dict) or "bise_tuning_version" not in document:
        raise ValueError("it has no 'bise_tuning_version', so `bise tune` did not write it")
    if (version := document["bise_tuning_version"]) != VERSION:
        raise ValueError(f"it has version {version!r}, but this Bise reads version {VERSION}")
    if not isinstance(document.get("entries"), list):
        raise ValueError("it has no list of 'entries'")
    return tuple(_entry(number, item) for number, item in enumerate(document["entries"], 1))


def _entry(number: int, item: object) -> Entry:
    values = item if isinstance(item, dict) else {}
    for field in dataclasses.fields(Entry):
        kind, types = ("text", str) if field.type is str else ("number", (int, float))
        if not isinstance(values.get(field.name), types):
            raise ValueError(f"entry {number} lacks the {kind} '{field.name}'")
    entry = Entry(**{field.name: values[field.name] for field in dataclasses.fields(Entry)})
    with errors.reworded(f"entry {number}", BiseError):
        _core.normal_schedule(entry.schedule)
    return entry


def add(path: Path, entries: list[Entry]) -> None:
    """Replaces the entries with the same keys and keeps all others. The file is never half new."""
    with errors.reworded(f"cannot write the tuning file {path}"), files.locked(path):
        merged = {entry.key: entry for entry in (*read(path), *entries)}
        listed = [dataclasses.asdict(merged[key]) for key in sorted(merged)]
        text = json.dumps({"bise_tuning_version": VERSION, "entries": listed}, indent=2) + "\n"
        if len(text) > _LARGEST:
            raise OSError(f"it would pass {_LARGEST // 2**20} MiB; name another in BISE_TUNING")
        files.write(path, text)
