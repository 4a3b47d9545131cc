"""What a whole step fuses and drops, and which calls share a plan."""

import numpy as np
import pytest

import bise
from toy import UNTOUCHED, Cell, Edge, K, X, values


def test_a_producer_and_its_consumer_are_one_kernel(op, rows, launches):
    a, b, c, _ = rows

    def step(factor):
        op.scale(a, factor, out=b)
        op.add(a, b, out=c)

    launches(2, step, 1.0)
    wrapped = bise.whole_step(step)
    for factor in (2.0, 3.0):
        launches(1, wrapped, factor)
        assert values(b) == [factor, 2 * factor, 3 * factor]
        assert values(c) == [1 + factor, 2 + 2 * factor, 3 + 3 * factor]
    assert len(wrapped.steps) == 1


def test_fields_that_swap_places_share_a_plan(op, rows):
    levels = rows[:2]

    @bise.whole_step
    def step():
        op.scale(levels[0], 2.0, out=rows[2])
        op.advance(rows[2], out=levels[1], domain={X: (0, 2)})
        levels.reverse()

    for _ in range(2):
        step()
    assert values(levels[0]) == [12, 0, 3]
    assert len(step.steps) == 1


def test_more_addresses_than_graphs(on, op, rows):
    @bise.whole_step
    def step(out, factor):
        op.advance(rows[0], out=rows[1], domain={X: (0, 2)})
        op.advance(rows[1], out=out, domain={X: (0, 2)})
        op.scale(out, factor, out=out)

    outputs = [on.blank({X: 3}) for _ in range(12)]
    for turn in (1.0, -1.0):
        for number, out in enumerate(outputs):
            step(out, turn * number)
        assert [values(out)[0] for out in outputs] == [3 * turn * number for number in range(12)]


@pytest.mark.parametrize("as_function", [False, True])
def test_a_scratch_field_is_not_stored(op, rows, as_function):
    a, b, c, _ = rows

    def step():
        op.scale(a, 2.0, out=b)
        op.add(a, b, out=c)

    bise.whole_step(step, scratch=(lambda: [b]) if as_function else [b])()
    assert (values(b), values(c)) == ([0, 0, 0], [3, 6, 9])


def test_readers_that_gather_compute_a_scratch_field_themselves(on, op, launches):
    edges, mesh = on.field([Edge, K], np.arange(10).reshape(5, 2)), on.mesh()
    negated, cells = on.blank({Edge: 5, K: 2}), on.blank({Cell: 2, K: 2})

    def step():
        op.negate_edges(edges, out=negated)
        op.sum_edges(negated, out=cells, offset_provider=mesh)

    launches(1, bise.whole_step(step, scratch=[negated]))
    assert values(cells) == [[-6, -9], [-18, -21]]
    assert values(negated) == [[UNTOUCHED] * 2] * 5


def test_a_store_that_is_overwritten_after_a_look_is_made_only_if_needed(op, rows, launches):
    a, b, c, _ = rows

    @bise.whole_step
    def step(factor, overwrites):
        op.advance(a, out=b, domain={X: (0, 2)})
        op.scale(a, factor, out=c)
        assert values(c) == [factor, 2 * factor, 3 * factor]
        if overwrites:
            op.scale(a, -1.0, out=b)

    launches(3, step, 2.0, True)
    launches(2, step, 3.0, True)
    assert values(b) == [-1, -2, -3]
    for factor in (4.0, 5.0):
        step(factor, True)
        step(factor, False)
        assert values(b) == [2, 3, -3]
    assert len(step.steps) == 2


def test_the_number_of_plans_is_bounded(on, op, monkeypatch):
    monkeypatch.setenv("BISE_SCHEDULE", "fuse_calls=0,recompute=0")
    scale, a = op.scale, on.field([X], [1.0])

    @bise.whole_step
    def step(count):
        for _ in range(count):
            scale(a, 1.0, out=a)
        scale(a, 2.0, out=a)

    for count in range(40):
        step(count)
    assert len(step.steps) == 32
    for _ in range(2):
        step(39)
    assert len(step.steps) == 1
    assert values(a) == [2.0**42]


def test_a_long_sequence_is_cut(op, rows):
    a, b, *_ = rows

    @bise.whole_step
    def step():
        for _ in range(200):
            op.add(a, b, out=b)

    step()
    assert values(b) == [200, 400, 600]


def test_an_operator_with_a_domain_fuses_too(op, rows, launches):
    a, b, c, _ = rows

    def step():
        op.scale(a, 2.0, out=b, domain={X: (1, 3)})
        op.add(a, b, out=c)

    launches(1, bise.whole_step(step))
    assert (values(b), values(c)) == ([0, 4, 6], [1, 6, 9])


def test_a_kernel_holds_at_most_32_calls(op, rows, launches):
    a, b, *_ = rows
    launches(2, bise.whole_step(lambda: [op.add(a, b, out=b) for _ in range(64)]))
    assert values(b) == [64, 128, 192]
