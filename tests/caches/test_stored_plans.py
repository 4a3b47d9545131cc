"""The cache of the plans of programs and of whole steps."""

import os

import gt4py.next as gtx
import pytest

import bise
from bise.backend import Compiler, make
from toy import On, Row, X, values


@gtx.field_operator
def times(a: Row, factor: float) -> Row:
    return factor * a


@gtx.field_operator
def plus_next(a: Row) -> Row:
    return a + a(X + 1)


@pytest.fixture(params=["cpu", "emulated_gpu"])
def step(request, folder):
    """Runs a whole step that is new to this process, and gives its result and its launches."""
    on = On(request.param)

    def step(factor=2.0, end=2, is_scratch=True, looks=False, schedule=None):
        backend = make("fresh", Compiler(on.engine, schedule), on.backend.allocator)
        a, b, c = (on.field([X], data) for data in ([1, 2, 3], [0, 0, 0], [0, 0, 0]))
        first, second = times.with_backend(backend), plus_next.with_backend(backend)
        seen = []

        def work():
            first(a, factor, out=b)
            seen.extend(values(b) if looks else [])
            second(b, out=c, domain={X: (0, end)})

        whole = bise.whole_step(work, scratch=[b] if is_scratch else [])
        whole()
        c.ndarray[...] = 0
        before = bise.statistics().launches
        whole()
        kept = [] if is_scratch else values(b)
        return seen[3:] + kept + values(c), bise.statistics().launches - before

    return step


def entries(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("plans/*")}


def test_a_second_run_takes_every_plan_from_the_cache(step, folder):
    first = step()
    assert first[0] == [6, 10, 0]
    stored = entries(folder)
    for name in stored:
        os.utime(folder / "plans" / name, (0, 0))
    assert step() == first
    assert step(factor=3.0)[0] == [9, 15, 0]
    assert entries(folder) == stored
    assert len(stored) >= 3
    assert all(path.stat().st_mtime for path in folder.glob("plans/*"))  # Each was read.


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"end": 1}, [6, 0, 0]),
        ({"is_scratch": False}, [2, 4, 6, 6, 10, 0]),
        ({"looks": True}, [2, 4, 6, 6, 10, 0]),
        ({"schedule": "cheap_powers=0"}, [6, 10, 0]),
    ],
    ids=str,
)
def test_each_change_misses(step, folder, change, expected):
    step()
    stored = entries(folder)
    assert step(**change)[0] == expected
    assert entries(folder).keys() > stored.keys()
    assert step(**change)[0] == expected


def test_damaged_plans_and_those_switched_off_are_made_again(step, folder, monkeypatch):
    first = step()
    for path in folder.glob("plans/*"):
        path.write_bytes(path.read_bytes()[1:])
    damaged = entries(folder)
    with monkeypatch.context() as patch:
        patch.setenv("BISE_CACHE_OFF", "plans")
        assert (step(), entries(folder)) == (first, damaged)
    sizes = {name: (folder / "plans" / name).stat().st_size for name in damaged}
    assert step() == first
    assert all((folder / "plans" / name).stat().st_size == sizes[name] + 1 for name in damaged)
