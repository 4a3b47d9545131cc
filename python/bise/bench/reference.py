"""Stored references: a digest of the fields that a trusted run computed.

A digest has some whole columns of a field, and the mean of each block of points, so that no point
goes unseen. The file is a NumPy archive: `index` is JSON, and names the other arrays by number.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import bise
from bise import archives, errors, files
from bise.bench import checks

_FORMAT, _VERSION = "bise-reference", 1
_COLUMNS, _BLOCKS = 32, 512
_LARGEST = 2**30
# Not the grid file's hash, since a grid that is generated again differs in its last bits.
_IDENTITY = ("cells", "levels", "precision", "stand_in", "topography", "time_step", "options_id")


@dataclasses.dataclass(frozen=True)
class _Digest:
    shape: tuple[int, ...]
    scale: float
    columns: Any
    means: Any

    @classmethod
    def of(cls, values: Any) -> "_Digest":
        starts = _spread(len(values), _BLOCKS)
        with np.errstate(invalid="ignore"):
            points = values.mean(axis=tuple(range(1, values.ndim)), dtype=np.float64)
            means = np.add.reduceat(points, starts) / np.diff(starts, append=len(values))
        columns = np.array(values[_spread(len(values), _COLUMNS)], np.float64)
        return cls(values.shape, checks.scale(values), columns, means)

    def difference(self, expected: "_Digest") -> tuple[float, str]:
        """The largest, as a share of the expected field's largest magnitude, and where it is."""
        if self.shape != expected.shape:
            return np.inf, f"as its shape is {self.shape}, not {expected.shape}"
        count = self.shape[0]
        in_column, at = checks.largest_difference(self.columns, expected.columns, expected.scale)
        in_mean, (block,) = checks.largest_difference(self.means, expected.means, expected.scale)
        if np.isnan(in_column) or in_column >= in_mean:
            return in_column, f"at {checks.place((_spread(count, _COLUMNS)[at[0]], *at[1:]))}"
        return in_mean, f"in the mean of the points from {_spread(count, _BLOCKS)[block]}"


def _spread(count: int, most: int) -> Any:
    return np.arange(min(count, most)) * count // min(count, most)


class Reference:
    """What a file holds, or is to hold, for one case: by subject, then by field."""

    def __init__(self, path: Path, facts: Mapping[str, Any]) -> None:
        self._path, self._experiment = path, str(facts["experiment"])
        self._identity = {key: _rounded(facts.get(key)) for key in _IDENTITY}
        self._digests: dict[str, dict[str, _Digest]] = {}

    def load(self) -> "Reference":
        cases = _read(self._path)
        for case in cases:
            if case["identity"] == self._identity:
                self._digests = case["subjects"]
                return self
        held = "; ".join(
            f"{case['experiment']} with "
            + ", ".join(
                f"{key} {value} (here {self._identity.get(key)})"
                for key, value in case["identity"].items()
                if value != self._identity.get(key)
            )
            for case in cases
        )
        raise bise.BiseError(f"{self._path} is not a reference for this case. It holds {held}")

    def witnesses(self, subject: str, tolerances: checks.Tolerances) -> list[checks.Witness]:
        """One if the file has all these fields of `subject`, else none."""
        digests, name = self._digests.get(subject, {}), f"reference {self._path.name}"

        def compare(backend: str, fields: checks.Fields) -> float:
            found = {
                each: _Digest.of(fields[each]).difference(digests[each]) for each in tolerances
            }
            return checks.require_within(backend, name, found, tolerances)

        return [checks.Witness(name, compare)] if digests.keys() >= tolerances.keys() else []

    def put(self, subject: str, fields: checks.Fields) -> None:
        self._digests[subject] = {name: _Digest.of(values) for name, values in fields.items()}

    def others(self) -> list[dict[str, Any]]:
        """What the file has already. Another kind of file is refused, not overwritten."""
        return _read(self._path) if self._path.exists() else []

    def save(self) -> None:
        """Other cases and subjects that the file has stay in it."""
        digests = {subject: each for subject, each in self._digests.items() if each}
        if not digests:
            return
        with errors.reworded(f"cannot write the reference {self._path}"), files.locked(self._path):
            cases = self.others()
            own = next((case for case in cases if case["identity"] == self._identity), None)
            if own is None:
                own = {"experiment": self._experiment, "identity": self._identity}
                cases.append(own)
            own["subjects"] = own.get("subjects", {}) | digests
            _write(self._path, cases)


def _rounded(value: Any) -> Any:
    return float(f"{value:.9g}") if isinstance(value, float) else value


def _write(path: Path, cases: list[dict[str, Any]]) -> None:
    arrays: dict[str, Any] = {}

    def entry(digest: _Digest) -> dict[str, Any]:
        number = len(arrays) // 2
        arrays.update({f"columns{number}": digest.columns, f"means{number}": digest.means})
        return {"shape": digest.shape, "scale": digest.scale, "number": number}

    index = archives.as_array({"format": _FORMAT, "version": _VERSION, "cases": cases}, entry)
    with files.replacing(path) as draft:
        with draft.open("wb") as file:
            np.savez_compressed(file, index=index, **arrays)
        # One past the limits would lose the cases that it has.
        archives.load(draft, _LARGEST, _cases, f"cannot write the reference {path} with this case")


def _read(path: Path) -> list[dict[str, Any]]:
    return archives.load(path, _LARGEST, _cases, f"cannot read the reference {path}")


def _cases(archive: Any) -> list[dict[str, Any]]:
    index = archives.index_of(archive, "index")
    if index.get("format") != _FORMAT:
        raise bise.BiseError("it was not written by 'bise bench --save-reference'")
    if index["version"] != _VERSION:
        raise bise.BiseError(f"it has version {index['version']}, and this Bise reads {_VERSION}")
    array = functools.cache(archive.__getitem__)
    return [_case(case, array) for case in index["cases"]]


def _case(case: dict[str, Any], array: Callable[[str], Any]) -> dict[str, Any]:
    def digest(shape: list[int], scale: float, number: int) -> _Digest:
        columns, means = array(f"columns{number}"), array(f"means{number}")
        expected = (min(shape[0], _COLUMNS), *shape[1:]), min(shape[0], _BLOCKS)
        if (columns.shape, len(means)) != expected:
            raise ValueError(f"digest {number} does not have its field's shape")
        return _Digest(tuple(shape), scale, columns, means)

    subjects = {
        subject: {name: digest(**entry) for name, entry in dict(fields).items()}
        for subject, fields in dict(case["subjects"]).items()
    }
    identity = dict(case["identity"])
    return {"experiment": case["experiment"], "identity": identity, "subjects": subjects}
