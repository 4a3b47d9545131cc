"""Every read sees the values from before its statement. Sizes span many blocks and threads."""

import gt4py.next as gtx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from toy import C2E, E2C, Cell, Cells, Column, K, Plane, Row, X, values

N = 20_000


@gtx.field_operator
def neighbours(a: Row) -> Row:
    return a(X - 1) + a(X + 1)


@gtx.field_operator
def double(a: Row) -> Row:
    return 2.0 * a


def test_output_is_the_input(on):
    a = on.field([X], np.arange(N))
    on.call(neighbours, a, out=a, domain={X: (1, N - 1)})
    assert values(a) == [0, *range(2, 2 * N - 2, 2), N - 1]


def test_output_is_the_input_at_other_levels(on):
    @gtx.field_operator
    def vertical(a: Plane) -> Plane:
        return a(K - 1) - a(K + 1)

    before = np.arange(300.0 * 70).reshape(300, 70) ** 2
    a = on.field([X, K], before)
    on.call(vertical, a, out=a, domain={X: (0, 300), K: (1, 69)})
    assert_array_equal(a.asnumpy()[:, 1:-1], before[:, :-2] - before[:, 2:])


def test_output_is_read_through_tables(on):
    @gtx.field_operator
    def opposite(a: Cells) -> Cells:
        return a(E2C[0])(C2E[0])

    forwards = np.arange(N).reshape(N, 1)
    a = on.field([Cell], np.arange(N))
    on.call(opposite, a, out=a, mesh=on.mesh(c2e=forwards, e2c=forwards[::-1]))
    assert values(a) == list(range(N))[::-1]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (slice(0, -1), slice(1, None)),
        (slice(1, None), slice(0, -1)),
        (slice(None, None, -1), slice(None)),
        (slice(0, N // 2), slice(0, None, 2)),
    ],
    ids=["behind", "ahead", "reversed", "strided"],
)
def test_view_overlaps_the_output(on, source, target):
    memory, expected = on.library.arange(float(N)), np.arange(float(N))
    on.call(double, on.view([X], memory[source]), out=on.view([X], memory[target]))
    expected[target] = 2 * expected[source]
    assert memory.tolist() == expected.tolist()


def test_swap_in_one_statement(on):
    @gtx.field_operator
    def swap(a: Row, b: Row) -> tuple[Row, Row]:
        return b, a

    a, b = on.field([X], [1, 2]), on.field([X], [3, 4])
    on.call(swap, a, b, out=(a, b))
    assert values((a, b)) == ([3, 4], [1, 2])


def test_output_is_two_of_the_inputs(on):
    @gtx.field_operator
    def both_sides(left: Row, right: Row) -> Row:
        return left(X - 1) + right(X + 1) + right(X - 1)

    @gtx.program
    def inner_points(left: Row, right: Row, out: Row, end: gtx.int32):
        both_sides(left, right, out=out, domain={X: (1, end)})

    a = on.field([X], np.arange(N))
    on.call(inner_points, a, a, a, N - 1)
    assert values(a) == [0, *range(2, 3 * N - 4, 3), N - 1]


def test_later_statement_sees_a_store_through_another_view(on):
    @gtx.program
    def two_steps(a: Row, written: Row, read: Row, out: Row):
        double(a, out=written)
        double(read, out=out)

    memory, out = on.library.zeros(3), on.blank({X: 3})
    views = on.view([X], memory), on.view([X], memory[::-1])
    on.call(two_steps, on.field([X], [1, 2, 3]), *views, out)
    assert values(out) == [12, 8, 4]


def test_scan_in_place(on):
    @gtx.scan_operator(axis=K, forward=True, init=0.0)
    def total(before: float, a: float) -> float:
        return before + a

    @gtx.field_operator
    def sum_of_those_above(a: Column) -> Column:
        return total(a(K - 1))

    a = on.field([K], [1, 10, 100, 1000])
    on.call(sum_of_those_above, a, out=a, domain={K: (1, 4)})
    assert values(a) == [1, 1, 11, 111]


def test_sharing_changes_from_call_to_call(on):
    operator = neighbours.with_backend(on.backend)
    a, b = on.field([X], [1, 2, 4, 8]), on.field([X], [0, 0, 0, 0])
    operator(a, out=b, domain={X: (1, 3)})
    operator(a, out=a, domain={X: (1, 3)})
    assert values((a, b)) == ([1, 5, 10, 8], [0, 5, 10, 0])
