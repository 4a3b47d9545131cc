import os
import shutil
from pathlib import Path

import grid_generator
import netCDF4
import numpy as np
import pytest

import bise
from bise.experiments import grids


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "grids"


@pytest.fixture
def grid(data, tmp_path):
    return Path(shutil.copy(data / "regional_small.nc", tmp_path))


def test_file_is_used_in_place(grid):
    assert grids.locate(str(grid), 10) == grid
    assert grids.check(grid) == 2664


def test_name_is_generated_once_however_it_is_spelled(cache):
    path = grids.locate("R2B1", 10)
    assert list(cache.iterdir()) == [path]
    assert grids.check(path) == 320
    inode = path.stat().st_ino
    assert grids.locate("r02b01", 10) == path
    assert path.stat().st_ino == inode


def test_damaged_cache_entry_is_generated_again(cache):
    path = grids.locate("R2B1", 10)
    path.write_bytes(path.read_bytes()[:5000])
    assert grids.check(grids.locate("R2B1", 10)) == 320


def test_failed_generation_leaves_nothing(cache, monkeypatch):
    def fill_the_disk(name, path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(grid_generator, "generate_grid_to_netcdf", fill_the_disk)
    with pytest.raises(bise.BiseError, match=r"R2B1\.nc: No space left on device"):
        grids.locate("R2B1", 10)
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("text", ["", ".", "missing.nc", "R2", "R0B4", "R2B-1", "~nobody-here/x"])
def test_neither_file_nor_name(text):
    with pytest.raises(bise.BiseError, match="neither a file nor a name such as R2B4"):
        grids.locate(text, 10)


def test_grid_beyond_the_memory_is_refused_before_it_is_generated(cache):
    with pytest.raises(bise.BiseError, match=r"21,474,836,480 cells, 80 levels\) needs about"):
        grids.locate("R2B14", 80)
    assert not cache.exists()


@pytest.mark.parametrize("kept", [0, 100, 200_000])
def test_truncated_file(grid, kept):
    grid.write_bytes(grid.read_bytes()[:kept])
    with pytest.raises(bise.BiseError, match="does not read as NetCDF"):
        grids.check(grid)


def set_entry(name, value):
    return lambda file: file[name].__setitem__((0, 0), value)


def set_point(name, value, point=1000):
    return lambda file: file[name].__setitem__((..., point), value)


def scale(factor, *names):
    return lambda file: [file[name].__setitem__(..., factor * file[name][:]) for name in names]


ANGLES = ("clon", "clat", "elon", "elat", "vlon", "vlat")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.renameDimension("edge", "other"), "no dimension 'edge'"),
        (lambda file: file.renameVariable("edge_vertices", "x"), "no variable 'edge_vertices'"),
        (lambda file: file.setncattr("grid_geometry", 2), "needs a sphere"),
        (lambda file: file.delncattr("uuidOfHGrid"), "no attribute 'uuidOfHGrid'"),
        (set_entry("edge_of_cell", 4061), "holds 4061, but edge indices run from 1 to 4060"),
        (set_entry("vertex_of_cell", 0), "holds 0, but vertex indices run from 1"),
        (set_entry("cells_of_vertex", -7), "'cells_of_vertex' holds -7"),
        (set_point("neighbor_cell_index", -1, -1), "cell 2664 lacks a neighbouring .* cropped"),
        (scale(0, "refin_e_ctrl"), "edge 1 lacks a neighbouring cell"),
        (set_point("refin_c_ctrl", 3, -1), "boundary rows in order"),
        (set_point("edge_of_cell", 1), "cell 1001 the edge 1, but .* does not lead back"),
        (scale(180 / np.pi, *ANGLES), "not in degrees"),
        (scale(0.5, *ANGLES), "coordinates must be in radians"),
        (scale(1e-3, "edge_length"), "lengths in metres"),
        (scale(1e-6, "cell_area"), "in square metres"),
        (set_point("clat", np.nan), "'clat' has no value for cell 1001"),
        (set_point("dual_area", np.inf), "'dual_area' has no value for vertex 1001"),
        (set_point("edge_cell_distance", 9.97e36), "has no value for edge 1001"),
        (set_point("clat", 1.5), "'clon' and 'clat' of cell 1001"),
        (set_point("elat", 1.5), "'elon' and 'elat' of edge 1001"),
        (set_point("vlat", 1.5), "is not the distance between its vertices"),
        (set_point("dual_edge_length", 0), "'dual_edge_length' is 0 for edge 1001"),
        (set_point("edge_orientation", 0), "only 0 signs for vertex 1001"),
        (set_point("orientation_of_normal", 0), "'orientation_of_normal' is 0 for cell 1001"),
    ],
)
def test_fault_in_a_file_is_named(grid, damage, message):
    with netCDF4.Dataset(grid, "a") as file:
        damage(file)
    with pytest.raises(bise.BiseError, match=message):
        grids.check(grid)


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_a_classic_file_without_its_last_byte(grid, tmp_path, form):
    copy = tmp_path / "classic.nc"
    with netCDF4.Dataset(grid) as old, netCDF4.Dataset(copy, "w", format=form) as new:
        new.uuidOfHGrid = old.uuidOfHGrid
        new.grid_root = new.grid_level = np.int32(2)
        for name, dimension in old.dimensions.items():
            new.createDimension(name, len(dimension))
        for name, variable in old.variables.items():
            kind = np.int32 if variable.dtype.kind in "iu" else np.float32
            new.createVariable(name, kind, variable.dimensions)[:] = variable[:]
    assert grids.check(copy) == 2664
    os.truncate(copy, copy.stat().st_size - 1)
    with pytest.raises(bise.BiseError, match=r"classic\.nc as an ICON grid: it is cut short"):
        grids.check(copy)


@pytest.mark.parametrize(
    ("cells", "message"), [(2**28, "the limit is 134,217,728"), (2**27, "holds -2147483647")]
)
def test_a_small_file_that_claims_a_huge_grid(grid, tmp_path, cells, message):
    with netCDF4.Dataset(grid) as old, netCDF4.Dataset(tmp_path / "empty.nc", "w") as new:
        new.setncatts(old.__dict__)
        for name, dimension in old.dimensions.items():
            new.createDimension(name, cells if len(dimension) > 1000 else len(dimension))
        for name, variable in old.variables.items():
            new.createVariable(name, variable.dtype, variable.dimensions)
    with pytest.raises(bise.BiseError, match=message):
        grids.check(tmp_path / "empty.nc")
