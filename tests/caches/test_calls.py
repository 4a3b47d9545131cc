"""A call on arrays that comes from the cache leaves what the call itself would."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bise.caches import calls, keys


def refuse(value):
    raise keys.Unkeyable("it")


def cached(function, *args, comm=None):
    """The result, and whether the function ran."""
    ran = []
    result = calls.cached(lambda: ran.append(1) or function(*args), lambda: args, refuse, "", comm)
    return result, bool(ran)


@pytest.mark.parametrize(
    "result",
    [
        None,
        3,
        0.5,
        True,
        np.int32(3),
        np.zeros(()),
        np.eye(2).T,
        (np.ones((3, 2), bool), 1.0),
        (1,),
    ],
    ids=repr,
)
def test_results_keep_their_types(result):
    assert cached(lambda: result)[1]
    again, ran = cached(pytest.fail)
    assert (repr(again), ran) == (repr(result), False)


def test_arguments_are_changed_as_by_the_call():
    def add(a, b):
        a += b

    for runs in (True, False):
        a, b = np.arange(3.0), np.ones(3)
        assert cached(add, a, b) == (None, runs)
        assert (a.tolist(), b.tolist()) == ([1, 2, 3], [1, 1, 1])


def test_any_difference_in_the_arrays_misses():
    a = np.zeros((2, 2))
    last_bit = a.copy()
    last_bit[1, 1] = 5e-324
    others = [-a, last_bit, a.view(np.int64), a.reshape(4), np.asfortranarray(a), a.copy()]
    assert all(cached(lambda *_: 1, a, other)[1] for other in (a, *others))
    assert not cached(lambda *_: 1, a.copy(), a.copy())[1]


@pytest.mark.parametrize(
    ("argument", "result"),
    [(object(), 1), (np.array([None]), 1), (1, "text"), (1, ()), (1, np.zeros((0, 2)))],
)
def test_what_has_no_key_or_no_form_is_not_kept(argument, result):
    assert [cached(lambda _: result, argument)[1] for _ in range(2)] == [True, True]


class Comm:
    """MPI's, between threads."""

    def __init__(self, rank, values, barrier):
        self.rank, self._values, self.Barrier = rank, values, barrier.wait

    def allgather(self, value):
        self._values[self.rank] = value
        self.Barrier()
        values = list(self._values)
        self.Barrier()
        return values


def test_ranks_that_send_messages_all_hit_or_all_miss(folder):
    def on_ranks(*inputs):
        shared = [None] * len(inputs), threading.Barrier(len(inputs), timeout=60)

        def rank(number):
            comm = Comm(number, *shared)
            return cached(
                lambda own: 10 * number + len(comm.allgather(own)), inputs[number], comm=comm
            )

        with ThreadPoolExecutor(len(inputs)) as pool:
            return list(pool.map(rank, range(len(inputs))))

    assert on_ranks(1, 1) == [(2, True), (12, True)]
    assert on_ranks(1, 1) == [(2, False), (12, False)]
    next((folder / "static").iterdir()).unlink()
    for inputs in [(1, 1), (1, 2), (1, object()), (1, 1, 1)]:
        assert all(ran for _, ran in on_ranks(*inputs))
