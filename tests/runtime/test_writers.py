"""Jobs that write one file at the same time."""

import concurrent.futures
import multiprocessing
import shutil

import numpy as np

import children
from bise import tuning_file as tuning
from bise.bench.reference import Reference
from bise.experiments import grids


def at_once(work):
    barrier = multiprocessing.get_context("fork").Barrier(3)
    jobs = [children.start(lambda job: (barrier.wait(), work(job)), job) for job in range(3)]
    assert [children.status(job) for job in jobs] == [0, 0, 0]


def test_a_tuning_file_keeps_all_entries_and_its_permissions(tmp_path):
    def add(name):
        tuning.add(path, [tuning.Entry(name, "a machine", "0" * 16, "", 2.0, 1.0)])

    def tune(job):
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            list(pool.map(add, [f"program_{job}_{number}" for number in range(20)]))

    (path := tmp_path / "tuning.json").touch()
    path.chmod(0o660)
    at_once(tune)
    assert (len(tuning.read(path)), path.stat().st_mode & 0o777) == (60, 0o660)
    assert list(tmp_path.iterdir()) == [path]


def test_a_reference_keeps_all_cases(tmp_path):
    def reference(levels):
        return Reference(tmp_path / "all.npz", {"experiment": "any", "levels": levels})

    def save(job):
        for levels in range(job, 15, 3):
            (own := reference(levels)).put("granules", {"w": np.ones((2, 2))})
            own.save()

    at_once(save)
    assert sorted(case["identity"]["levels"] for case in reference(0).others()) == [*range(15)]


def test_a_grid_is_generated_once(cache, data, tmp_path):
    def generate(job):
        def write(path):
            (tmp_path / f"by-{job}").touch()
            shutil.copy(data / "regional_small.nc", path)

        assert grids.check(grids.cached("shared", write)) == 2664

    at_once(generate)
    assert len(list(tmp_path.glob("by-*"))) == 1
