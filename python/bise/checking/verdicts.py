"""Says of a field whether it has the expected bits, or else its largest difference and where."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from bise._core import BiseError

type Place = Callable[[Sequence[Any]], str]
"""Puts an index of a field's array in words."""

# Backends differ in fused multiply-adds and in their mathematical libraries.
_DEFAULT_TOLERANCES = {"float32": 1e-4, "float64": 1e-10}


@dataclasses.dataclass(frozen=True)
class Verdict:
    name: str
    identical: bool | None
    """None if only a part of the expected field is known, and that is equal."""
    difference: float
    """The largest, as a share of the expected field's largest magnitude."""
    place: str
    limit: float
    is_partial: bool = False
    """Whether it differs only where the expected values are not known."""

    @property
    def is_wrong(self) -> bool:
        return not self.difference <= self.limit or (self.is_partial and self.limit == 0)

    def __str__(self) -> str:
        if self.identical:
            return f"{self.name} is bit-identical"
        amount = f"by {self.difference:.1e} of its largest value " if self.difference else ""
        return f"{self.name} differs {amount}{self.place}"

    def recorded(self) -> dict[str, Any]:
        """As a record's check has it."""
        kept = {key: value for key, value in vars(self).items() if key != "is_partial"}
        return kept | {"wrong": self.is_wrong}


def place(index: Sequence[Any]) -> str:
    words = ("point", "level") if len(index) == 2 else ("index",) * len(index)
    return ", ".join(f"{word} {at}" for word, at in zip(words, index, strict=True))


def coordinates(field: Any, index: Sequence[Any]) -> dict[str, int]:
    """Each dimension's, for an index of the field's array."""
    return {
        dim.value: int(offset) + (points.start if isinstance(points.start, int) else 0)
        for (dim, points), offset in zip(field.domain, index, strict=False)
    }


def place_in(field: Any) -> Place:
    return lambda index: ", ".join(f"{dim} {at}" for dim, at in coordinates(field, index).items())


def judge(name: str, values: Any, expected: Any, limit: float, words: Place = place) -> Verdict:
    if values.shape != expected.shape:
        return of_other_shape(name, values.shape, expected.shape, limit)
    if are_identical(values, expected):
        return Verdict(name, True, 0.0, "", limit)
    difference, at = largest_difference(values, expected, scale(expected))
    where = f"at {words(at)}" if difference else "only in its type, the signs of zeros, or NaNs"
    return Verdict(name, False, difference, where, limit)


def of_other_shape(name: str, shape: Any, expected: Any, limit: float) -> Verdict:
    return Verdict(name, False, math.inf, f"as its shape is {shape}, not {expected}", limit)


def are_identical(a: npt.NDArray[Any], b: npt.NDArray[Any]) -> bool:
    bits = f"u{a.itemsize}"
    return a.dtype == b.dtype and np.array_equal(a.view(bits), b.view(bits))


def limit_for(dtype: np.dtype[Any], tolerance: float | None) -> float:
    """Integers and flags must be equal."""
    if dtype.name not in _DEFAULT_TOLERANCES:
        return 0.0
    return _DEFAULT_TOLERANCES[dtype.name] if tolerance is None else tolerance


def require_tolerance(tolerance: float | None, whose: str = "the") -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise BiseError(f"{whose} tolerance must be zero or more, not {tolerance}")


def scale(values: npt.NDArray[Any]) -> float:
    magnitudes = np.abs(values, dtype=np.float64)
    return float(magnitudes.max(initial=np.finfo(np.float64).tiny, where=np.isfinite(magnitudes)))


def largest_difference(values: Any, expected: Any, scale: float) -> tuple[float, tuple[Any, ...]]:
    """As a share of `scale`, and its index. The same infinity or NaN on both sides is none."""
    if not values.size:
        return 0.0, ()
    with np.errstate(invalid="ignore"):
        differences = np.asarray(np.abs(np.subtract(values, expected, dtype=np.float64)))
    if values.dtype.kind in "iu":  # Large ones that differ may be one float.
        differences = np.maximum(differences, values != expected)
    if not np.isfinite(differences.max()):
        differences[(values == expected) | (np.isnan(values) & np.isnan(expected))] = 0
    at = np.unravel_index(differences.argmax(), differences.shape)
    return float(differences[at]) / scale, at
