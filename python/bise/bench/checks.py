"""Whether a run's prognostic fields can be trusted."""

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

import bise

type Fields = Mapping[str, npt.NDArray[np.float64]]

STEPS = 3
"""The tolerances hold after this many time steps."""

# Of each field's largest magnitude. The winds are small differences of large terms.
TOLERANCES = {"vn": 1e-8, "w": 1e-5, "rho": 1e-10, "exner": 1e-10, "theta_v": 1e-10}


def require_finite(backend: str, fields: Fields) -> None:
    for name, values in fields.items():
        wrong = np.argwhere(~np.isfinite(values))
        if len(wrong):
            point, level = wrong[0]
            raise bise.BiseError(
                f"the state on '{backend}' did not stay finite: {name} is {values[point, level]} "
                f"at point {point}, level {level} ({len(wrong):,} such values)"
            )


def require_agreement(backend: str, fields: Fields, reference: str, expected: Fields) -> float:
    """Return the largest difference, as a share of its field's largest magnitude."""
    largest = 0.0
    for name, tolerance in TOLERANCES.items():
        differences = np.abs(fields[name] - expected[name])
        scale = max(float(np.abs(expected[name]).max()), np.finfo(np.float64).tiny)
        difference = float(differences.max()) / float(scale)
        if not difference <= tolerance:
            point, level = np.unravel_index(differences.argmax(), differences.shape)
            raise bise.BiseError(
                f"'{backend}' and '{reference}' disagree: {name} differs by {difference:.1e} of "
                f"its largest value at point {point}, level {level}; the limit is {tolerance:.0e}"
            )
        largest = max(largest, difference)
    return largest
