"""An exchange's buffers in a whole step: packing them ahead of the writers, and unpacking."""

import functools

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next.experimental import concat_where

import bise
from bise.step import recording
from toy import K, On, Plane, X

Sent = gtx.Dimension("Sent")
COLUMNS, LEVELS, ROWS = 40, 6, [0, 7, 8, 39]


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def running(before: float, a: float) -> float:
    return 0.5 * before + a


@gtx.field_operator
def solve(a: Plane, b: Plane) -> tuple[Plane, Plane]:
    total = running(concat_where(X < 8, a * b, a - b))
    return total + a, concat_where(K < 1, b, total(K - 1))


@gtx.field_operator
def ahead(a: Plane) -> Plane:
    return concat_where(X < 39, a(X + 1), a) * 3.0


@gtx.field_operator
def double(a: Plane) -> Plane:
    return 2.0 * a


@functools.cache
def _compiled(name, engine):
    return globals()[name].with_backend(On(engine).backend)


def in_place(run, a, b, _c):
    run(solve, a, b, out=(a, b))


def in_part(run, a, b, _c):
    run(double, b, out=a, domain={X: (5, 39), K: (1, LEVELS)})


def by_two_writers(run, a, b, c):
    run(ahead, c, out=a)
    run(double, b, out=b)


def through_a_neighbour(run, a, b, c):
    run(ahead, b, out=c)
    run(ahead, c, out=a)


class Sender:
    def __init__(self, on, write, rows=ROWS):
        random = np.random.default_rng(1).random
        self.fields = [on.field([X, K], random((COLUMNS, LEVELS))) for _ in range(3)]
        self.buffers = [on.field([Sent, K], np.zeros((len(rows), LEVELS))) for _ in range(2)]
        self._on, self._write, self._rows = on, write, on.field([Sent], rows, np.int32)
        # A whole step does not see what is read through these.
        self._raw = [field.ndarray for field in (self.fields[0], *self.buffers)]
        self.step = bise.whole_step(self._step)

    def _step(self, then=lambda: None):
        (a, b, _), (for_a, for_b), before = self.fields, self.buffers, self._raw[0].copy()
        self._write(self._run, *self.fields)
        assert recording.current().send([self._rows, for_a, a, for_b, b])
        self.was_ahead = bool((self._raw[0] == before).all())
        self.sent = [buffer.tolist() for buffer in self._raw[1:]]
        then()

    def _run(self, operator, *args, **keywords):
        _compiled(operator.definition.__name__, self._on.engine)(
            *args, **keywords, offset_provider={}
        )

    def write_plain(self):
        self._write(self._run, *self.fields)

    def values(self):
        return [field.asnumpy().tolist() for field in self.fields]


@pytest.mark.parametrize("write", [in_place, in_part, by_two_writers, through_a_neighbour])
def test_what_is_sent_is_computed_first_and_has_the_writers_bits(on, write):
    whole, plain = Sender(on, write), Sender(on, write)
    # The last call leaves the plan just after the send, when the writer is still owed.
    for then in (lambda: None, lambda: None, whole.fields[0].asnumpy):
        whole.fields[1].ndarray[...] += 1
        plain.fields[1].ndarray[...] += 1
        whole.step(then)
        plain.write_plain()
        assert whole.sent == [field.asnumpy()[ROWS].tolist() for field in plain.fields[:2]]
        assert whole.values() == plain.values()
    assert whole.was_ahead


def test_many_columns_are_not_computed_twice(on):
    sender = Sender(on, in_place, list(range(COLUMNS // 2)))
    for _ in range(2):
        sender.step()
    assert not sender.was_ahead
    assert sender.sent[0] == sender.values()[0][: COLUMNS // 2]


class Receiver:
    """The last columns are a halo. Its messages share a buffer with those sent."""

    HALO = 3

    def __init__(self, on, order="F"):
        self.sender = Sender(on, in_place)
        self._raw = on.library.zeros((len(ROWS) + self.HALO, LEVELS), order=order)
        self.sent = on.view([Sent, K], self._raw[: len(ROWS)])
        self.received = on.view([X, K], self._raw[len(ROWS) :], X=COLUMNS - self.HALO)

    def exchange(self, field, message):
        step = recording.current()
        assert step.send([self.sender._rows, self.sent, field], [self.received])
        self._raw[len(ROWS) :] = message
        step.look(field, False)
        assert step.receive([self.received, field])
        return self._raw[: len(ROWS)].tolist()


@pytest.mark.parametrize("order", "CF")
def test_a_message_is_unpacked_before_the_next_one_takes_its_buffer(on, order):
    whole, plain = Receiver(on, order), Sender(on, in_place)
    halo = np.s_[-Receiver.HALO :]

    def work(sender, exchange, number):
        a, b, c = sender.fields
        sender.write_plain()
        sent = [exchange(a, number), exchange(b, number + 0.5)]
        sender._run(ahead, a, out=c)
        return [*sent, exchange(c, -number)]

    def by_hand(field, message):
        sent = field.asnumpy()[ROWS].tolist()
        field.ndarray[halo] = message
        return sent

    step = bise.whole_step(work)
    for number in (1.0, 2.0, 3.0):
        assert step(whole.sender, whole.exchange, number) == work(plain, by_hand, number)
        assert whole.sender.values() == plain.values()
    assert len(step.steps) == 1
    eager = bise.explain(step, schedule="fuse_calls=2,recompute=2")
    unpacking = [each.stages["source"] for _, each in eager.programs("halo_receive".__eq__)]
    assert unpacking
    assert all("bise_halo_receive_k0" in source for source in unpacking)


def test_what_no_program_can_unpack_is_left_to_the_caller(on):
    receiver = Receiver(on)
    (a, b, _), halo = receiver.sender.fields, receiver.received
    too_far = on.field([X, K], np.zeros((2, LEVELS)), X=COLUMNS - 1)
    too_low = on.field([X, K], np.zeros((2, LEVELS - 1)))
    integers = on.field([X, K], np.zeros((2, LEVELS)), np.int32)
    refused = [[too_far, a], [too_low, a], [integers, a], [halo, a, halo, a], [None, a], []]

    @bise.whole_step
    def step():
        receiver.sender._run(double, a, out=b)
        return [recording.current().receive(given) for given in (*refused, [halo, a])]

    assert step() == [False] * len(refused) + [True]
