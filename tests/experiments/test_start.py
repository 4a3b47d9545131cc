"""A small stand-in with the options of `mch_icon-ch1_medium`, from its factories to its steps."""

import dataclasses
import gc
import shutil

import netCDF4
import numpy as np
import pytest
from gt4py.next.embedded.nd_array_field import NdArrayField

import bise
from bise import _core, experiments, patches
from bise.experiments import identity, topography
from bise.experiments import wave as waves
from bise.experiments.case import Case
from bise.patches.icon4py import blocks, compiling, fast_fields, fast_wave

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Field View Program")


@pytest.fixture(scope="module")
def prepared():
    experiment = experiments.load("mch_icon-ch1_medium", levels=30)
    grid = dataclasses.replace(experiment.grid, cells=1500)
    return experiments.prepare(dataclasses.replace(experiment, grid=grid))


@pytest.fixture(scope="module")
def start(prepared):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_ELEMENTS", 4000)  # Several blocks, as on a large grid.
        return prepared.start()


@pytest.fixture(scope="module")
def case_and_bytes(start):
    def bytes_in_fields():
        gc.collect()
        fields = [each for each in gc.get_objects() if NdArrayField in type.mro(type(each))]
        return sum({id(field.ndarray): field.ndarray.nbytes for field in fields}.values())

    before = bytes_in_fields()
    with compiling.watched(on_demand=True):
        case = Case(start, bise.cpu)
    case.step()
    return case, bytes_in_fields() - before


@pytest.fixture
def case(case_and_bytes):
    return case_and_bytes[0]


def test_shortcuts_give_icon4pys_own_fields(prepared, start, monkeypatch):
    fast_fields.PATCH.check()
    fast_wave.PATCH.check()
    monkeypatch.setattr(patches, "fingerprint", lambda function: "changed upstream")
    monkeypatch.setenv("BISE_STATIC_LIMIT_MB", "0")
    with pytest.warns(patches.LeftOut) as caught:
        own = prepared.start()
    left_out = sum(each.category is patches.LeftOut for each in caught)
    assert left_out == len(fast_fields.PATCH.sources) + 1  # And the wave.
    assert not own.from_cache
    for name, expected in own.arrays.items():
        tolerance = 1e-13 * np.abs(expected.values).max() if name.startswith("state/") else 0
        np.testing.assert_allclose(
            start.arrays[name].values, expected.values, rtol=0, atol=tolerance, err_msg=name
        )


def test_mountains_take_every_terrain_branch(start):
    for name in ("zd_diffcoef", "vertoffset_gradp", "distance_for_pressure_gradient_extrapolation"):
        assert np.count_nonzero(start.arrays[f"metrics/{name}"].values) > 100, name
    assert start.arrays["metrics/nflat_gradp"].values < 25


def test_state_stays_tame(case):
    # Later, waves over the steep ground grow whatever the time step, as no turbulence damps them.
    for _ in range(round(170 / case.time_step)):
        case.step()
    fields = case.prognostics()
    assert 1 < np.abs(fields["w"]).max() < 20
    assert np.abs(fields["vn"]).max() < 50


@pytest.mark.parametrize("first", [0, 2, 4])
def test_restored_case_repeats_bit_for_bit(case, first):
    def finish():
        for index in range(first, case.substeps):
            case.substep(index)
        case.diffusion()
        return case.prognostics()

    for index in range(first):
        case.substep(index)
    saved, before = case.save(on_host=first == 2), case.prognostics()
    expected = finish()
    assert (expected["vn"] != before["vn"]).any()
    case.step()
    case.substep(0)
    case.restore(saved)
    np.testing.assert_equal(finish(), expected)


def test_estimate_is_what_a_case_takes(prepared, case_and_bytes):
    case, held = case_and_bytes
    assert prepared.memory.case_bytes == pytest.approx(held, rel=0.05)
    assert prepared.memory.saved_bytes == pytest.approx(case.save().nbytes, rel=0.05)


class Computed(Exception):
    pass


@pytest.fixture
def cached(prepared, start, monkeypatch):
    """Whether the start with these changes is in the cache."""

    def compute(*_arguments):
        raise Computed

    def cached(options=None, levels=30, **changes):
        options = dataclasses.replace(prepared.experiment.options, **options or {})
        experiment = dataclasses.replace(prepared.experiment, options=options, levels=levels)
        try:
            return (
                dataclasses.replace(prepared, experiment=experiment, **changes).start().from_cache
            )
        except Computed:
            return False

    monkeypatch.setattr(waves.BaroclinicWave, "_compute", compute)
    return cached


def test_cache_is_keyed_by_all_that_the_fields_depend_on(prepared, cached, tmp_path, monkeypatch):
    assert cached()
    assert cached({"time_step": 1.0, "diffusion": {}})
    assert not cached(levels=31)
    assert not cached(topography="flat")
    for change in ({"vertical": {}}, {"metrics": {}}, {"dycore": {}}):
        assert not cached(change)
    assert not cached({"interpolation": {"nudge_zone_width": 8}})
    assert not cached({"initial_state": {"u0": 30}})

    copy = tmp_path / "copy.nc"
    shutil.copy(prepared.grid_file, copy)
    assert cached(grid_file=copy)
    with netCDF4.Dataset(copy, "a") as file:
        file["edge_length"][7] *= 1.001
    assert not cached(grid_file=copy)
    ground = topography.synthetic(prepared.topography, prepared.grid_file).copy()
    assert cached(ground=ground.copy())
    ground[7] = np.nextafter(ground[7], 0) or 1e-300
    assert not cached(ground=ground)
    for owner, name, value in ((np, "__version__", "9.0"), (_core, "build_id", lambda: "other")):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            assert not cached()
    monkeypatch.setattr(identity, "of_software", lambda: "edited")
    assert not cached()


def test_ground_above_the_flat_levels_is_named(prepared):
    ground = np.full(prepared.cells, 8000.0)
    options = dataclasses.replace(prepared.experiment.options, vertical={"model_top_height": 7000})
    with pytest.raises(bise.BiseError, match="cannot set up the static fields"):
        waves.BaroclinicWave(prepared.grid_file, 30, ground=ground, options=options)
