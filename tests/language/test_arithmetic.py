import math

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import astype, broadcast, exp, float32, maximum, minimum, sqrt, where

from toy import DType, Row, X, operator_for, values

Singles = gtx.Field[gtx.Dims[X], float32]


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_remainder_and_quotient_of_negative_integers(on, dtype):
    @operator_for(dtype)
    def divide(a: gtx.Field[gtx.Dims[X], DType], b: gtx.Field[gtx.Dims[X], DType]):
        return a % b, a // b

    lowest = np.iinfo(dtype).min
    a = on.field([X], [-7, 7, -7, -6, 5, lowest], dtype)
    b = on.field([X], [3, -3, -3, 3, 0, -1], dtype)
    out = on.blank({X: 6}, dtype), on.blank({X: 6}, dtype)
    on.call(divide, a, b, out=out)
    # The last two would trap in C.
    assert values(out) == ([2, -2, -1, 0, 0, 0], [-3, -3, 2, -2, 0, lowest])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.uint32, np.uint64])
def test_narrow_and_unsigned_integers_wrap(on, dtype):
    @operator_for(dtype)
    def larger_square(a: gtx.Field[gtx.Dims[X], DType], b: gtx.Field[gtx.Dims[X], DType]):
        return maximum(a * a, b)

    # The square of the largest value is one more than a multiple of the number of values.
    a, b = on.field([X], [np.iinfo(dtype).max] * 2, dtype), on.field([X], [0, 2], dtype)
    assert on.result(larger_square, a, b, over={X: 2}, dtype=dtype) == [1, 2]


def test_constants_that_fold_to_infinity_and_nan(on):
    @gtx.field_operator
    def extremes(a: Row) -> tuple[Row, Row, Row]:
        huge = 1e308 * 10.0
        return minimum(a, huge), a + -1.0 / 0.0, a * (huge - huge)

    out = tuple(on.blank({X: 1}) for _ in range(3))
    on.call(extremes, on.field([X], [2]), out=out)
    np.testing.assert_array_equal(values(out), [[2], [-math.inf], [math.nan]])


@pytest.mark.parametrize("limit", [math.inf, -math.inf, 5e-324, -0.0])
def test_static_argument_keeps_its_bits(on, limit):
    @gtx.field_operator
    def fill(limit: float) -> Row:
        return broadcast(limit, (X,))

    @gtx.program(backend=on.backend, static_params=["limit"])
    def program(limit: float, out: Row):
        fill(limit, out=out)

    out = on.blank({X: 1})
    program(limit, out)
    assert values(out)[0].hex() == limit.hex()


def test_minimum_and_maximum_pass_nan_on(on):
    @gtx.field_operator
    def spread(a: Row, b: Row) -> tuple[Row, Row]:
        return minimum(a, b), maximum(a, b)

    out = on.blank({X: 2}), on.blank({X: 2})
    on.call(spread, on.field([X], [math.nan, 1]), on.field([X], [1, math.nan]), out=out)
    assert np.isnan(values(out)).all()


def test_float32_stays_float32(on):
    @gtx.field_operator
    def absorbed(a: Singles, small: float32) -> tuple[Singles, Singles, Singles]:
        return (a + small) - a, (sqrt(a * a) + float32(0.5)) - a, exp(a / a * float32(100.0)) / a

    # float32 cannot add a half to 2^24, and overflows at exp(100).
    out = tuple(on.blank({X: 1}, float32) for _ in range(3))
    on.call(absorbed, on.field([X], [2**24], float32), float32(0.5), out=out)
    assert values(out) == ([0], [0], [math.inf])


def test_static_float32_arguments_stay_float32(on):
    @gtx.field_operator
    def absorbed(a: Singles, big: float32, small: float32) -> Singles:
        return where(a > float32(0.0), big, small) * a + ((big + small) - big)

    @gtx.program(backend=on.backend)
    def program(a: Singles, big: float32, small: float32, out: Singles):
        absorbed(a, big, small, out=out)

    program.compile(big=[float32(2**24)], small=[float32(0.5)], offset_provider={})
    out = on.blank({X: 2}, float32)
    program(on.field([X], [1, -1], float32), float32(2**24), float32(0.5), out)
    assert values(out) == [2**24, -0.5]


def test_conversion_to_float32_rounds(on):
    @gtx.field_operator
    def rounded(a: Row) -> Row:
        return astype(astype(a, float32), float)

    assert on.result(rounded, on.field([X], [1 + 2**-30, 1e39]), over={X: 2}) == [1, math.inf]


def test_product_is_rounded_before_it_is_added(on):
    @gtx.field_operator
    def residue(a: Row, b: Row) -> Row:
        return a * a - b

    # A fused multiply-add would leave 2^-60.
    a, b = on.field([X], [1 + 2**-30]), on.field([X], [1 + 2**-29])
    assert on.result(residue, a, b, over={X: 1}) == [0]
