import numpy as np
import pytest

import bise
from bise.bench import checks


def state():
    return {name: np.full((4, 3), 2.0) for name in ("vn", "w", "rho", "exner", "theta_v")}


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_value_that_is_not_finite_is_located(value):
    fields = state()
    fields["exner"][2, 1] = value
    with pytest.raises(bise.BiseError, match=f"'gpu' .* exner is {value} at point 2, level 1"):
        checks.require_finite("gpu", fields)


def test_difference_is_relative_to_the_largest_value():
    fields = state()
    fields["w"][0, 0] += 2e-6
    assert checks.require_agreement("a", fields, "b", state()) == pytest.approx(1e-6)


@pytest.mark.parametrize("error", [2e-9, np.nan])
def test_disagreement_is_located(error):
    fields = state()
    fields["rho"][3, 2] += error
    with pytest.raises(bise.BiseError, match=r"'a' and 'b' disagree: rho .* point 3, level 2"):
        checks.require_agreement("a", fields, "b", state())


def test_fields_that_are_zero_everywhere_agree():
    zeros = {name: 0 * values for name, values in state().items()}
    assert checks.require_agreement("a", zeros, "b", zeros) == 0


def test_each_field_gets_a_verdict():
    fields, expected = state(), state()
    fields["w"][1, 2] += 2e-6
    fields["vn"][0, 0], expected["vn"][0, 0] = -0.0, 0.0
    found = checks.judge({"a": fields, "b": expected}, [], checks.TOLERANCES)["a"]
    vn, w, rho, *_ = found["fields"]
    assert (found["status"], rho["identical"]) == ("passed", True)
    assert (vn["identical"], vn["difference"]) == (False, 0)
    assert (w["difference"], w["place"]) == (pytest.approx(1e-6), "at point 1, level 2")
