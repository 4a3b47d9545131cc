"""The moist model as an experiment."""

import numpy as np
import pytest

import bise
from bise import experiments
from bise.bench import setup
from bise.bench.request import Request
from bise.experiments import configs
from bise.experiments.case import Case
from bise.patches.icon4py import compiling

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Field View Program")

TRACERS = ("qv", "qc", "qr", "qs", "qi", "qg")


def test_each_granule_does_its_part_and_a_restored_step_repeats(data):
    experiment = experiments.from_grid(str(data / "regional_small.nc"), 40, moist=True)
    with compiling.watched(on_demand=True):
        case = Case(experiments.prepare(experiment).start(), bise.cpu)
    case.step()
    saved, states = case.save(), [case.prognostics()]
    for part in case.parts:
        getattr(case, part)()
        states.append(case.prognostics())
    changed = {
        part: {name for name in before if not np.array_equal(before[name], after[name])}
        for part, before, after in zip(case.parts, states, states[1:], strict=False)
    }
    assert changed["dycore"] == {"vn", "w", "rho", "exner", "theta_v"}
    assert changed["tracers"] == set(TRACERS)
    assert changed["microphysics"] == {*TRACERS, "exner", "theta_v"}
    assert 0.2 < (states[0]["qs"].max(axis=1) > 1e-7).mean() < 0.5
    assert all(0 < states[-1][name].max() < 0.03 for name in TRACERS)

    case.restore(saved)
    case.step()
    for name, values in case.prognostics().items():
        np.testing.assert_array_equal(values, states[-1][name], err_msg=name)


def test_it_is_another_case_than_the_dry_one(data):
    def facts(moist):
        request = Request(grid=str(data / "regional_small.nc"), moist=moist)
        prepared = experiments.prepare(setup.experiment(request), cases=[])
        return prepared.facts(), prepared.memory.case_bytes

    (dry, less), (moist, more) = facts(False), facts(True)
    assert moist["experiment"] == "regional_small-moist"
    assert moist["options_id"] != dry["options_id"]
    assert more > less


def test_a_namelist_leaves_it_moist(data):
    assert experiments.load("moist_wave", namelist=data / "partial.nml").options.moist


def test_what_it_cannot_go_with_is_refused(tmp_path):
    path = tmp_path / "wet.toml"
    path.write_text('version = 1\nbase = "moist_wave"\nprepare_advection = false\n')
    with pytest.raises(bise.BiseError, match="'moist' needs the fluxes"):
        configs.check(experiments.load(path).options, 80)
    with pytest.raises(bise.BiseError, match="--moist goes with --grid"):
        setup.experiment(Request(experiment="mch_icon-ch2", moist=True))
