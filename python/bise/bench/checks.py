"""Whether the fields that a backend computed can be trusted."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

import bise

type Fields = Mapping[str, npt.NDArray[Any]]
type Tolerances = Mapping[str, float]
type Check = dict[str, Any]
"""A record's `check`."""

STEPS = 3
"""The tolerances hold after this many time steps."""

# Of each field's largest magnitude. The winds are small differences of large terms.
TOLERANCES = {"vn": 1e-8, "w": 1e-5, "rho": 1e-10, "exner": 1e-10, "theta_v": 1e-10}


@dataclasses.dataclass(frozen=True)
class Witness:
    """Something that knows what the fields should be."""

    name: str
    compare: Callable[[str, Fields], float]
    """Like `require_agreement`, given the backend's name and its fields."""

    @classmethod
    def of(cls, name: str, expected: Fields, tolerances: Tolerances) -> "Witness":
        return cls(name, lambda who, got: require_agreement(who, got, name, expected, tolerances))


def judge(
    states: Mapping[str, Fields], arbiters: Sequence[Witness], tolerances: Tolerances
) -> dict[str, Check]:
    """A backend must agree with every arbiter, or where it has none, with half of the others.

    So of two that disagree both count as wrong: nothing says which is.
    """
    peers = [Witness.of(name, fields, tolerances) for name, fields in states.items()]
    checks = {}
    for backend, fields in states.items():
        witnesses = [each for each in arbiters if each.name != backend]
        needed = len(witnesses)
        if not witnesses:
            witnesses = [each for each in peers if each.name != backend]
            needed = (len(witnesses) + 1) // 2
        errors, faults = {}, {}
        for witness in witnesses:
            try:
                errors[witness.name] = witness.compare(backend, fields)
            except bise.BiseError as fault:
                faults[witness.name] = str(fault)
        if len(errors) < needed:
            checks[backend] = wrong(next(iter(faults.values()))) | {"against": ", ".join(faults)}
        elif errors:
            against, error = ", ".join(errors), max(errors.values())
            checks[backend] = {"status": "passed", "against": against, "error": error}
        else:
            checks[backend] = {"status": "unchecked"}
    return checks


def wrong(detail: str) -> Check:
    return {"status": "wrong", "detail": detail}


def require_finite(backend: str, fields: Fields) -> None:
    for name, values in fields.items():
        wrong = np.argwhere(~np.isfinite(values))
        if len(wrong):
            raise bise.BiseError(
                f"the state on '{backend}' did not stay finite: {name} is {values[*wrong[0]]} "
                f"at {place(wrong[0])} ({len(wrong):,} such values)"
            )


def require_agreement(
    backend: str,
    fields: Fields,
    reference: str,
    expected: Fields,
    tolerances: Tolerances = TOLERANCES,
) -> float:
    """Return the largest difference, as a share of its field's largest magnitude."""
    differences = {}
    for name in tolerances:
        difference, at = largest_difference(fields[name], expected[name], scale(expected[name]))
        differences[name] = difference, f"at {place(at)}"
    return require_within(backend, reference, differences, tolerances)


def require_within(
    backend: str, reference: str, found: Mapping[str, tuple[float, str]], tolerances: Tolerances
) -> float:
    """`found` has each field's difference, and where it is. Returns the largest."""
    for name, (difference, where) in found.items():
        if not difference <= tolerances[name]:
            raise bise.BiseError(
                f"'{backend}' and '{reference}' disagree: {name} differs by {difference:.1e} of "
                f"its largest value {where}; the limit is {tolerances[name]:.0e}"
            )
    return max((difference for difference, _ in found.values()), default=0.0)


def scale(values: npt.NDArray[Any]) -> float:
    magnitudes = np.abs(values, dtype=np.float64)
    return float(magnitudes.max(initial=np.finfo(np.float64).tiny, where=np.isfinite(magnitudes)))


def largest_difference(values: Any, expected: Any, scale: float) -> tuple[float, tuple[Any, ...]]:
    """As a share of `scale`, and its index. The same infinity or NaN on both sides is none."""
    if not values.size:
        return 0.0, ()
    with np.errstate(invalid="ignore"):
        differences = np.abs(np.subtract(values, expected, dtype=np.float64))
    if not np.isfinite(differences.max()):
        differences[(values == expected) | (np.isnan(values) & np.isnan(expected))] = 0
    at = np.unravel_index(differences.argmax(), differences.shape)
    return float(differences[at]) / scale, at


def place(index: Any) -> str:
    words = ("point", "level") if len(index) == 2 else ("index",) * len(index)
    return ", ".join(f"{word} {at}" for word, at in zip(words, index, strict=True))
