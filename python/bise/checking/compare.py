"""Finds the first point at which a call's fields differ from the reference's."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import gt4py.next as gtx
import numpy as np
import numpy.typing as npt

from bise.checking import snapshot, verdicts

type Values = Mapping[str, npt.NDArray[Any]]


@dataclasses.dataclass(frozen=True)
class Difference:
    field: str
    index: dict[str, int]
    """Each dimension's coordinate."""
    value: float
    expected: float
    count: int
    """How many of the field's points differ."""

    def describe(self, backend: str, reference: str) -> str:
        place = ", ".join(f"{dimension} {at}" for dimension, at in self.index.items())
        return (
            f"'{self.field}' at [{place}] is {self.value!r} on {backend}, but {self.expected!r} on "
            f"{reference} ({self.count:,} of its points differ)"
        )


def named_fields(parameters: Sequence[str], args: Sequence[Any]) -> dict[str, Any]:
    """The fields among the arguments, under names such as `out[1]`."""
    return {
        name: leaf
        for parameter, value in zip(parameters, args, strict=True)
        for name, leaf in snapshot.named_leaves(parameter, value)
        if isinstance(leaf, gtx.Field)
    }


def first_difference(
    fields: Mapping[str, Any], expected: Values, tolerance: float | None
) -> Difference | None:
    for name, field in fields.items():
        values, wanted = np.asarray(field.asnumpy()), expected[name]
        wrong = _differs(values, wanted, tolerance)
        if wrong.any():
            at = np.unravel_index(wrong.argmax(), wrong.shape)
            index = verdicts.coordinates(field, at)
            return Difference(name, index, values[at].item(), wanted[at].item(), int(wrong.sum()))
    return None


def _differs(values: Any, wanted: Any, tolerance: float | None) -> npt.NDArray[np.bool_]:
    if values.dtype.kind != "f":
        return np.asarray(values != wanted)
    tolerance = verdicts.limit_for(values.dtype, tolerance)
    scale = float(np.abs(wanted).max(initial=0, where=np.isfinite(wanted)))
    with np.errstate(all="ignore"):
        return ~np.asarray(np.isclose(values, wanted, 0, tolerance * scale, equal_nan=True))
