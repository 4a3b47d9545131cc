"""A missing neighbour drops its whole term."""

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import max_over, min_over, neighbor_sum, where

from toy import C2E, E2C, C2EDim, Cell, Cells, E2CDim, Edge, Edges, PerCellOfEdge, values


@gtx.field_operator
def sum_of_successors(a: Cells) -> Edges:
    return neighbor_sum(a(E2C) + 1.0, axis=E2CDim)


@gtx.field_operator
def smallest(a: Cells) -> Edges:
    return min_over(100.0 - a(E2C), axis=E2CDim)


@gtx.field_operator
def largest(a: Cells) -> Edges:
    return max_over(a(E2C) - 100.0, axis=E2CDim)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        (sum_of_successors, [31, 31, 42, 11, 11]),
        (smallest, [70, 70, 70, 90, 90]),
        (largest, [-70, -70, -70, -90, -90]),
    ],
    ids=["sum", "minimum", "maximum"],
)
def test_reductions(on, operator, expected, dtype):
    a = on.field([Cell], [30, 10])
    assert on.result(operator, a, over={Edge: 5}, mesh=on.mesh(dtype=dtype)) == expected


def test_weight_of_a_missing_neighbour_may_be_nan(on):
    @gtx.field_operator
    def weighted(a: Cells, weights: PerCellOfEdge) -> Edges:
        return neighbor_sum(weights * a(E2C), axis=E2CDim)

    nan = np.nan
    weights = on.field([Edge, E2CDim], [[1, nan], [nan, 2], [3, 4], [5, nan], [6, np.inf]])
    result = on.result(weighted, on.field([Cell], [1, 10]), weights, over={Edge: 5}, mesh=on.mesh())
    assert result == [1, 2, 43, 50, 60]


def test_choice_inside_a_term(on):
    @gtx.field_operator
    def count(a: Cells) -> Edges:
        return neighbor_sum(where(a(E2C) > 5.0, 100.0, 1.0), axis=E2CDim)

    a = on.field([Cell], [1, 10])
    assert on.result(count, a, over={Edge: 5}, mesh=on.mesh()) == [1, 1, 101, 100, 100]


def test_inner_sum_of_nested_reductions(on):
    @gtx.field_operator
    def around(a: Cells) -> Cells:
        on_edges = neighbor_sum(a(E2C), axis=E2CDim)
        return neighbor_sum(on_edges(C2E), axis=C2EDim)

    assert on.result(around, on.field([Cell], [1, 10]), over={Cell: 2}, mesh=on.mesh()) == [13, 31]


def test_point_without_neighbours_sums_to_zero(on):
    mesh = on.mesh(e2c=[[-1, -1], [1, -1]])
    a = on.field([Cell], [30, 10])
    assert on.result(sum_of_successors, a, over={Edge: 2}, mesh=mesh) == [0, 11]


def test_repeated_neighbour_counts_twice(on):
    mesh = on.mesh(e2c=[[0, 0], [1, 0]], skip_value=None)
    a = on.field([Cell], [30, 10])
    assert on.result(sum_of_successors, a, over={Edge: 2}, mesh=mesh) == [62, 42]


def test_sparse_output(on):
    @gtx.field_operator
    def spread(a: Cells, scale: Edges) -> PerCellOfEdge:
        return a(E2C) * scale

    @gtx.program
    def inner_edges(a: Cells, scale: Edges, out: PerCellOfEdge):
        spread(a, scale, out=out, domain={Edge: (1, 4)})

    out = on.blank({Edge: 5, E2CDim: 2})
    a, scale = on.field([Cell], [1, 10]), on.field([Edge], [1, 2, 3, 4, 5])
    on.call(inner_edges, a, scale, out, mesh=on.mesh())
    # As in NumPy, the index -1 names the last cell.
    assert values(out) == [[99, 99], [20, 2], [3, 30], [40, 40], [99, 99]]


def test_range_of_neighbours_in_an_output_is_refused(on_cpu):
    @gtx.field_operator
    def spread(a: Cells) -> PerCellOfEdge:
        return a(E2C)

    @gtx.program
    def first_neighbours(a: Cells, out: PerCellOfEdge):
        spread(a, out=out, domain={Edge: (0, 5), E2CDim: (0, 1)})

    a, out = on_cpu.field([Cell], [1, 10]), on_cpu.blank({Edge: 5, E2CDim: 2})
    with pytest.raises(ValueError, match="'E2C' must not be local"):
        on_cpu.call(first_neighbours, a, out, mesh=on_cpu.mesh())
