"""What ranks decide without MPI."""

import os

import pytest

import bise
from bise import experiments
from bise.bench import rank_timing
from bise.bench.sampling import Series
from bise.parallel import placement, world


@pytest.mark.parametrize(
    ("usable", "shares"),
    [
        ([[0, 1, 2, 3, 4]] * 2, [[0, 1], [2, 3, 4]]),
        ([[0, 1], [2, 3], [0, 1], [2, 3]], [[0], [2], [1], [3]]),
        ([[0, 1, 2], [3]], [[0, 1, 2], [3]]),
        ([[0, 1]] * 4, [[0], [0], [1], [1]]),
    ],
    ids=["unbound", "by socket", "by the user", "too few"],
)
def test_ranks_divide_the_cores_that_they_have_in_common(usable, shares):
    assert [placement.share(usable, rank) for rank in range(len(usable))] == shares


@pytest.mark.parametrize(
    ("visible", "taken"), [(None, "GPU-b"), ("4, 5,6", "5"), ("7", "7"), ("", "")]
)
def test_each_rank_takes_its_own_gpu(monkeypatch, tmp_path, visible, taken):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho GPU-a; echo GPU-b")
    tool.chmod(0o755)
    environment = {"PATH": str(tmp_path), "SLURM_LOCALID": "1"}
    monkeypatch.setattr(os, "environ", environment)
    if visible is not None:
        environment["CUDA_VISIBLE_DEVICES"] = visible
    placement.take_gpu()
    assert environment["CUDA_VISIBLE_DEVICES"] == taken


def test_a_batch_script_alone_is_one_rank(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    assert world.join().size == 1


def test_record_has_the_slowest_rank_the_imbalance_and_the_exchanges():
    series = Series()
    waiting = Series(wall=[9.0], device=[2.0], host=[7.0], exchange=[6.0])
    working = Series(wall=[10.0], device=[8.0], host=[2.0], exchange=[1.0])
    rank_timing.merge([waiting, working], series)
    assert (series.wall, series.device, series.host) == ([10], [8], [2])
    assert rank_timing.facts(series) == {
        "slowest_rank": 1,
        "imbalance": 0.5,
        "rank_seconds": [3, 9],
        "exchange": [3.5],
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mch_icon-ch2", "does not decompose limited-area grids"),
        ("exclaim_ape_R2B06", "is for 4 ranks, and this run has 1; start it with mpirun -n 4"),
    ],
)
def test_ranks_that_cannot_be_had_are_refused(name, message):
    with pytest.raises(bise.BiseError, match=message):
        experiments.prepare(experiments.load(name, ranks=4))
