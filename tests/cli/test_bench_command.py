import json
import re
from pathlib import Path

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
        *("--backend", "cpu,twin:backend", "--sampling-time", 0.1, "--whole-step"),
        *("--granules", "--stencil", "dy_15_to_28_predictor", "--bounds", "static-vertical"),
        without=("cftime", "grid_generator", "serialbox", "uxarray", "zarr"),
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "optimize").read_text() == "2"
    assert done.stderr.startswith("Timing ICON4Py's granules and single")
    assert "Sampling then takes up to 0.1 s" in done.stderr
    assert done.stdout.splitlines()[-3].startswith("A time step of")
    assert "Computing the static fields" in done.stderr
    assert "2,664 cells, 40 levels, mountains, time step 60 s" in done.stdout

    rows = {
        line.split()[0]: line.split()[1:] for line in reversed(done.stdout.splitlines()) if line
    }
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

    (file,) = (tmp_path / "history").rglob("*.json")
    cases = json.loads(file.read_text())["cases"]
    for case, whole in zip(cases[0::2], cases[1::2], strict=True):
        assert (whole["backend"], whole["mode"]) == (case["backend"], "whole-step")
        for ours, plain in zip(whole["results"], case["results"][:-1], strict=True):
            assert ours["check"]["against"].startswith(f"{case['backend']} bit for bit")
            assert ours["launches"] < plain["launches"]
        first, middle, last, step, _, stencil = case["results"]
        assert {result["check"]["error"] for result in case["results"]} == {0}
        parts = first["floor_bytes"] + 3 * middle["floor_bytes"] + last["floor_bytes"]
        assert step["floor_bytes"] == parts
        assert (stencil["name"], stencil["calls"]) == ("compute_rho_theta_pgrad_and_update_vn", 5)
        assert len(stencil["device"]) >= 3


# The first process to import it is killed. The next gets the toy model in the place of ICON4Py's.
MORTAL = """
import os, pathlib, signal, sys
if not pathlib.Path("killed").exists():
    pathlib.Path("killed").touch()
    os.kill(os.getpid(), signal.SIGKILL)
sys.path.append({support!r})
import toy_model
from bise.bench import setup
from bise.experiments import case
case.Case, setup.locate, backend = toy_model.Model, lambda *_: toy_model.prepared(), toy_model.twin
"""


def test_failing_experiments_lose_no_other_results(run_bise, tmp_path):
    support = Path(__file__).parents[1] / "support"
    (tmp_path / "mortal.py").write_text(MORTAL.format(support=str(support)))
    done = run_bise(
        *("bench", "mch_icon-ch2", "mch_icon-ch2-small", "absent.toml"),
        *("--backend", "mortal:backend", "--sampling-time", 0.01),
        *("--history", "kept", "--output", "out.json", "--label", "mine", "--runner", "ci"),
    )
    assert done.returncode == 1
    (file,) = (tmp_path / "kept").rglob("*.json")
    record = json.loads(file.read_text())
    assert record == json.loads((tmp_path / "out.json").read_text())
    assert (record["label"], record["machine"]["runner"]) == ("mine", "ci")
    killed, sound, absent = record["cases"]
    assert "ended by signal 9" in killed["failure"]
    assert f"mch_icon-ch2 on mortal:backend: {killed['failure']}" in done.stderr
    assert all(result["wall"] for result in sound["results"])
    assert "absent.toml" in absent["failure"]


def test_list_needs_no_gt4py(run_bise):
    done = run_bise("bench", "--list", without=("gt4py", "icon4py"))
    assert done.returncode == 0, done.stderr
    rows = [line.split()[:4] for line in done.stdout.splitlines()[1:]]
    assert len(rows) == 6
    assert ["exclaim_ape_R2B07", "icon_grid_R02B07_G.nc", "1,310,720", "80"] in rows


@pytest.mark.parametrize(
    ("arguments", "without", "message"),
    [
        (["--grid", "[red]$HOME.nc"], (), "the grid '[red]$HOME.nc' is neither a file nor a name"),
        (["--grid", __file__], (), "does not read as NetCDF"),
        (["--grid", "R1B1"], ("grid_generator",), "grid_generator is missing; install Bise with"),
        (["--grid", "R2B1", "--backend", "gpu"], ("cupy",), "'gpu': CuPy does not import"),
        (["--grid", "R2B1", "--backend", "cpu"], ("icon4py",), "with its 'icon4py' extra"),
        (["--levels", "0"], (), "Invalid value for '--levels'"),
        (["--interval", "nan"], (), "Invalid value for '--interval'"),
        (["mch_icon-ch2", "--grid", "R2B4"], (), "it goes without --grid"),
        (["--bounds", "run-time"], (), "go with --stencil"),
        (["--stencil", "all", "--bounds", "tight"], (), "there are no bounds 'tight'"),
        (["--whole-step", "--stencil", "all"], (), "with --stencil it needs --granules"),
        (["--whole-step", "--backend", "dace_gpu"], ("gt4py",), "needs one of Bise's backends"),
        (["--output", "."], (), "cannot write .: it is a folder"),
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
