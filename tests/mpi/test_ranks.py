"""Both granules on several ranks, with METIS and GHEX, against one rank."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bise.bench import checks

pytestmark = pytest.mark.production

HERE = Path(__file__).parent
EXPERIMENT = HERE / "global.toml"
HELPERS = [str(HERE.parent / "support"), str(HERE.parents[1] / "benchmarks")]
PATIENCE = 900
BENCH = ["-m", "bise", "bench", "--backend", "cpu", "--no-history", "--sampling-time", "0.1"]


def mpirun(ranks, *arguments, **variables):
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "PYTHONOPTIMIZE": "2",
        "PYTHONPATH": os.pathsep.join(filter(None, [*HELPERS, os.environ.get("PYTHONPATH")])),
    }
    launcher = ["mpirun", "--oversubscribe", "--timeout", PATIENCE, "-n", ranks]
    return subprocess.run(
        list(map(str, [*launcher, sys.executable, *arguments])),
        # Without the variables that an MPI in this process may have set.
        env=dict(os.environ) | settings | variables,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    # The parts are so small that their sends would not go ahead by themselves.
    done = mpirun(4, HERE / "ranks.py", EXPERIMENT, folder, BISE_SCHEDULE="send_ahead=2")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def states(folder):
    return lambda name: dict(np.load(folder / f"{name}.npz"))


@pytest.mark.parametrize("ranks", [2, 4])
def test_owned_points_agree_with_one_rank(states, ranks):
    assert np.abs(states("one")["w"]).max() > 0
    checks.require_agreement(f"{ranks} ranks", states(f"own-{ranks}"), "one", states("one"))


@pytest.mark.parametrize("ranks", [2, 4])
def test_bit_for_bit_from_one_ranks_static_fields(states, ranks):
    checks.require_finite("one", states("one"))
    np.testing.assert_equal(states(f"scattered-{ranks}"), states("one"))


@pytest.mark.parametrize("rank", [0, 1])
def test_whole_steps_on_two_ranks_give_the_bits_of_plain_ones(folder, rank):
    (verdict,) = json.loads((folder / f"found-{rank}.json").read_text())
    assert verdict["faults"] == []
    assert 0 < verdict["whole"] < verdict["plain"]
    assert verdict["compared"] > verdict["scratch"] > 0


@pytest.mark.parametrize("rank", [2, 3])
def test_no_call_or_exchange_reads_what_an_earlier_one_left_in_scratch(folder, rank):
    assert json.loads((folder / f"found-{rank}.json").read_text()) == []


def test_bench_gives_one_record_and_compiles_once(tmp_path, monkeypatch):
    # No kernels, but the static fields that the tests above have computed.
    static = Path(os.environ["BISE_CACHE_DIR"], "static")
    static.mkdir(exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/static").symlink_to(static)
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "cache"))
    done = mpirun(2, *BENCH, EXPERIMENT, "--output", tmp_path / "record.json")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("imbalance") == 1
    (case,) = json.loads((tmp_path / "record.json").read_text())["cases"]
    assert (case["ranks"], case["grid"]["cells"]) == (2, 1280)
    first, second = case["extra"]["kernels_compiled_by_rank"]
    assert second < first / 5
    assert len(case["results"]) == 5
    for result in case["results"]:
        mpi = result["mpi"]
        assert 0 <= mpi["imbalance"] <= 1
        assert max(mpi["rank_seconds"]) == mpi["rank_seconds"][mpi["slowest_rank"]]
        assert 0 < min(mpi["exchange"])
        assert (np.array(mpi["exchange"]) < result["wall"]).all()


def test_a_rank_that_fails_ends_the_job():
    code = """
from bise import BiseError
from bise.parallel import world
if (ranks := world.join()).rank == 1:
    raise BiseError("its disk is full")
ranks.align()
"""
    done = mpirun(2, "-c", code)
    assert done.returncode == 1
    assert "rank 1 of 2: its disk is full" in done.stderr


def test_a_rank_that_fails_ends_a_job_that_started_mpi_itself():
    code = """
import pytest  # As ICON4Py's helpers for tests do.
from mpi4py import MPI
from bise.parallel import world
world.abort_on_failure()
if MPI.COMM_WORLD.rank == 1:
    raise OSError("its disk is full")
MPI.COMM_WORLD.Barrier()
"""
    done = mpirun(2, "-c", code)
    assert done.returncode == 1
    assert "rank 1 of 2: its disk is full" in done.stderr


@pytest.mark.parametrize(
    ("start", "leave", "status", "said"),
    [
        ("world.join()", "sys.exit(3)", 3, "exit status 3"),
        ("world.abort_on_failure()", "raise SystemExit('no input')", 1, "no input"),
    ],
)
def test_a_rank_that_exits_ends_the_job(start, leave, status, said):
    code = f"""
import sys
from mpi4py import MPI
from bise.parallel import ending, world
ending.GRACE_SECONDS = 0.1
{start}
if MPI.COMM_WORLD.rank == 1:
    {leave}
MPI.COMM_WORLD.Barrier()
"""
    done = mpirun(2, "-c", code)
    assert done.returncode == status
    assert f"rank 1 of 2: {said}" in done.stderr


@pytest.mark.parametrize("status", [0, 4])
def test_exits_that_leave_nobody_waiting_end_as_usual(status):
    code = f"""
import contextlib, sys, threading
from bise.parallel import ending, world
ending.GRACE_SECONDS = {PATIENCE}
world.join()
with contextlib.suppress(SystemExit):
    (lambda: sys.exit(5))()
threading.Thread(target=lambda: sys.exit(6)).start()
if {status}:
    sys.exit({status})
"""
    done = mpirun(2, "-c", code)
    assert done.returncode == status
    assert "bise: error" not in done.stderr


def test_a_rank_that_is_killed_ends_the_job():
    code = """
import os
from bise.parallel import world
if (ranks := world.join()).rank == 1:
    os.kill(os.getpid(), 9)
ranks.align()
"""
    done = mpirun(2, "-c", code)
    assert done.returncode == 128 + 9
    assert "rank 1 with PID" in done.stdout + done.stderr


@pytest.mark.usefixtures("on_gpu")
def test_exchanges_on_a_gpu_keep_the_order_of_streams():
    done = mpirun(2, HERE / "ring.py")
    assert done.returncode == 0, done.stderr


def test_doctor_has_a_row_for_mpi_and_for_each_rank():
    code = """
from bise.parallel import survey, world
with world.as_one():
    print(survey.mpi(), *survey.ranks(), sep="\\n")
"""
    done = mpirun(2, "-c", code, BISE_STAGE_HALOS="1")
    assert done.returncode == 0, done.stderr
    mpi, *ranks = done.stdout.splitlines()
    assert mpi.endswith("pointers; GPU halos go through the host, because BISE_STAGE_HALOS is 1")
    assert [" core" in line for line in ranks] == [True, True]


def test_limited_area_is_refused(data):
    done = mpirun(2, *BENCH, "--grid", data / "regional_small.nc")
    assert done.returncode == 1
    assert "does not decompose limited-area grids" in done.stderr
