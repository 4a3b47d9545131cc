"""A scan runs over the levels at which its result is needed, as with GTFN and DaCe."""

import gt4py.next as gtx
import numpy as np
from gt4py.next.experimental import concat_where

from toy import E2C, Cell, CellColumns, Column, Edge, EdgeColumns, K, Plane, X, values


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def sum_down(total: float, a: float) -> float:
    return total + a


@gtx.scan_operator(axis=K, forward=False, init=(0.0, 0))
def sum_and_count_up(state: tuple[float, gtx.int32], a: float) -> tuple[float, gtx.int32]:
    return state[0] + a, state[1] + 1


POWERS = [1, 10, 100, 1000]


def test_range_follows_a_read_below(on):
    @gtx.field_operator
    def shifted(a: Column) -> Column:
        return sum_down(a)(K + 1)

    assert on.result(shifted, on.field([K], POWERS), over={K: 3}) == [10, 110, 1110]


def test_range_is_the_hull_of_all_reads(on):
    @gtx.field_operator
    def both(a: Column) -> Column:
        total = sum_down(a)
        return total(K - 1) + total(K + 1)

    assert on.result(both, on.field([K], POWERS), over={K: (2, 3)}) == [10 + 1110]


def test_range_is_clipped_by_concat_where(on):
    @gtx.field_operator
    def below_the_top(a: Column) -> Column:
        return concat_where(K > 0, sum_down(a), -1.0)

    assert on.result(below_the_top, on.field([K], POWERS), over={K: 4}) == [-1, 10, 110, 1110]


def test_equal_scans_in_two_statements_keep_their_ranges(on):
    @gtx.field_operator
    def total(a: Column) -> Column:
        return sum_down(a)

    @gtx.program
    def twice(a: Column, whole: Column, part: Column):
        total(a, out=whole)
        total(a, out=part, domain={K: (2, 4)})

    out = on.blank({K: 4}), on.blank({K: 4})
    on.call(twice, on.field([K], POWERS), *out)
    assert values(out) == ([1, 11, 111, 1111], [99, 99, 100, 1100])


def test_tuple_state_backwards_from_a_negative_level(on):
    @gtx.field_operator
    def upwards(a: Column) -> tuple[Column, gtx.Field[gtx.Dims[K], gtx.int32]]:
        return sum_and_count_up(a)

    out = on.blank({K: (-2, 1)}), on.blank({K: (-2, 1)}, np.int32)
    on.call(upwards, on.field([K], POWERS, K=-2), out=out)
    assert values(out) == ([111, 110, 100], [3, 2, 1])


def test_result_read_through_a_table(on):
    @gtx.field_operator
    def on_edges(a: CellColumns) -> EdgeColumns:
        return sum_down(a)(E2C[0])

    a = on.field([Cell, K], [[1, 2], [10, 20]])
    assert on.result(on_edges, a, over={Edge: (2, 4), K: 2}, mesh=on.mesh()) == [[1, 3], [10, 30]]


def test_tridiagonal_solver(on):
    @gtx.scan_operator(axis=K, forward=True, init=(0.0, 0.0))
    def eliminate(above: tuple[float, float], diagonal: float, rhs: float) -> tuple[float, float]:
        pivot = diagonal - above[0]
        return 1.0 / pivot, (rhs - above[1]) / pivot

    @gtx.scan_operator(axis=K, forward=False, init=0.0)
    def substitute(below: float, upper: float, rhs: float) -> float:
        return rhs - upper * below

    @gtx.field_operator
    def solve(diagonal: Plane, rhs: Plane) -> Plane:
        upper, reduced = eliminate(diagonal, rhs)
        return substitute(upper, reduced)

    random = np.random.default_rng(0)
    diagonal, rhs = random.uniform(3, 4, (2, 37, 21))
    ones = np.eye(21, k=1) + np.eye(21, k=-1)
    expected = [np.linalg.solve(np.diag(d) + ones, b) for d, b in zip(diagonal, rhs, strict=True)]
    fields = on.field([X, K], diagonal), on.field([X, K], rhs)
    np.testing.assert_allclose(on.result(solve, *fields, over={X: 37, K: 21}), expected, rtol=1e-13)
