"""Stored references: a digest of the fields that a trusted run computed.

A digest has some whole columns of a field, the mean of each block of points, so that no point goes
unseen, and a checksum of its bits. Small fields may be kept whole. The file is a NumPy archive:
`index` is JSON, and names the other arrays by number.
"""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import bise
from bise import archives, errors, files
from bise.bench import checks
from bise.checking import verdicts
from bise.checking.verdicts import Verdict

_FORMAT, _VERSION = "bise-reference", 1
_COLUMNS, _BLOCKS = 32, 512
_LARGEST = 2**30
_WHOLE_BYTES = 2**27
# Not the grid file's hash, since a grid that is generated again differs in its last bits.
_IDENTITY = ("cells", "levels", "precision", "stand_in", "topography", "time_step", "options_id")


@dataclasses.dataclass(frozen=True)
class _Digest:
    shape: tuple[int, ...]
    scale: float
    columns: Any
    means: Any
    checksum: str | None = None
    """Older files have none."""
    whole: Any = None

    @classmethod
    def of(cls, values: Any, *, whole: bool = False) -> "_Digest":
        starts = _spread(len(values), _BLOCKS)
        with np.errstate(invalid="ignore"):
            points = values.mean(axis=tuple(range(1, values.ndim)), dtype=np.float64)
            means = np.add.reduceat(points, starts) / np.diff(starts, append=len(values))
        columns = np.array(values[_spread(len(values), _COLUMNS)], np.float64)
        checksum = hashlib.sha256(np.ascontiguousarray(values)).hexdigest()
        scale, kept = verdicts.scale(values), np.array(values) if whole else None
        return cls(values.shape, scale, columns, means, checksum, kept)

    def judge(self, name: str, values: Any, limit: float, words: verdicts.Place) -> Verdict:
        """`values` should be those that this is a digest of."""
        if self.whole is not None:
            return verdicts.judge(name, values, self.whole, limit, words)
        if values.shape != self.shape:
            return verdicts.of_other_shape(name, values.shape, self.shape, limit)
        found, count = _Digest.of(values), self.shape[0]
        if found.checksum == self.checksum:
            return Verdict(name, True, 0.0, "", limit)
        in_column, at = verdicts.largest_difference(found.columns, self.columns, self.scale)
        in_mean, (block,) = verdicts.largest_difference(found.means, self.means, self.scale)
        if not (in_column or in_mean):
            if self.checksum is None:
                return Verdict(name, None, 0.0, "", limit)
            where = "in bits that the reference keeps only as a checksum"
            return Verdict(name, False, 0.0, where, limit, is_partial=True)
        if np.isnan(in_column) or in_column >= in_mean:
            where = f"at {words((_spread(count, _COLUMNS)[at[0]], *at[1:]))}"
            return Verdict(name, False, in_column, where, limit)
        where = f"in the mean of the points from {_spread(count, _BLOCKS)[block]}"
        return Verdict(name, False, in_mean, where, limit)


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

    def subjects(self) -> dict[str, list[str]]:
        """Each with the names of its fields."""
        return {subject: list(digests) for subject, digests in self._digests.items()}

    def witnesses(
        self,
        subject: str,
        tolerances: checks.Tolerances,
        places: Mapping[str, verdicts.Place] | None = None,
    ) -> list[checks.Witness]:
        """One if the file has all these fields of `subject`, else none."""
        digests, name = self._digests.get(subject, {}), f"reference {self._path.name}"

        def judge(fields: checks.Fields) -> list[Verdict]:
            return [
                digests[key].judge(key, fields[key], limit, (places or {}).get(key, verdicts.place))
                for key, limit in tolerances.items()
            ]

        return [checks.Witness(name, judge)] if digests.keys() >= tolerances.keys() else []

    def put(self, subject: str, fields: checks.Fields, *, whole: bool = False) -> None:
        """With `whole`, fields that are small together are kept in full."""
        whole = whole and sum(values.nbytes for values in fields.values()) <= _WHOLE_BYTES
        self._digests[subject] = {key: _Digest.of(fields[key], whole=whole) for key in fields}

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
    numbers = itertools.count()

    def entry(digest: _Digest) -> dict[str, Any]:
        number = next(numbers)
        arrays.update({f"columns{number}": digest.columns, f"means{number}": digest.means})
        if is_whole := digest.whole is not None:
            arrays[f"whole{number}"] = digest.whole
        kept = {"shape": digest.shape, "scale": digest.scale, "number": number}
        return kept | {"checksum": digest.checksum, "whole": is_whole}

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
    def digest(
        shape: list[int],
        scale: float,
        number: int,
        checksum: str | None = None,
        whole: bool = False,
    ) -> _Digest:
        columns, means = array(f"columns{number}"), array(f"means{number}")
        expected = (min(shape[0], _COLUMNS), *shape[1:]), min(shape[0], _BLOCKS)
        if (columns.shape, len(means)) != expected:
            raise ValueError(f"digest {number} does not have its field's shape")
        values = array(f"whole{number}") if whole else None
        if values is not None and (values.shape != tuple(shape) or values.dtype.kind not in "biuf"):
            raise ValueError(f"field {number} does not have its shape, or holds no numbers")
        return _Digest(tuple(shape), scale, columns, means, checksum, values)

    subjects = {
        subject: {name: digest(**entry) for name, entry in dict(fields).items()}
        for subject, fields in dict(case["subjects"]).items()
    }
    identity = dict(case["identity"])
    return {"experiment": case["experiment"], "identity": identity, "subjects": subjects}
