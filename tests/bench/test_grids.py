import shutil
from pathlib import Path

import grid_generator
import netCDF4
import pytest

import bise
from bise.bench import grids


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
    with pytest.raises(bise.BiseError, match=r"R2B1\.nc \(No space left on device\)"):
        grids.locate("R2B1", 10)
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("text", ["", ".", "missing.nc", "R2", "R0B4", "R2B-1", "~nobody-here/x"])
def test_neither_file_nor_name(text):
    with pytest.raises(bise.BiseError, match="neither a file nor a name such as R2B4"):
        grids.locate(text, 10)


def test_grid_beyond_the_memory_is_refused_before_it_is_generated(cache):
    with pytest.raises(bise.BiseError, match=r"21,474,836,480 cells\) with 80 levels needs more"):
        grids.locate("R2B14", 80)
    assert not cache.exists()


@pytest.mark.parametrize("kept", [0, 100, 200_000])
def test_truncated_file(grid, kept):
    grid.write_bytes(grid.read_bytes()[:kept])
    with pytest.raises(bise.BiseError, match="does not read as NetCDF"):
        grids.check(grid)


def set_entry(name, value):
    return lambda file: file[name].__setitem__((0, 0), value)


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
    ],
)
def test_fault_in_a_file_is_named(grid, damage, message):
    with netCDF4.Dataset(grid, "a") as file:
        damage(file)
    with pytest.raises(bise.BiseError, match=message):
        grids.check(grid)
