"""Exchanges on a ring of ranks, whose halos have known values.

`ranks.py` checks them on the CPU. On a GPU, `test_ranks.py` runs this file on each rank. Ranks run
without Python's assertions.
"""

import itertools
import time
import types
from unittest import mock

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import common
from icon4py.model.common import dimension
from icon4py.model.common.decomposition import definitions, mpi_decomposition

import bise
from bise import toolchain
from bise.parallel import streams, transport, world

Cell, K = dimension.CellDim, dimension.KDim
Columns = gtx.Field[gtx.Dims[Cell, K], float]
OWNED, HALO, LEVELS = 64, 3, 5
# Longer than anything that the host does in an exchange.
SLOW_SECONDS = 0.1
# Each exchange has new values, so that old ones in a buffer show.
NUMBERS = itertools.count(1.0)


@gtx.field_operator
def add(a: Columns, b: float) -> Columns:
    return a + b


class Ring:
    """With `is_mixed`, the halo's rows lie among the others, as they may in ICON."""

    def __init__(self, ranks, backend, *, is_mixed=False):
        from bise.activation import ranks as activation

        activation.install()
        first, self.backend = ranks.rank * OWNED, backend
        steps = np.r_[:OWNED, -HALO:0, OWNED : OWNED + HALO]
        if is_mixed:
            steps = np.random.default_rng(ranks.rank).permutation(steps)
        self.numbers = (first + steps) % (ranks.size * OWNED)
        self.is_owned = (steps >= 0) & (steps < OWNED)
        layout = definitions.DecompositionInfo()
        for dim in dimension.horizontal_dims():
            layout.set_dimension(dim, self.numbers, self.is_owned, None)
        properties = mpi_decomposition.MPICommProcessProperties(ranks.comm)
        self.exchange = definitions.create_exchange(properties, layout)
        self.values = self.numbers[:, None] * 10.0 + np.arange(LEVELS)
        self.add = add.with_backend(backend)

    def field(self, scale=1.0):
        """Its halo is wrong."""
        values = np.where(self.is_owned[:, None], scale * self.values, -1e9)
        return gtx.as_field([Cell, K], values, allocator=self.backend)


def halos_get_their_owners_values(ranks, backend):
    for is_mixed in (False, True):
        ring = Ring(ranks, backend, is_mixed=is_mixed)
        a, b, raw = ring.field(), ring.field(2), ring.field(3).ndarray
        # It has more rows than the grid, as Fortran's arrays do, and no levels.
        longer = np.append(np.where(ring.is_owned, ring.numbers, -1), 7).astype(np.int32)
        longer = gtx.as_field([Cell], longer, allocator=backend)
        ring.exchange.exchange(Cell, a, b, raw, stream=definitions.BLOCK)
        ring.exchange.exchange(Cell, longer)
        for scale, field in enumerate((a, b, common._field(raw, domain=a.domain)), 1):
            np.testing.assert_array_equal(field.asnumpy(), scale * ring.values)
        np.testing.assert_array_equal(longer.asnumpy(), [*ring.numbers, 7])


def misuse_is_refused(ranks, backend):
    ring = Ring(ranks, backend)
    a = ring.field()
    with pytest.raises(bise.BiseError, match="10 rows"):
        ring.exchange.start(Cell, a[:10, :])
    with pytest.raises(bise.BiseError, match="no Edge halo"):
        ring.exchange.start(dimension.EdgeDim, a)
    pending = ring.exchange.start(Cell, a)
    with pytest.raises(bise.BiseError, match="before the last one was finished"):
        ring.exchange.start(Cell, a)
    while not pending.is_ready():
        time.sleep(0.001)
    np.testing.assert_array_equal(a.asnumpy(), ring.values)


def a_whole_steps_work_runs_while_messages_travel(ranks, backend):
    ring = Ring(ranks, backend)
    a, b, c, launches = ring.field(), ring.field(), ring.field(), []

    @bise.whole_step
    def step(number):
        ring.add(a, number, out=b)
        ring.exchange.exchange(Cell, b)
        ring.add(b, 1.0, out=c)

    def count():
        launches.append(bise.statistics().launches)

    # On a GPU, the messages leave only when all that can run beside them has been launched.
    def depart(_name, _size):
        count()
        return count

    for number in (1.0, 2.0, 3.0):
        launches.clear()
        count()
        with transport.watched(depart):
            step(number)
        np.testing.assert_array_equal(c.asnumpy(), ring.values + number + 1)
    np.testing.assert_equal(np.diff(launches), [1, 1] if backend is bise.cpu else [2, 0])


