import pytest

import bise
from bise.bench import patterns

PREDICTOR = "vertically_implicit_solver_at_predictor_step"
CORRECTOR = "vertically_implicit_solver_at_corrector_step"
GRADIENT = "compute_rho_theta_pgrad_and_update_vn"
KNOWN = [PREDICTOR, CORRECTOR, GRADIENT, "copy", "copy_field"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dy_15_to_28_predictor", [GRADIENT]),
        ("dy_39_to_60, DY_41_TO_60", [PREDICTOR, CORRECTOR]),
        ("copy", ["copy"]),
        ("solver", [PREDICTOR, CORRECTOR]),
        ("*_at_[pq]*", [PREDICTOR]),
        ("all", KNOWN),
        ("dy_39_to_60[a=True,b=1],field", [PREDICTOR, "copy_field"]),
    ],
)
def test_programs(text, expected):
    assert [name for each in patterns.parse([text]) for name in each.programs(KNOWN)] == expected


def test_flags_pick_variants():
    (pattern,) = patterns.parse(["solver[first = true, last=False]"])
    assert pattern.admits({"first": True, "last": False, "other": True})
    assert not pattern.admits({"first": True, "last": True})
    assert not pattern.admits({"first": True})


@pytest.mark.parametrize("text", ["", "nothing", "copy*x"])
def test_no_match_lists_the_programs(text):
    with pytest.raises(bise.BiseError, match=f"no program matches .* {GRADIENT}, copy, "):
        patterns.parse([text])[0].programs(KNOWN)
