"""Unmodified ICON4Py on Bise, against states that GTFN computed."""

import contextlib
import shutil

import netCDF4
import numpy as np
import pytest
from gt4py.next.instrumentation import hooks

import bise
import bise.testing
import kernel_hashes
import rare_branches
import variants
from bise import _core, toolchain
from bise.experiments.case import Case
from bise.experiments.wave import BaroclinicWave
from rare_branches import IAU, SECOND_ORDER_DAMPING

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
    assert_matches(case, expected_file)


def assert_matches(case, expected_file):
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


@pytest.fixture(scope="module")
def over_mountains(mountains):
    """The case after three steps, and the IR of each different call."""
    calls = set()
    case = Case(mountains, bise.testing.reporting_cpu(calls.add))
    for _ in range(3):
        case.step()
    return case, calls


def test_mountains_match_gtfn(over_mountains, data):
    assert_matches(over_mountains[0], data / "regional_small-40-mountains.npz")


@pytest.mark.parametrize(("capability", "shared_kib"), [(90, 227), (80, 163)], ids=["H100", "A100"])
def test_cuda_of_both_granules_compiles_and_fits(over_mountains, capability, shared_kib):
    cuda = (toolchain.nvrtc_path(), capability)
    plans = [_core.report_plan(ir, gpu=True, cuda=cuda) for ir in over_mountains[1]]
    kernels = [kernel for plan in plans for kernel in plan.kernels]
    solvers = [kernel for kernel in kernels if "implicit_solver" in kernel.name]
    assert any(kernel.tile_bytes for kernel in solvers)
    for kernel in kernels:
        assert 0 < kernel.registers * kernel.threads <= 65536, kernel.name
        assert kernel.tile_bytes <= shared_kib * 1024, kernel.name
        assert not kernel.tiles_spilled, kernel.name


@pytest.fixture(scope="module")
def rare(mountains):
    """A case before a step with rare branches, and what records its programs' variants."""
    recorder = variants.Recorder(runs=True)
    case = rare_branches.perturbed(mountains, recorder.backend)
    return case, case.save(), recorder


def test_rare_branches_run_and_match_gtfn(rare, data):
    case, start, recorder = rare
    case.restore(start)
    recorder.runs = True
    diffused = []

    @contextlib.contextmanager
    def count_fast_edges(program, args, offset_provider, enable_jit, kwargs):
        if program.__name__ == "compute_advection_in_horizontal_momentum":
            given = {name: getattr(value, "ndarray", value) for name, value in kwargs.items()}
            cells = given["contravariant_corrected_w_at_cells_on_model_levels"]
            w = np.einsum("en,enk->ek", given["c_lin_e"], cells[offset_provider["E2C"].ndarray])
            fast = np.abs(w) > given["cfl_w_limit"] * given["ddqz_z_full_e"]
            edges = slice(given["horizontal_start"], given["horizontal_end"])
            diffused.append(given["apply_extra_diffusion_on_vn"] * fast[edges, 20:35].sum())
        yield

    hooks.program_call_context.register(count_fast_edges, name="count")
    try:
        rare_branches.step(case, IAU | SECOND_ORDER_DAMPING)
    finally:
        hooks.program_call_context.remove("count")
    assert_matches(case, data / "regional_small-40-rare-branches.npz")
    assert case.diagnostics.max_vertical_cfl > 0.85, "w is clipped"
    assert sum(diffused) > 1000, "vn gets extra diffusion"
    with_both = case.prognostics()["vn"].copy()
    for other in (IAU, SECOND_ORDER_DAMPING):
        case.restore(start)
        without = rare_branches.step(case, other).prognostics()["vn"]
        assert np.abs(without - with_both).max() > 1e-3
    case.restore(start)
    again = rare_branches.step(case, IAU | SECOND_ORDER_DAMPING).prognostics()["vn"]
    assert (again == with_both).all(), "the differences come from the options alone"


def test_kernels_are_those_of_the_stored_list(mountains, rare):
    case, start, recorder = rare
    case.restore(start)
    found = kernel_hashes.of_programs(variants.of_all_granules(mountains, case, recorder))
    if changes := kernel_hashes.differences(kernel_hashes.stored(), found):
        advice = f"If that is intended, run `{kernel_hashes.COMMAND}` and commit the list."
        pytest.fail("\n".join([f"{len(changes)} kernels differ:", *changes, advice]), pytrace=False)


def test_grid_without_a_geometry_variable_is_named(data, tmp_path):
    path = shutil.copy(data / "regional_small.nc", tmp_path)
    with netCDF4.Dataset(path, "a") as file:
        file.renameVariable("dual_area", "other")
    with pytest.raises(bise.BiseError, match=r"regional_small\.nc as an ICON grid: dual_area"):
        BaroclinicWave(path, 10)
