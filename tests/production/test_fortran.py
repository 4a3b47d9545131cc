"""The host program on a limited area with mountains, which needs ICON's lists of steep points."""

import dataclasses
import json
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import bise
import twice
from bise import results
from bise.bench import via_fortran
from bise.experiments.case import Case
from bise.experiments.wave import BaroclinicWave
from bise.fortran import build, files
from bise.fortran.arguments import Arguments

pytestmark = [
    pytest.mark.production,
    pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Field View Program"),
]


@pytest.fixture(scope="module")
def start(data):
    return BaroclinicWave(data / "regional_small.nc", 40, mountains=True)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return tmp_path_factory.mktemp("twice") / "calls.json"


@pytest.fixture(scope="module")
def runs(start, calls):
    """What the host was given, what it gave back, and the standalone state.

    The host makes each call plain and as a whole step.
    """
    case = Case(start, bise.cpu)
    given = dict(Arguments(start, case))
    with mock.patch.dict(
        os.environ, twice.variables(calls), PY2FGEN_EXTRA_CALLABLES="twice:install"
    ):
        embedded = via_fortran.run_host(start, case, whole_step=True)
    for _ in range(3):
        case.step()
    return given, embedded, case.prognostics()


def test_the_host_gets_icons_form(runs):
    given, embedded, _ = runs
    cells = given["num_cells"]
    assert embedded.nproma > given["num_edges"]
    assert given["rho"].shape == given["vn"].shape == (embedded.nproma, 40)
    assert np.isnan(given["rho"][cells:]).all()
    assert (given["c2e"][:cells].min(), given["c2e"].max()) == (1, given["num_edges"])
    assert given["pg_exdist"].size > 0
    assert given["zd_diffcoef"].size > 0


def test_the_state_is_the_standalone_one_bit_for_bit(runs):
    given, embedded, expected = runs
    for name, values in expected.items():
        np.testing.assert_array_equal(embedded.state[name], values, err_msg=name, strict=True)
        assert not np.array_equal(values, given[name][: len(values)])


@pytest.mark.usefixtures("runs")
def test_whole_steps_give_the_bits_of_plain_calls(calls):
    twice.require_identity(calls, steps=13, dycore=5, diffusion=1)


def test_the_timer_report_reads_as_an_icon_log(runs, tmp_path):
    log = tmp_path / "host.log"
    log.write_text(runs[1].report)
    (record,) = results.read(log)
    timers = {
        result["name"]: result["calls"]
        for case in record["cases"]
        for result in case["results"]
        if result["kind"] == "timer"
    }
    calls = {name.rpartition("/")[2]: count for name, count in timers.items()}
    assert (calls["nh_solve"], calls["nh_hdiff"]) == (50, 10)


def test_a_wrong_state_gets_no_time(runs):
    _, embedded, expected = runs
    wrong = dataclasses.replace(embedded, state=expected | {"rho": expected["rho"] * (1 + 1e-9)})
    case = via_fortran.as_case(wrong, expected)
    record = results.save({"cases": [case | {"experiment": "wave"}]}, history=False)
    assert "timer_report" not in case["extra"]
    for result in record["cases"][0]["results"]:
        assert result["check"]["status"] == "wrong"
        assert "rho differs" in result["check"]["detail"]
        assert "wall" not in result


def test_a_python_error_ends_the_host_with_its_message(runs, tmp_path):
    for name, value in runs[0].items():
        files.write(tmp_path, name, value)
    program = build.host_program(tmp_path)
    with pytest.raises(bise.BiseError, match=r"(?s)No module named 'nowhere'.*grid_init failed"):
        build.run([str(program)], "the host", tmp_path, PY2FGEN_EXTRA_CALLABLES="nowhere:start")


def test_bench_sets_the_embedded_granules_beside_the_standalone_ones(tmp_path):
    """On a global grid, which has pentagons and no steep points. It reuses the host's build."""
    arguments = "bench --via fortran --grid R2B2 --levels 20 --sampling-time 1 --no-history"
    done = subprocess.run(
        [sys.executable, "-m", "bise", *arguments.split(), "--output", "record.json"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for row in ("L nh_solve", "L nh_hdiff", "crossing"):
        assert row in done.stdout

    standalone, embedded = json.loads((tmp_path / "record.json").read_text())["cases"]
    assert embedded["mode"] == "fortran"
    assert embedded["grid"] == standalone["grid"]

    def of_kind(case, kind):
        found = [result for result in case["results"] if result["kind"] == kind]
        return {(result["name"], result.get("variant")): result for result in found}

    assert of_kind(embedded, "granule").keys() == of_kind(standalone, "granule").keys()
    for result in of_kind(embedded, "granule").values():
        assert (result["check"]["status"], result["check"]["error"]) == ("passed", 0)
        assert len(result["wall"]) == 10
        assert result["launches"] > 0
    assert len(of_kind(embedded, "timer")["crossing", "solve_nh_run"]["wall"]) == 50
