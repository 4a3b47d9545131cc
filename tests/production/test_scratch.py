"""Which of the granules' fields are scratch. `tests/mpi` does the same on a divided global grid."""

import dataclasses

import pytest
from icon4py.model.atmosphere.diffusion import diffusion_states
from icon4py.model.atmosphere.dycore import solve_nonhydro

import bise
import poison
import whole_step_identity as identity
from bise import patches
from bise.activation import granules
from bise.experiments.case import Case
from bise.experiments.wave import BaroclinicWave
from bise.patches.icon4py import compiling
from rare_branches import IAU, SECOND_ORDER_DAMPING

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Field View Program")


@pytest.fixture(scope="module")
def wave(data):
    return BaroclinicWave(data / "regional_small.nc", 40, mountains=True)


def built(wave, **dycore):
    with compiling.watched(on_demand=True):
        return Case(wave, bise.cpu, **dycore)


@pytest.fixture(scope="module")
def case(wave):
    return built(wave, iau_init=True)


def eventful(case):
    """The diffusion before the first step, then steps that differ in every argument."""
    diagnostics = diffusion_states.initialize_diffusion_diagnostic_state(
        grid=case.granules.diffusion._grid, allocator=bise.cpu.allocator
    )
    yield case.granules.diffusion.run(diagnostics, case.states.current, 60.0, initial_run=True)
    yield from poison.time_steps(IAU | SECOND_ORDER_DAMPING, {"lprep_adv": False})(case)
    for case.substeps in (6, 5):
        yield from poison.time_steps({})(case)


def test_no_call_reads_what_an_earlier_one_left_in_scratch(case):
    declared = identity.scratch(case)
    assert {"dycore.z_vn_avg", "diffusion.w_tmp"} <= declared.keys()
    assert poison.spoiled(case, declared, eventful) == []


def test_nor_with_the_other_damping_and_diffusion(wave, monkeypatch):
    diffusion = {"apply_to_temperature": False, "shear_type": 2}
    monkeypatch.setattr(wave, "options", dataclasses.replace(wave.options, diffusion=diffusion))
    other = built(wave, divdamp_type=32, divdamp_order=2)
    declared = identity.scratch(other)
    del declared["diffusion.theta_v_tmp"]  # Nothing writes it now.
    assert poison.spoiled(other, declared, poison.time_steps({}, SECOND_ORDER_DAMPING)) == []


def test_the_poison_finds_a_field_that_carries_over(case):
    path = "dycore.rayleigh_damping_factor"
    assert path not in identity.scratch(case)
    found = poison.spoiled(case, {path: case.changing()[path]}, poison.time_steps({}))
    assert any(line.startswith("states.0.w differs") for line in found)


def test_another_source_declares_nothing(case, monkeypatch):
    monkeypatch.setattr(patches, "fingerprint", lambda module: "another release")
    with pytest.warns(UserWarning, match=r"scratch fields with ICON4Py 0\.4\.1: the source of"):
        assert identity.scratch(case) == {}


def test_a_subclass_declares_nothing():
    class Nosy(solve_nonhydro.SolveNonhydro):
        def __init__(self):
            pass

    with pytest.warns(UserWarning, match="Nosy is not the granule"):
        assert granules.dycore_scratch(Nosy()) == {}
