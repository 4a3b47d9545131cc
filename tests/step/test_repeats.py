"""A call that has come before is known again, but only while its arguments are the same."""

import math

import numpy as np
import pytest

import bise
from toy import Cell, Edge, K, X, values

# The first call describes a field, the second is kept, and the third is found.
OFTEN = range(3)


@pytest.fixture(params=[lambda work: work, bise.whole_step], ids=["plain", "whole"])
def wrap(request):
    return request.param


def test_scalars_count_bit_for_bit(op, rows, wrap):
    step = wrap(lambda factor: op.scale(rows[0], factor, out=rows[1]))
    for factor in [0.0] * 3 + [-0.0, 2.0, 0.0]:
        step(factor)
        first = values(rows[1])[0]
        assert (first, math.copysign(1, first)) == (factor, math.copysign(1, factor))


def test_a_new_field_in_the_place_of_a_dead_one(on, op, rows, wrap):
    @wrap
    def step(number):
        field = on.field([X], [number] * 3)
        for _ in OFTEN:
            op.scale(field, 2.0, out=rows[1])

    assert [step(number) or values(rows[1])[0] for number in range(4)] == [0, 2, 4, 6]


def test_another_table(on, op, wrap):
    edges, cells = on.field([Edge, K], np.arange(10).reshape(5, 2)), on.blank({Cell: 2, K: 2})
    step = wrap(lambda mesh: op.sum_edges(edges, out=cells, offset_provider=mesh))
    meshes = [on.mesh()] * 3 + [on.mesh(c2e=[[0, 0, 0], [4, 4, 4]])] * 3
    assert [step(mesh) or values(cells)[0][0] for mesh in meshes] == [6] * 3 + [0] * 3


@pytest.mark.parametrize("is_amid", [False, True])
@pytest.mark.parametrize("on", ["cpu"], indirect=True)
def test_an_array_that_is_changed_in_place(op, rows, wrap, is_amid):
    a, out, *_ = rows

    def protect():
        out.ndarray.flags.writeable = False

    @wrap
    def step(between):
        op.scale(a, 2.0, out=out)
        between()
        op.scale(a, 2.0, out=out)

    for _ in OFTEN:
        step(lambda: None)
    if not is_amid:
        protect()
    with pytest.raises(bise.BiseError, match="read-only"):
        step(protect)
