"""`field[...] = value` in a whole step: part of the plan, or else just what GT4Py does."""

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next.embedded.exceptions import IndexOutOfBounds

import bise
from toy import K, Row, X, Y, values


def test_copies_and_fills_join_the_calls_around_them(op, rows, launches):
    a, b, c, d = rows

    @bise.whole_step
    def step(number):
        op.scale(a, 2.0, out=b)
        c[...] = b
        b[1:] = number
        op.add(b, c, out=d)

    for number in (5.0, 7, np.float64(-1), True):
        launches(1, step, number)
        assert values((b, c)) == ([2, number, number], [2, 4, 6])
        assert values(d) == [4, 4 + number, 6 + number]
    assert len(step.steps) == 1


def outcome(on, op, assign, dtype, wrap):
    """What `assign` leaves or raises between two calls."""
    a, b = on.field([X], [1, 2, 3]), on.field([X], [0, 0, 0])
    other = on.field([X], [4, 5, 6], dtype)

    def step():
        op.scale(a, 1.1, out=b)
        try:
            assign(on, b, other)
        except (TypeError, ValueError, OverflowError, IndexOutOfBounds) as error:
            return repr(error)
        finally:
            op.add(a, b, out=a)

    return wrap(step)(), values((a, b, other))


def overlap(on, b, _):
    b[1:] = b(X - 1)[:2]


def put(target, index, value):
    target[index] = value


CASES = {
    "overlap": (float, overlap),
    "itself": (float, lambda on, b, other: put(b, ..., b)),
    "to float32": (np.float32, lambda on, b, other: put(other, ..., b)),
    "to integers": (np.int32, lambda on, b, other: put(other, ..., b)),
    "from integers": (np.int64, lambda on, b, other: put(b, ..., other)),
    "NumPy's float32": (float, lambda on, b, other: put(b, ..., np.float32(0.1))),
    "NumPy's integer": (float, lambda on, b, other: put(b, ..., np.int32(7))),
    "an array": (float, lambda on, b, other: put(b, ..., on.library.arange(3.0))),
    "a fraction to integers": (np.int32, lambda on, b, other: put(other, ..., -2.7)),
    "too large an integer": (np.int32, lambda on, b, other: put(other, ..., 2**31)),
    "a count to booleans": (bool, lambda on, b, other: put(other, ..., 2)),
    "a point": (float, lambda on, b, other: put(b, 1, 9.0)),
    "no point": (float, lambda on, b, other: put(b, slice(1, 1), 9.0)),
    "beyond the field": (float, lambda on, b, other: put(b, gtx.domain({X: (1, 4)}), 9.0)),
    "a shifted domain": (float, lambda on, b, other: put(b, slice(0, 2), other[1:])),
    "a smaller domain": (float, lambda on, b, other: put(b, ..., other[1:])),
    "another dimension": (float, lambda on, b, other: put(b, ..., on.field([Y], [7, 8, 9]))),
    "more dimensions": (float, lambda on, b, other: put(on.blank({X: 3, K: 2}), ..., b)),
}


@pytest.mark.parametrize(("dtype", "assign"), CASES.values(), ids=CASES)
def test_what_a_program_cannot_do_is_left_to_gt4py(on, op, dtype, assign):
    expected = outcome(on, op, assign, dtype, lambda step: step)
    assert outcome(on, op, assign, dtype, bise.whole_step) == expected


@pytest.mark.parametrize(
    ("dtype", "number"), [(np.float32, 0.1), (np.int64, 2**62 + 1), (bool, True), (float, -0.0)]
)
def test_a_fill_has_the_bits_of_the_array_library(on, op, rows, dtype, number):
    field = on.field([X], [0, 0, 0], dtype)
    bise.whole_step(lambda: (op.scale(rows[0], 2.0, out=rows[1]), put(field, ..., number)))()
    assert field.asnumpy().tobytes() == np.full(3, number, dtype).tobytes()


@gtx.field_operator
def double(a: Row) -> Row:
    return a + a


def test_a_read_only_field_is_refused(on_cpu):
    array = np.zeros(3)
    array.flags.writeable = False
    field = on_cpu.field([X], [1, 2, 3])

    @bise.whole_step
    def step():
        on_cpu.call(double, field, out=field)
        on_cpu.view([X], array)[...] = 1.0

    with pytest.raises(ValueError, match="read-only"):
        step()
    assert (array.tolist(), values(field)) == ([0, 0, 0], [2, 4, 6])


def test_a_field_that_is_made_during_the_step_has_its_values(on, op, rows):
    @bise.whole_step
    def step():
        op.scale(rows[0], 2.0, out=rows[1])
        return gtx.full({X: 3}, 7.0, allocator=on.backend).ndarray.tolist()

    assert [step(), step()] == [[7, 7, 7]] * 2
