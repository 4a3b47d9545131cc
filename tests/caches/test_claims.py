"""Processes that want one entry together, and what is said while they wait."""

import multiprocessing
import os
import resource
import signal
import time

import numpy as np
import pytest

import bise
import children
from bise import _core, caches
from bise.caches import calls, keys

FORK = multiprocessing.get_context("fork")


def program(make):
    return caches.PROGRAMS.get_or_make("key", "making it", lambda: bytes(make()))


def static(make):
    return calls.cached(make, lambda: "inputs", keys.name_of, "making it").tobytes()


both = pytest.mark.parametrize("get", [program, static])
VALUES = np.arange(1000.0)


@both
def test_of_eight_processes_one_makes_it(get, folder):
    together, made = FORK.Barrier(8), FORK.Value("i")

    def make():
        with made.get_lock():
            made.value += 1
        time.sleep(0.2)
        return VALUES

    def work():
        together.wait()
        assert get(make) == VALUES.tobytes()

    started = [children.start(work) for _ in range(8)]
    assert list(map(children.status, started)) == [0] * 8
    assert made.value == 1
    assert len([*folder.glob("programs/*"), *folder.glob("static/*")]) == 1


@both
def test_a_maker_that_is_killed_holds_nobody_up(get, capfd, monkeypatch):
    monkeypatch.setenv("BISE_PROGRESS_SECONDS", "0.05")
    has_claim, said = FORK.Event(), ""
    maker = children.start(get, lambda: (has_claim.set(), time.sleep(300)))
    assert has_claim.wait(300)
    waiter = children.start(get, lambda: VALUES)
    while "now waiting for another process, which is making it\n" not in said:
        assert waiter.is_alive()
        time.sleep(0.02)
        said += capfd.readouterr().err
    maker.kill()
    assert (children.status(maker), children.status(waiter)) == (-signal.SIGKILL, 0)
    assert get(pytest.fail) == VALUES.tobytes()


@both
@pytest.mark.parametrize(
    ("at_the_limit", "status"),
    [(signal.SIG_IGN, 0), (signal.SIG_DFL, -signal.SIGXFSZ)],
    ids=["disk full", "killed"],
)
def test_a_write_that_stops_halfway(get, folder, at_the_limit, status):
    def work():
        signal.signal(signal.SIGXFSZ, at_the_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
        assert get(lambda: VALUES) == VALUES.tobytes()

    assert children.run(work) == status
    assert get(lambda: -VALUES) == (-VALUES).tobytes()
    for cache in (caches.PROGRAMS, caches.STATIC):
        cache.clear()
    assert [*folder.glob("programs/*"), *folder.glob("static/*")] == []


@both
def test_a_folder_that_cannot_be_made(get, monkeypatch):
    monkeypatch.setenv("BISE_CACHE_DIR", __file__)
    assert [get(lambda: VALUES), get(lambda: -VALUES)] == [VALUES.tobytes(), (-VALUES).tobytes()]


def test_the_entries_used_longest_ago_go(folder, monkeypatch):
    monkeypatch.setenv("BISE_CACHE_LIMIT_MB", "0.25")
    for age, key in enumerate("abcd"):
        before = set(folder.glob("programs/*"))
        caches.PROGRAMS.put(key, bytes(100_000))
        (new,) = set(folder.glob("programs/*")) - before
        os.utime(new, (age, age))
    assert [key for key in "abcd" if caches.PROGRAMS.get(key)] == ["c", "d"]


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "PMIX_RANK"])
def test_only_the_first_rank_shows_progress(variable, capfd, monkeypatch):
    def wait(rank):
        monkeypatch.setenv(variable, rank)
        with _core.Cache("plans").claim(rank, f"being rank {rank}"):
            has_claim.wait()
            may_end.wait(300)

    monkeypatch.setenv("BISE_PROGRESS_SECONDS", "0.05")
    has_claim, may_end, said = FORK.Barrier(2), FORK.Event(), ""
    ranks = [children.start(wait, rank) for rank in "01"]
    while said.count("s so far, now being rank 0\n") < 2:
        assert ranks[0].is_alive()
        time.sleep(0.02)
        said += capfd.readouterr().err
    may_end.set()
    assert list(map(children.status, ranks)) == [0, 0]
    assert "rank 1" not in said
    monkeypatch.setenv("BISE_PROGRESS_SECONDS", "often")
    with pytest.raises(bise.BiseError, match="BISE_PROGRESS_SECONDS must be a number"):
        program(lambda: VALUES)