def exchanges_in_a_whole_step_share_a_buffer(ranks, backend):
    for is_mixed in (False, True):
        ring = Ring(ranks, backend, is_mixed=is_mixed)
        a, b, c, d = (ring.field() for _ in range(4))
        raw = d.ndarray

        @bise.whole_step
        def step(number, ring=ring, a=a, fields=(b, c, d), raw=raw):
            for more, field in enumerate(fields):
                ring.add(a, number + more, out=field)
            for field in fields:
                pending = ring.exchange.start(Cell, field)
                pending.finish()
            pending.finish(definitions.BLOCK)
            return raw.tolist()

        for number in itertools.islice(NUMBERS, 3):
            np.testing.assert_array_equal(step(number), ring.values + number + 2)
            np.testing.assert_array_equal(b.asnumpy(), ring.values + number)
            np.testing.assert_array_equal(c.asnumpy(), ring.values + number + 1)


def check(ranks, backend):
    halos_get_their_owners_values(ranks, backend)
    misuse_is_refused(ranks, backend)
    a_whole_steps_work_runs_while_messages_travel(ranks, backend)
    exchanges_in_a_whole_step_share_a_buffer(ranks, backend)


def is_right_behind_a_slow_kernel(ring, own, theirs, wrap):
    """Bise runs on `own`. The slow kernel, and what follows the exchange, are on `theirs`."""
    from bise.bench import devices

    a, b, copy = ring.field(), ring.field(), ring.field()
    given = definitions.DEFAULT_STREAM if theirs is own else theirs
    exchange = wrap(lambda: ring.exchange.exchange(Cell, b, stream=given))

    def produce(number):
        devices.gpu().hold(SLOW_SECONDS)
        ring.add(a, number, out=b)

    @wrap
    def on_one_stream(number):
        produce(number)
        exchange()
        ring.add(b, 0.0, out=copy)

    for number in itertools.islice(NUMBERS, 3):
        devices.gpu().synchronize()
        world.current().align()
        with own:
            if theirs is own:
                on_one_stream(number)
            else:
                with theirs:
                    produce(number)
                exchange()
                with theirs:
                    ring.add(b, 0.0, out=copy)
    devices.gpu().synchronize()
    return all(world.current().gather(np.array_equal(copy.asnumpy(), ring.values + number)))


def exchanges_keep_the_order_of_streams(ranks):
    cuda, ring = toolchain.cupy().cuda, Ring(ranks, bise.gpu)
    legacy, one, other = cuda.Stream.null, *(cuda.Stream(non_blocking=True) for _ in range(2))
    no_event = types.SimpleNamespace(synchronize=lambda: None, done=True)
    for own, theirs, ordering, nothing in (
        (legacy, legacy, "mark", lambda: no_event),
        (one, one, "mark", lambda: no_event),
        (one, other, "follow", lambda _stream: None),
    ):
        for wrap in (lambda function: function, bise.whole_step):
            np.testing.assert_equal(is_right_behind_a_slow_kernel(ring, own, theirs, wrap), True)
            with mock.patch.object(streams, ordering, nothing):
                is_right = is_right_behind_a_slow_kernel(ring, own, theirs, wrap)
            np.testing.assert_equal(is_right, False, f"nothing shows without {ordering}")


def no_exchange_waits_for_the_whole_device(ranks):
    from bise.bench import devices

    cuda, ring = toolchain.cupy().cuda, Ring(ranks, bise.gpu)
    own, unrelated, a = cuda.Stream(non_blocking=True), cuda.Stream(non_blocking=True), ring.field()
    for seconds in (0, 10 * SLOW_SECONDS):  # The first one allocates and compiles.
        devices.gpu().synchronize()
        ranks.align()
        with unrelated:
            devices.gpu().hold(seconds)
        with own:
            ring.exchange.exchange(Cell, a, stream=definitions.BLOCK)
    np.testing.assert_equal(unrelated.done, False, "the exchange waited for an unrelated stream")


if __name__ == "__main__":
    everyone = world.join()
    check(everyone, bise.gpu)
    exchanges_keep_the_order_of_streams(everyone)
    no_exchange_waits_for_the_whole_device(everyone)
