"""The CPU's streaming stores, at every place in a cache line."""

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import astype, float32
from gt4py.next.experimental import concat_where

import bise
from toy import UNTOUCHED, K, Plane, X


@gtx.field_operator
def outputs(a: Plane) -> tuple[Plane, gtx.Field[[X, K], gtx.float32], gtx.Field[[X, K], bool]]:
    return concat_where(K < 3, -a, a + a), astype(a, float32), a > 400.0


@pytest.mark.parametrize("levels", [5, 149])
def test_streamed_outputs_are_whole_and_touch_nothing_else(on_cpu, monkeypatch, levels):
    monkeypatch.setenv("BISE_SCHEDULE", "cache_hints=2")
    data = np.arange(67.0 * levels).reshape(67, levels)
    a = on_cpu.field([X, K], data)
    out = tuple(on_cpu.blank({X: 67, K: levels}, each) for each in (float, np.float32, bool))
    domain = {X: (1, 66), K: (1, levels - 1)}
    source = bise.explain(outputs, a, out=out, domain=domain, target="cpu").stages["source"]
    assert source.count("bise_stream(&") == 3
    on_cpu.call(outputs, a, out=out, domain=domain)

    values = np.where(np.arange(levels) < 3, -data, 2 * data), data, data > 400
    for field, inside in zip(out, values, strict=True):
        expected = np.full(data.shape, UNTOUCHED, field.ndarray.dtype)
        expected[1:-1, 1:-1] = inside[1:-1, 1:-1]
        np.testing.assert_array_equal(field.asnumpy(), expected)
