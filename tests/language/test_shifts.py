import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import astype, neighbor_sum
from gt4py.next.experimental import as_offset

from toy import (
    C2E,
    E2C,
    C2EDim,
    Cell,
    CellColumns,
    Cells,
    Column,
    DType,
    Edge,
    EdgeColumns,
    Edges,
    K,
    Koff,
    Offsets,
    Plane,
    X,
    operator_for,
    values,
)


def test_order_of_chained_gathers(on):
    @gtx.field_operator
    def chained(a: Edges) -> Edges:
        return a(C2E[1])(E2C[0])

    # Edges 0, 1, 2 lead to cells 1, 0, 1, whose second edges are 0 and 2.
    mesh = on.mesh(c2e=[[1, 2, 0], [2, 0, 1]], e2c=[[1, 0], [0, 1], [1, 0]])
    a = on.field([Edge], [10, 20, 30])
    assert on.result(chained, a, over={Edge: 3}, mesh=mesh) == [10, 30, 10]


def test_vertical_offset_under_a_reduction(on):
    @gtx.field_operator
    def rise(a: EdgeColumns) -> CellColumns:
        return neighbor_sum(a(K + 1)(C2E) - 2.0 * a(C2E), axis=C2EDim)

    a = on.field([Edge, K], np.outer([1, 2, 3, 4, 5], [1, 10, 100]))
    assert on.result(rise, a, over={Cell: 2, K: 2}, mesh=on.mesh()) == [[48, 480], [96, 960]]


def test_as_offset_of_a_computed_field_by_a_computed_distance(on):
    @gtx.field_operator
    def mirrored(a: Column, b: Column, level: Offsets) -> Column:
        product = a * b
        return product(as_offset(Koff, 3 - 2 * level))

    a, b = on.field([K], [1, 2, 3, 4]), on.field([K], [10, 10, 100, 100])
    level = on.field([K], range(4), np.int32)
    assert on.result(mirrored, a, b, level, over={K: 4}) == [400, 300, 20, 10]


def test_as_offset_with_constant_shifts_inside_and_outside(on):
    @gtx.field_operator
    def both(a: Column, by: Offsets) -> tuple[Column, Column]:
        return a(K + 1)(as_offset(Koff, by)), a(as_offset(Koff, by))(K + 1)

    a, by = on.field([K], [10, 20, 30, 40]), on.field([K], [2, -1, 1], np.int32)
    out = on.blank({K: 2}), on.blank({K: 2})
    on.call(both, a, by, out=out)
    assert values(out) == ([40, 20], [10, 40])


@pytest.mark.parametrize("dtype", [gtx.int32, gtx.int64])
def test_as_offset_of_a_gathered_field(on, dtype):
    @operator_for(dtype)
    def slanted(a: CellColumns, by: gtx.Field[gtx.Dims[Edge, K], DType]) -> EdgeColumns:
        return a(E2C[0])(as_offset(Koff, by))

    a = on.field([Cell, K], [[1, 2], [10, 20]])
    by = on.field([Edge, K], [[1, -1], [0, -1]], dtype, Edge=2)
    assert on.result(slanted, a, by, over=by.domain, mesh=on.mesh()) == [[2, 1], [10, 10]]


def test_as_offset_by_a_converted_field(on):
    @gtx.field_operator
    def jump(a: Column, distance: Column) -> Column:
        return a(as_offset(Koff, astype(distance, gtx.int32)))

    a, distance = on.field([K], [10, 20, 30]), on.field([K], [2.9, -0.9, -1.5])
    assert on.result(jump, a, distance, over={K: 3}) == [30, 20, 20]


@pytest.mark.parametrize("start", [-7, -1, 0, 1000])
def test_intermediate_that_starts_anywhere(on, start):
    @gtx.field_operator
    def second_difference(a: Plane) -> Plane:
        slope = a(X + 1) - a
        rise = slope(K - 1) * slope
        return rise - rise(X - 1)

    a = on.field([X, K], [[0, 0], [1, 2], [4, 8], [9, 18]], X=start, K=-start)
    inner = {X: (start + 1, start + 3), K: (1 - start, 2 - start)}
    assert on.result(second_difference, a, over=inner) == [[16], [32]]


def test_gathered_intermediate_that_starts_at_a_positive_index(on):
    @gtx.field_operator
    def squares(a: Edges) -> Cells:
        square = a * a
        return neighbor_sum(square(C2E), axis=C2EDim)

    a = on.field([Edge], [1, 2, 3], Edge=2)
    assert on.result(squares, a, over={Cell: (1, 2)}, mesh=on.mesh()) == [14]


def test_tables_exchanged_between_calls(on):
    @gtx.field_operator(backend=on.backend)
    def first_edge(a: Edges) -> Cells:
        return a(C2E[0])

    a, out = on.field([Edge], [10, 20, 30, 40, 50]), on.blank({Cell: 2})
    provider = on.mesh()
    for rows, dtype, expected in [
        ([[0, 1, 2], [2, 3, 4]], np.int32, [10, 30]),
        ([[4, 1, 2], [3, 3, 4]], np.int32, [50, 40]),
        ([[1], [0]], np.int64, [20, 10]),
    ]:
        provider["C2E"] = on.mesh(c2e=rows, dtype=dtype)["C2E"]
        first_edge(a, out=out, offset_provider=provider)
        assert values(out) == expected
    provider["C2E"].ndarray[0, 0] = 3
    first_edge(a, out=out, offset_provider=provider)
    assert values(out) == [40, 10]
