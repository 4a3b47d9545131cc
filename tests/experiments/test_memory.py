import types

import psutil
import pytest

import bise
from bise import experiments
from bise.experiments import memory


@pytest.fixture
def h100(monkeypatch):
    monkeypatch.setattr(memory, "free_on_gpu", lambda: 84 * 10**9)
    monkeypatch.setattr(memory, "free_on_host", lambda: 128 * 10**9)


def test_r2b07_is_refused_before_its_grid_is_made(h100, own_cache):
    with pytest.raises(
        bise.BiseError, match=r"about 96 GB of GPU .*84 GB are free; at most 69 lev"
    ):
        experiments.prepare(experiments.load("exclaim_ape_R2B07"), cases=["gpu"])
    assert not own_cache.exists()


def test_backends_side_by_side_add_up_on_their_device(h100):
    memory.require("R2B07", 1_310_720, 40, ["gpu", "cpu", "cpu"])
    with pytest.raises(bise.BiseError, match="98 GB of GPU memory for 2 backends"):
        memory.require("R2B07", 1_310_720, 40, ["gpu", "gpu"])


def test_the_host_must_hold_the_factories(h100, monkeypatch):
    monkeypatch.setattr(memory, "free_on_host", lambda: 16 * 10**9)
    with pytest.raises(bise.BiseError, match="of host memory, and 16 GB are free"):
        memory.require("R2B07", 1_310_720, 40, ["gpu"])


@pytest.mark.parametrize(
    ("entry", "folder", "limit", "used"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("7:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_batch_jobs_limit_counts(tmp_path, monkeypatch, entry, folder, limit, used):
    def write(path, text):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)

    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=5120000))
    assert memory.free_on_host(tmp_path) == 5000 * 1024
    write("proc/self/cgroup", f"{entry}\n")
    write(f"sys/fs/cgroup/{folder}/step/{limit}", "max\n")
    write(f"sys/fs/cgroup/{folder}/{limit}", "3000000\n")
    write(f"sys/fs/cgroup/{folder}/memory.stat", f"file 7\n{used} 1000000\n")
    assert memory.free_on_host(tmp_path) == 2_000_000
