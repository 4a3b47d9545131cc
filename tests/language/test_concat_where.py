import gt4py.next as gtx
import pytest
from gt4py.next.experimental import concat_where

from toy import E2C, Cell, Cells, Column, Edge, Edges, K, Plane, Row, X, values


@gtx.field_operator
def below(a: Column, b: Column, bound: gtx.int32) -> Column:
    return concat_where(K < bound, a, b)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        (-5, [10, 20, 30]),
        (0, [10, 20, 30]),
        (1, [1, 20, 30]),
        (2, [1, 2, 30]),
        (3, [1, 2, 3]),
        (2**31 - 1, [1, 2, 3]),
    ],
)
def test_bound_below_at_and_above_the_edges(on, bound, expected):
    a, b = on.field([K], [1, 2, 3]), on.field([K], [10, 20, 30])
    assert on.result(below, a, b, bound, over={K: 3}) == expected


@gtx.field_operator
def between(a: Column, first: gtx.int32, last: gtx.int32) -> Column:
    return concat_where((first <= K) & (K <= last), a, -a)


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [(1, 2, [-1, 2, 3, -4]), (2, 1, [-1, -2, -3, -4]), (3, 0, [-1, -2, -3, -4])],
)
def test_empty_and_inverted_regions(on, first, last, expected):
    assert on.result(between, on.field([K], [1, 2, 3, 4]), first, last, over={K: 4}) == expected


def test_union_of_regions_on_two_dimensions(on):
    @gtx.field_operator
    def frame(a: Plane) -> Plane:
        return concat_where((X == 0) | (K > 1), 0.0, a)

    a = on.field([X, K], [[1, 2, 3], [4, 5, 6]])
    assert on.result(frame, a, over=a.domain) == [[0, 0, 0], [4, 5, 0]]


def test_branches_of_lower_rank(on):
    @gtx.field_operator
    def stack(top: Row, middle: Column) -> Plane:
        return concat_where(K == 0, top, concat_where(K < 3, middle, 7.0))

    top, middle = on.field([X], [1, 2]), on.field([K], [10, 20], K=1)
    assert on.result(stack, top, middle, over={X: 2, K: 4}) == [[1, 10, 20, 7], [2, 10, 20, 7]]


def test_unused_element_of_a_tuple_is_not_read(on):
    @gtx.field_operator
    def first(a: Column, short: Column) -> Column:
        used, _unused = concat_where(K < 1, (a, short(K + 5)), (2.0 * a, short))
        return used

    assert on.result(first, on.field([K], [1, 2, 3]), on.field([K], [0]), over={K: 3}) == [1, 4, 6]


def test_result_read_at_vertical_offsets(on):
    @gtx.field_operator
    def difference(a: Column) -> Column:
        padded = concat_where(K < 0, 100.0, concat_where(K < 3, a, 1000.0))
        return padded(K + 1) - padded(K - 1)

    assert on.result(difference, on.field([K], [1, 2, 4]), over={K: 3}) == [-98, 3, 998]


def test_untaken_branch_would_read_out_of_bounds(on, monkeypatch):
    @gtx.field_operator
    def one_sided(a: Column) -> Column:
        return concat_where(K == 0, a(K + 1) - a, a - a(K - 1))

    monkeypatch.setenv("BISE_CHECK", "1")
    assert on.result(one_sided, on.field([K], [1, 3, 8]), over={K: 3}) == [2, 2, 5]


def test_untaken_branch_would_read_a_missing_neighbour(on, monkeypatch):
    @gtx.field_operator
    def inner_jump(a: Cells) -> Edges:
        return concat_where(Edge == 2, a(E2C[1]) - a(E2C[0]), 0.0)

    monkeypatch.setenv("BISE_CHECK", "1")
    a = on.field([Cell], [3, 10])
    assert on.result(inner_jump, a, over={Edge: 5}, mesh=on.mesh()) == [0, 0, 7, 0, 0]


def test_horizontal_region_read_through_a_table(on):
    @gtx.field_operator
    def signed(a: Cells) -> Edges:
        marked = concat_where(Cell < 1, -a, a)
        return marked(E2C[0])

    a = on.field([Cell], [3, 10])
    assert on.result(signed, a, over={Edge: (2, 5)}, mesh=on.mesh()) == [-3, 10, 10]


def test_bound_changes_from_call_to_call(on):
    operator, out = below.with_backend(on.backend), on.blank({K: 3})
    a, b = on.field([K], [1, 1, 1]), on.field([K], [0, 0, 0])
    for bound in (1, 3, 2, 1):
        operator(a, b, bound, out=out)
        assert sum(values(out)) == bound
