"""Unmodified ICON4Py on Bise, against states that GTFN computed."""

import shutil

import netCDF4
import numpy as np
import pytest

import bise
import bise.testing
from bise.bench.case import Case
from bise.bench.wave import BaroclinicWave

# Of each field's largest magnitude.
TOLERANCES = {"vn": 1e-8, "w": 1e-5, "rho": 1e-10, "exner": 1e-10, "theta_v": 1e-10}

# ICON4Py's factories divide by zero in boundary rows, and run a few operators in NumPy.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Field View Program")


@pytest.fixture(scope="module")
def smooth(data):
    return BaroclinicWave(data / "regional_small.nc", 40)


@pytest.fixture(scope="module")
def mountains(data):
    return BaroclinicWave(data / "regional_small.nc", 40, mountains=True)


def assert_third_step_matches(case, expected_file):
    for _ in range(3):
        case.step()
    fields = case.prognostics()
    with np.load(expected_file) as expected:
        for name, tolerance in TOLERANCES.items():
            np.testing.assert_allclose(
                fields[name][expected[f"{name}_index"]],
                expected[name],
                rtol=0,
                atol=tolerance * np.abs(expected[name]).max(),
                equal_nan=False,
                err_msg=name,
            )


def test_smooth_ground_matches_gtfn(smooth, data):
    assert_third_step_matches(Case(smooth, bise.cpu), data / "regional_small-40.npz")


def test_mountains_match_gtfn(mountains, data):
    assert_third_step_matches(Case(mountains, bise.cpu), data / "regional_small-40-mountains.npz")


def test_cuda_of_both_granules_compiles(mountains, data):
    # Once the C kernels exist, whatever else gets compiled is CUDA.
    Case(mountains, bise.cpu).step()
    before = bise.statistics().kernels_compiled
    case = Case(mountains, bise.testing.cuda_compile_only)
    assert_third_step_matches(case, data / "regional_small-40-mountains.npz")
    assert bise.statistics().kernels_compiled > before


def test_cases_share_no_state(smooth):
    stepped = Case(smooth, bise.cpu)
    initial = stepped.prognostics()
    stepped.step()
    assert not np.array_equal(stepped.prognostics()["vn"], initial["vn"])
    for name, values in Case(smooth, bise.cpu).prognostics().items():
        np.testing.assert_array_equal(values, initial[name])


def test_grid_without_a_geometry_variable_is_named(data, tmp_path):
    path = shutil.copy(data / "regional_small.nc", tmp_path)
    with netCDF4.Dataset(path, "a") as file:
        file.renameVariable("dual_area", "other")
    with pytest.raises(bise.BiseError, match=r"regional_small\.nc as an ICON grid: dual_area"):
        BaroclinicWave(path, 10)
