"""Whether the fields that a backend computed can be trusted."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

import bise
from bise.checking import verdicts
from bise.checking.verdicts import Verdict
from bise.checking.verdicts import place as place

type Fields = Mapping[str, npt.NDArray[Any]]
type Tolerances = Mapping[str, float]
type Check = dict[str, Any]
"""A record's `check`."""

STEPS = 3
"""The tolerances hold after this many time steps."""

# Of each field's largest magnitude. The winds are small differences of large terms.
TOLERANCES = {"vn": 1e-8, "w": 1e-5, "rho": 1e-10, "exner": 1e-10, "theta_v": 1e-10}
MOIST_TOLERANCES = TOLERANCES | dict.fromkeys(("qv", "qc", "qi", "qr", "qs", "qg"), 1e-8)


@dataclasses.dataclass(frozen=True)
class Witness:
    """Something that knows what the fields should be."""

    name: str
    judge: Callable[[Fields], list[Verdict]]

    @classmethod
    def of(cls, name: str, expected: Fields, tolerances: Tolerances) -> "Witness":
        def judge(fields: Fields) -> list[Verdict]:
            limits = tolerances.items()
            return [verdicts.judge(key, fields[key], expected[key], limit) for key, limit in limits]

        return cls(name, judge)

    def compare(self, backend: str, fields: Fields) -> float:
        """Returns the largest difference, or raises the first that passes its limit."""
        found = self.judge(fields)
        if fault := _fault(backend, self.name, found):
            raise bise.BiseError(fault)
        return _largest(found)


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
        checks[backend] = check(backend, fields, witnesses, needed)
    return checks


def check(backend: str, fields: Fields, witnesses: Sequence[Witness], needed: int) -> Check:
    """The fields pass if `needed` of the witnesses agree with them."""
    found = {witness.name: witness.judge(fields) for witness in witnesses}
    faults = {name: fault for name in found if (fault := _fault(backend, name, found[name]))}
    agreeing = [name for name in found if name not in faults]
    if len(agreeing) < needed:
        first = next(iter(faults))
        return wrong(faults[first]) | {"against": ", ".join(faults), "fields": _worst(found[first])}
    if not agreeing:
        return {"status": "unchecked"}
    every = [verdict for name in agreeing for verdict in found[name]]
    passed = {"status": "passed", "against": ", ".join(agreeing), "error": _largest(every)}
    return passed | {"fields": _worst(every)}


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
    return Witness.of(reference, expected, tolerances).compare(backend, fields)


def _fault(backend: str, witness: str, found: Sequence[Verdict]) -> str | None:
    for each in found:
        if each.is_wrong:
            return f"'{backend}' and '{witness}' disagree: {each}; the limit is {each.limit:.0e}"
    return None


def _largest(found: Iterable[Verdict]) -> float:
    return max((each.difference for each in found), default=0.0)


def _worst(found: Iterable[Verdict]) -> list[dict[str, Any]]:
    """Each field's, among several witnesses' verdicts."""
    worst: dict[str, Verdict] = {}
    for each in found:
        known = worst.get(each.name, each)
        worst[each.name] = max(known, each, key=lambda v: (v.difference, not v.identical))
    return [each.recorded() for each in worst.values()]
