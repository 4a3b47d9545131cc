"""ICON4Py's own command on the example namelists, under `bise run`."""

import os
import subprocess
import sys
from pathlib import Path

import grid_generator
import netCDF4
import numpy as np
import pytest

import twice

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.production


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    path = tmp_path_factory.mktemp("grid") / "R2B2.nc"
    grid_generator.generate_grid_to_netcdf("R2B2", path)
    return path


def test_the_driver_runs_the_wave_on_bise_and_writes_it(grid, tmp_path):
    """It makes each time step plain and as a whole step."""
    (tmp_path / "sitecustomize.py").write_text("import twice\ntwice.install_in_driver()\n")
    command = f"""icon4py-driver --icon4py-backend cpu --grid-file-path {grid.name}
        --enable-output --output-backend netcdf --log-level info --output-path"""
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "bise",
            "run",
            "--whole-step",
            "--",
            *command.split(),
            tmp_path / "output",
            "--config-file-path",
            EXAMPLES / "driver",
        ],
        cwd=grid.parent,
        env=os.environ | {"PYTHONOPTIMIZE": "2"} | twice.variables(tmp_path / "calls", tmp_path),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "backend 'bise_cpu' for 'vertically_implicit_solver_at_corrector_step'" in done.stdout
    assert "run_dace" not in done.stdout
    twice.require_identity(tmp_path / "calls", steps=6, driver=1)
    assert "Bise ran each time step as a whole" in done.stdout

    with netCDF4.Dataset(tmp_path / "output" / "icon4py_output_0001.nc") as file:
        file.set_auto_mask(False)
        wind, pressure = file["eastward_wind"][:], file["pressure"][:]
    # The start and six steps. The jet has 35 m/s and the surface 1000 hPa.
    assert wind.shape == (7, 35, 1280)
    assert 33 < wind[-1].max() < 37
    np.testing.assert_allclose(pressure[-1, -1], 1e5, rtol=0.01)
    assert 0 < np.abs(wind[-1] - wind[0]).max() < 2


def test_halo_counts_cover_the_grid(grid):
    done = subprocess.run(
        [sys.executable, EXAMPLES / "halos.py", grid], capture_output=True, text=True
    )
    _, own, halo_cells, *_ = np.loadtxt(done.stdout.splitlines(), skiprows=1).T
    assert (len(own), own.sum()) == (4, 1280)
    assert ((halo_cells > 0) & (halo_cells < own)).all()
