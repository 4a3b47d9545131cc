"""Captured calls, and their file: a NumPy archive without pickles.

`manifest` is JSON, and refers by number to the members `array<n>`, each of which is stored once.
"""

import dataclasses
import fnmatch
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bise import archives, errors, files
from bise._core import BiseError
from bise.screening.sketch import Sketch

_FORMAT = 1
_LARGEST_BYTES = 16 * 2**30

type Content = Sketch | int | None
"""A field's values, or the number of an earlier field that is the same array. None if unused."""


@dataclasses.dataclass(frozen=True)
class Call:
    ir: str
    fields: list[Content]
    scalars: list[bool | int | float]
    count: int = 1
    """How often it was made. The values are those of the first time."""
    engine: str = ""
    """The one of Bise's that ran it, whose layout the fields have."""
    lines: dict[str, str] = dataclasses.field(default_factory=dict)
    """The text of the source lines that the IR names."""


@dataclasses.dataclass
class Capture:
    calls: dict[str, Call] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    """Why each of these could not be captured."""

    def add(self, label: str, call: Call | str) -> None:
        """A text is a failure's cause. A label that is taken gets a number."""
        labels = itertools.chain([label], (f"{label} #{n}" for n in itertools.count(2)))
        label = next(each for each in labels if each not in self.calls | self.failures)
        if isinstance(call, str):
            self.failures[label] = call
        else:
            self.calls[label] = call

    def extend(self, other: "Capture") -> None:
        for label, call in (other.calls | other.failures).items():
            self.add(label, call)

    def selected(self, patterns: Sequence[str]) -> "Capture":
        """Those whose labels match any pattern, or all without one."""
        labels = [*self.calls, *self.failures]
        chosen = {label for pattern in patterns or ["*"] for label in _matches(pattern, labels)}
        return Capture(
            {label: call for label, call in self.calls.items() if label in chosen},
            {label: cause for label, cause in self.failures.items() if label in chosen},
        )

    def save(self, path: Path) -> None:
        arrays: dict[int, tuple[int, Any]] = {}

        def number(array: Any) -> int:
            return arrays.setdefault(id(array), (len(arrays), array))[0]

        def encode(value: Call | Sketch) -> Any:
            if isinstance(value, Call):
                return vars(value)
            return [number(value.columns), number(value.order), value.axis]

        manifest = archives.as_array({"capture": _FORMAT, **vars(self)}, encode)
        members: dict[str, Any] = {f"array{n}": array for n, array in arrays.values()}
        failure = errors.reworded(f"cannot write {path}")
        with failure, files.replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, manifest=manifest, **members)


def _matches(pattern: str, labels: Iterable[str]) -> list[str]:
    """Brackets stand for themselves, since labels have them."""
    glob = f"*{pattern.lower().replace('[', '[[]')}*"
    if found := [label for label in labels if fnmatch.fnmatchcase(label.lower(), glob)]:
        return found
    raise BiseError(f"no captured call matches '{pattern}'")


def load(path: Path) -> Capture:
    return archives.load(path, _LARGEST_BYTES, _read, f"cannot read the capture {path}")


def _read(archive: Any) -> Capture:
    manifest = archives.index_of(archive, "manifest")
    members = dict(archive)
    if "capture" not in manifest:
        raise BiseError("it was not saved by 'bise screen' or 'bise run --capture'")
    if manifest["capture"] != _FORMAT:
        raise BiseError(f"it has format {manifest['capture']}, and this Bise reads {_FORMAT}")

    def decode(content: Any) -> Content:
        if content is None or isinstance(content, int):
            return content
        columns, order, axis = content
        return Sketch(members[f"array{columns}"], members[f"array{order}"], int(axis))

    def call(
        ir: Any, fields: Any, scalars: Any, count: Any, engine: Any = "", lines: Any = ()
    ) -> Call:
        if not 0 < count < 2**63:
            raise ValueError(f"a call was made {count} times")
        contents = [decode(content) for content in fields]
        texts = {str(place): str(text) for place, text in dict(lines).items()}
        return Call(str(ir), contents, list(scalars), int(count), str(engine), texts)

    calls = {label: call(**each) for label, each in manifest["calls"].items()}
    return Capture(calls, {label: str(cause) for label, cause in manifest["failures"].items()})
