import netCDF4
import numpy as np
import pytest

import bise
from bise import experiments
from bise.experiments import extpar, grids, netcdf

HEIGHTS = np.arange(2664.0)


@pytest.fixture
def grid(place_grid):
    return place_grid("mch_opr_r4b7_DOM01.nc")


@pytest.fixture
def write(grid, tmp_path):
    def write(heights=HEIGHTS, change=lambda file: None, name="extpar_mch.nc", form="NETCDF4"):
        with netCDF4.Dataset(tmp_path / name, "w", format=form) as file:
            file.createDimension("cell", len(heights))
            file.createVariable("topography_c", "f4", "cell")[:] = heights
            change(file)
        return tmp_path / name

    return write


def centres(grid, transform):
    def add(file):
        for name, values in zip(("clon", "clat"), grids.read(grid, "clon", "clat"), strict=True):
            file.createVariable(name, "f4", "cell")[:] = transform(values)

    return add


def prepare(folder, **overrides):
    notes, experiment = [], experiments.load("mch_icon-ch2-small", **overrides)
    found = experiments.prepare(experiment, grid_dir=folder, cases=(), notify=notes.append)
    return found, "\n".join(notes)


def test_the_grids_own_file_is_found_among_others(write, grid, tmp_path):
    write(HEIGHTS[:100], name="extpar_another.nc")
    uuid = grids.describe(grid).uuid.upper().replace("-", "")
    write(change=lambda file: file.setncattr("uuidOfHGrid", uuid))
    found, notes = prepare(tmp_path)
    assert found.facts()["topography"] == "extpar extpar_mch.nc"
    np.testing.assert_array_equal(found.ground, HEIGHTS)
    assert "extpar_another.nc is the extpar file of another grid" in notes


def test_real_grid_without_one_gets_mountains_and_says_so(grid, tmp_path):
    found, notes = prepare(tmp_path)
    assert (found.stand_in, found.topography) == (False, "mountains")
    assert "there is no extpar file" in notes


def test_named_file_must_be_there_and_fit(write, tmp_path):
    with pytest.raises(bise.BiseError, match=r"none\.nc is not found"):
        prepare(tmp_path, extpar="none.nc")
    with pytest.raises(bise.BiseError, match=r"another grid.*100 cells, and the grid has 2,664"):
        prepare(tmp_path, extpar=write(HEIGHTS[:100]))


@pytest.mark.parametrize("unit", [np.asarray, np.degrees])
def test_centres_tell_grids_of_one_size_apart(write, grid, unit):
    np.testing.assert_array_equal(extpar.read(write(change=centres(grid, unit)), grid), HEIGHTS)
    with pytest.raises(bise.BiseError, match=r"another grid.*its cells lie elsewhere"):
        extpar.read(write(change=centres(grid, lambda values: unit(values[::-1]))), grid)
    with pytest.raises(bise.BiseError, match="its cells lie elsewhere"):
        extpar.read(write(change=centres(grid, lambda values: np.nan * values)), grid)


def test_kilometres(write, grid):
    path = write(HEIGHTS / 1024, lambda file: file["topography_c"].setncattr("units", "km"))
    np.testing.assert_array_equal(extpar.read(path, grid), HEIGHTS * 1000 / 1024)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.setncattr("uuidOfHGrid", "ab-12"), "another grid.*uuidOfHGrid is ab-12"),
        (lambda file: file.renameVariable("topography_c", "HSURF"), "no variable 'topography_c'"),
        (lambda file: file["topography_c"].setncattr("units", "m2 s-2"), "not in metres"),
        (lambda file: file["topography_c"].__setitem__(4, np.ma.masked), "cell 5 is missing"),
        (lambda file: file["topography_c"].__setitem__(0, -9999), "cell 1 is -9999 m"),
    ],
)
def test_fault_is_named(write, grid, damage, message):
    with pytest.raises(bise.BiseError, match=message):
        extpar.read(write(change=damage), grid)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_64BIT_OFFSET"])
@pytest.mark.parametrize("lost", [1, 2000])
def test_file_that_is_cut_short(write, grid, form, lost):
    path = write(form=form)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(bise.BiseError, match=r"cannot use .* as an extpar file"):
        extpar.read(path, grid)


@pytest.mark.parametrize("cells", [1, 20, 1000, 2100, 5000])
@pytest.mark.parametrize("history", [0, 5000, 20_000])
def test_a_cut_shows_whatever_the_sizes_of_header_and_values(write, cells, history):
    def describe(file):
        file.history = "x" * history

    path = write(np.full(cells, 0.1), describe, form="NETCDF3_CLASSIC")
    assert netcdf.truncation(path) is None
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.rindex(np.array(0.1, ">f4").tobytes()) + 3])
    assert netcdf.truncation(path) == "it is cut short"
