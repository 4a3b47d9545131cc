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


def test_hundreds_of_calls_are_one_sequence(op, rows, launches):
    a, b, c, _ = rows

    @bise.whole_step
    def step():
        for factor in range(400):
            op.scale(a, float(factor), out=b)
        op.add(a, b, out=c)

    for _ in range(2):
        launches(1, step)  # A part before a cut would have to store `b`.
    assert (values(b), values(c)) == ([399, 798, 1197], [400, 800, 1200])
    assert len(step.steps) == 1


def test_an_operator_with_a_domain_fuses_too(op, rows, launches):
    a, b, c, _ = rows

    def step():
        op.scale(a, 2.0, out=b, domain={X: (1, 3)})
        op.add(a, b, out=c)

    launches(1, bise.whole_step(step))
    assert (values(b), values(c)) == ([0, 4, 6], [1, 6, 9])


def test_a_kernel_holds_more_than_32_calls(op, rows, launches):
    a, b, *_ = rows
    launches(1, bise.whole_step(lambda: [op.add(a, b, out=b) for _ in range(64)]))
    assert values(b) == [64, 128, 192]


def test_an_inner_step_s_scratch_is_not_stored(op, rows, launches):
    a, b, c, d = rows

    def inner(factor, out):
        op.scale(a, factor, out=b)
        op.add(a, b, out=out)

    wrapped = bise.whole_step(inner, scratch=lambda: [b])
    launches(1, bise.whole_step(lambda: (wrapped(2.0, c), wrapped(3.0, d))))
    assert values((b, c, d)) == ([0, 0, 0], [3, 6, 9], [4, 8, 12])


@pytest.mark.parametrize("check", ["0", "1"])
def test_an_inner_step_s_scratch_keeps_what_is_written_later(op, rows, monkeypatch, check):
    monkeypatch.setenv("BISE_CHECK", check)
    a, b, c, _ = rows
    inner = bise.whole_step(lambda: (op.scale(a, 2.0, out=b), op.add(a, b, out=c)), scratch=[b])

    @bise.whole_step
    def outer():
        inner()
        op.scale(a, 2.0, out=b)  # It repeats a call whose store was dead.

    outer()
    assert values((b, c)) == ([2, 4, 6], [3, 6, 9])


def test_an_inner_step_that_raises_declares_nothing(op, rows):
    a, b, *_ = rows

    def inner():
        op.scale(a, 2.0, out=b)
        raise KeyError

    @bise.whole_step
    def outer():
        with pytest.raises(KeyError):
            bise.whole_step(inner, scratch=[b])()

    outer()
    assert values(b) == [2, 4, 6]


def test_a_repeated_call_is_dropped_unless_something_has_changed(scheduled, rows, launches):
    op = scheduled("fuse_calls=0,recompute=0,batch_calls=0")
    a, b, c, d = rows

    @bise.whole_step
    def step(first, second, changed=None):
        op.scale(a, first, out=b)
        op.scale(b, 1.0, out=c)
        if changed is not None:
            op.add(c, c, out=changed)
        op.scale(a, second, out=b)
        op.scale(b, 1.0, out=d)

    launches(3, step, 2.0, 2.0)
    assert values((c, d)) == ([2, 4, 6], [2, 4, 6])
    launches(4, step, 2.0, 3.0)
    assert values((c, d)) == ([2, 4, 6], [3, 6, 9])
    launches(4, step, 0.0, -0.0)
    assert np.signbit(values((c, d))).tolist() == [[False] * 3, [True] * 3]
    step(5.0, 5.0, b)
    assert values((b, d)) == ([5, 10, 15], [5, 10, 15])
    launches(5, step, 2.0, 2.0, a)
    assert values((a, d)) == ([4, 8, 12], [8, 16, 24])


def test_a_repeated_call_runs_after_a_look_at_its_input(op, rows):
    a, b, *_ = rows

    @bise.whole_step
    def step():
        op.scale(a, 2.0, out=b)
        a[0] = a[0].as_scalar() + 1
        op.scale(a, 2.0, out=b)

    for first in (4, 6, 8):
        step()
        assert values(b) == [first, 4, 6]


@pytest.mark.parametrize("is_scratch", [False, True])
def test_the_same_work_on_several_fields_is_batched(on, op, scheduled, is_scratch):
    """They take turns with `negated`, so all but one need a temporary."""
    data, mesh = np.arange(10).reshape(5, 2), on.mesh()
    edges = [on.field([Edge, K], factor * data) for factor in (1, 2, 3)]
    negated, cells = on.blank({Edge: 5, K: 2}), [on.blank({Cell: 2, K: 2}) for _ in edges]

    def step(op):
        for source, out in zip(edges, cells, strict=True):
            op.negate_edges(source, out=negated, domain={Edge: (1, 5), K: (0, 2)})
            op.sum_edges(negated, out=out, offset_provider=mesh)

    step(op)
    expected = values((negated, *cells))
    assert expected[1] == [[UNTOUCHED - 6, UNTOUCHED - 8], [-18, -21]]
    for field in (negated, *cells):
        field[...] = UNTOUCHED
    schedule = "recompute=0,batch_calls=2"
    wrapped = bise.whole_step(step, scratch=[negated] if is_scratch else [])
    wrapped(scheduled(schedule))
    assert values(tuple(cells)) == expected[1:]
    assert is_scratch or values(negated) == expected[0]
    if on.engine != "interpreter":
        (sequence,) = bise.explain(wrapped, schedule=schedule).sequences
        assert ([2, 4, 6] if is_scratch else [2, 4]) in map(sorted, sequence["batched"])
