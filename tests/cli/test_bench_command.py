import re

import pytest

# A second backend that is quick to build, and that notes how the interpreter was started.
TWIN = """
import dataclasses, pathlib, sys
import bise
pathlib.Path("optimize").write_text(str(sys.flags.optimize))
backend = dataclasses.replace(bise.cpu, name="twin")
"""


def test_side_by_side_run_on_a_bare_compute_node(run_bise, data, tmp_path):
    (tmp_path / "twin.py").write_text(TWIN)
    done = run_bise(
        *("bench", "--grid", data / "regional_small.nc", "--levels", 40, "--mountains"),
        *("--backend", "cpu,twin:backend"),
        without=("cftime", "grid_generator", "serialbox", "uxarray", "zarr"),
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "optimize").read_text() == "2"
    assert "Computing the static fields" in done.stderr
    assert "2,664 cells, 40 levels, mountains, time step 60 s" in done.stdout

    rows = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines() if line.strip()}
    calls, megabytes, _, _, launches, _, _, twin_launches = rows[
        "vertically_implicit_solver_at_predictor_step"
    ]
    assert calls == "5"
    # The solver touches between 10 and 40 fields of 2,664 by 40 doubles in each call.
    assert 10 < float(megabytes) * 1e6 / (5 * 2664 * 40 * 8) < 40
    assert int(launches) == int(twin_launches) >= 5
    assert rows["apply_diffusion_to_vn"][0] == "1"
    assert re.search(r"^cpu +[\d.]+ +[\d.]+ +\d+ +\d+ *$", done.stdout, re.MULTILINE)
    assert "The state stayed finite." in done.stdout
    assert "no field differs by more than 0.0e+00" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "without", "message"),
    [
        (["--grid", "[red]$HOME.nc"], (), "the grid '[red]$HOME.nc' is neither a file nor a name"),
        (["--grid", __file__], (), "does not read as NetCDF"),
        (["--grid", "R1B1"], ("grid_generator",), "grid_generator is missing; install Bise with"),
        (["--grid", "R2B1", "--backend", "gpu"], ("cupy",), "'gpu': CuPy does not import"),
        (["--grid", "R2B1", "--backend", "cpu"], ("icon4py",), "with its 'icon4py' extra"),
        (["--levels", "0"], (), "Invalid value for '--levels'"),
    ],
)
def test_bad_input_is_named_without_a_traceback(run_bise, arguments, without, message):
    done = run_bise("bench", *arguments, without=without)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""


def test_help_needs_no_gt4py_and_survives_optimisation(run_bise):
    done = run_bise("bench", "--help", without=("gt4py", "icon4py"), PYTHONOPTIMIZE="2")
    assert done.returncode == 0, done.stderr
    assert "Time ICON4Py's dynamical core and diffusion." in done.stdout
