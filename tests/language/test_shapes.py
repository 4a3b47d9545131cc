"""Ranks, strides, sizes and collections of fields."""

import dataclasses
from typing import NamedTuple

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import broadcast
from numpy.testing import assert_array_equal

from toy import Column, K, Plane, Row, X, Y, Z, values


@gtx.field_operator
def rise(a: Plane) -> Plane:
    return a(K + 1) - 2.0 * a


LAYOUTS = {
    "rows": lambda block: block[:5, :4, 0].copy(order="C"),
    "columns": lambda block: block[:5, :4, 0].copy(order="F"),
    "no unit stride": lambda block: block[1::2, ::3, 1],
    "backwards": lambda block: block[4::-1, 3::-1, 0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_strides(on, layout):
    a = LAYOUTS[layout](on.library.arange(240.0).reshape(10, 12, 2) ** 2)
    memory = on.library.zeros((10, 12, 2))
    out = LAYOUTS[layout](memory)[:, :3]
    on.call(rise, on.view([X, K], a), out=on.view([X, K], out))
    assert out.tolist() == (a[:, 1:] - 2 * a[:, :3]).tolist()
    out[...] = 0
    assert not memory.any()


def test_four_dimensions(on):
    Block = gtx.Field[gtx.Dims[X, Y, Z, K], float]

    @gtx.field_operator
    def mixed(a: Block, b: gtx.Field[gtx.Dims[Y], float]) -> Block:
        return a(X + 1) * b - a(Z - 1)(K + 1)

    a, b = np.arange(120.0).reshape(3, 2, 4, 5), np.array([2.0, 3.0])
    fields = on.field([X, Y, Z, K], a), on.field([Y], b)
    result = on.result(mixed, *fields, over={X: 2, Y: 2, Z: (1, 4), K: 4})
    assert_array_equal(result, a[1:, :, 1:, :4] * b[:, None, None] - a[:2, :, :3, 1:])


def test_no_dimensions(on):
    Number = gtx.Field[gtx.Dims[()], float]

    @gtx.field_operator
    def scaled(a: Row, factor: Number) -> tuple[Row, Number]:
        return a * factor, factor + 1.0

    out = on.blank({X: 2}), on.field([], 0)
    on.call(scaled, on.field([X], [1, 2]), on.field([], 10), out=out)
    assert values(out) == ([10, 20], 11)


def test_empty_domain_writes_nothing(on):
    out = on.blank({X: 1, K: 2})
    on.call(rise, on.field([X, K], [[1]]), out=out, domain={X: (0, 1), K: (1, 1)})
    assert values(out) == [[99, 99]]


def test_nested_outputs_on_different_domains(on):
    @gtx.field_operator
    def parts(a: Row, b: Column) -> tuple[Row, tuple[Column, Plane]]:
        return -a, (b(K + 1), a * b)

    @gtx.program
    def program(a: Row, b: Column, out: tuple[Row, tuple[Column, Plane]]):
        parts(a, b, out=out, domain=({X: (1, 2)}, ({K: (0, 1)}, {X: (0, 2), K: (1, 2)})))

    out = on.blank({X: 2}), (on.blank({K: 2}), on.blank({X: 2, K: 2}))
    on.call(program, on.field([X], [1, 2]), on.field([K], [10, 20]), out)
    assert values(out) == ([99, -2], ([20, 99], [[99, 20], [99, 40]]))


class Wind(NamedTuple):
    u: Row
    v: Row


@dataclasses.dataclass
class State:
    wind: Wind
    speed: float


def test_named_collections_and_if_statements(on):
    @gtx.field_operator(backend=on.backend)
    def turn(state: State, left: bool) -> Wind:
        if left:
            turned = Wind(u=-state.wind.v, v=state.wind.u)
        else:
            turned = Wind(u=state.wind.v, v=broadcast(state.speed, (X,)))
        return turned

    state = State(Wind(on.field([X], [1]), on.field([X], [2])), 7.0)
    out = Wind(on.blank({X: 1}), on.blank({X: 1}))
    for left, expected in [(True, ([-2], [1])), (False, ([2], [7]))]:
        turn(state, left, out=out)
        assert values(out) == expected


@pytest.mark.parametrize("order", ["C", "F"])
def test_corner_of_a_field_with_more_than_2_to_the_32_elements(on, order):
    Bytes = gtx.Field[gtx.Dims[X, K], np.int8]

    @gtx.field_operator
    def diagonal(a: Bytes) -> Bytes:
        return a(X - 1) + a(K - 1)

    # On the host, untouched pages cost no memory.
    n = 66_000
    memory = on.library.zeros((n, n), np.int8, order=order)
    memory[-2, -1], memory[-1, -2] = 3, 4
    field = on.view([X, K], memory)
    on.call(diagonal, field, out=field, domain={X: (n - 1, n), K: (n - 1, n)})
    assert memory[-2:, -2:].tolist() == [[0, 3], [4, 7]]


def test_every_point_of_a_domain_with_more_than_2_to_the_31(on_device):
    @gtx.field_operator
    def table(
        a: gtx.Field[gtx.Dims[X], np.int8], b: gtx.Field[gtx.Dims[K], np.int8]
    ) -> gtx.Field[gtx.Dims[X, K], np.int8]:
        return a + b

    on, shape = on_device, (2**21 + 5, 2**10)
    a, b = np.arange(shape[0]) % 61, np.arange(shape[1]) % 59
    out = gtx.empty({X: shape[0], K: shape[1]}, dtype=np.int8, allocator=on.backend)
    on.call(table, on.field([X], a, np.int8), on.field([K], b, np.int8), out=out)
    assert out.ndarray[-1].tolist() == (a[-1] + b).tolist()
    assert_array_equal(out.ndarray.sum(axis=1, dtype=np.int32).tolist(), a * len(b) + b.sum())
