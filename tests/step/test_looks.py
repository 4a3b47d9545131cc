"""Whatever reaches a field's memory during a whole step finds it as plain execution leaves it."""

import concurrent.futures
import contextlib
import copy
import gc
import pickle

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next.embedded.nd_array_field import NdArrayField
from numpy.testing import assert_array_equal

import bise
from toy import X, values

LOOKS = {
    "ndarray": lambda field: field.ndarray.tolist(),
    "asnumpy": values,
    "slice": lambda field: values(field[0:3]),
    "points": lambda field: [field[index].as_scalar() for index in (2, 1, 0)][::-1],
    "arithmetic": lambda field: values(field + 0.0),
    "copy": lambda field: values(copy.deepcopy(field)),
    "pickle": lambda field: values(pickle.loads(pickle.dumps(field))),
    "thread": lambda field: concurrent.futures.ThreadPoolExecutor().submit(values, field).result(),
}


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_a_look_sees_the_calls_before_it(op, rows, look):
    a, b, *_ = rows

    @bise.whole_step
    def step(factor):
        op.scale(a, factor, out=b)
        return look(b)

    assert [step(factor) for factor in (2.0, 3.0)] == [[2, 4, 6], [3, 6, 9]]


def test_a_cached_buffer_info_is_a_look(op, rows):
    a, b, *_ = rows
    raw, info = b.ndarray, b.__gt_buffer_info__

    @bise.whole_step
    def step(factor):
        op.scale(a, factor, out=b)
        before = raw.tolist()
        assert b.__gt_buffer_info__ is info
        return before, raw.tolist()

    assert step(2.0) == ([0, 0, 0], [2, 4, 6])
    assert step(3.0) == ([2, 4, 6], [3, 6, 9])


def test_a_print_is_a_look(op, rows):
    assert "7." in bise.whole_step(lambda: op.scale(rows[0], 7.0, out=rows[1]) or repr(rows[1]))()


def test_a_look_may_write_what_a_pending_call_reads(op, rows):
    a, b, c, _ = rows

    @bise.whole_step
    def step(value):
        op.scale(a, 1.0, out=b)
        a[...] = a.array_ns.float32(value)  # A Python number would be recorded.
        op.scale(a, 1.0, out=c)

    for before, value in ([1, 2, 3], 5.0), ([5] * 3, 6.0):
        step(value)
        assert (values(b), values(c)) == (before, [value] * 3)


def test_other_memory_and_descriptions_launch_nothing(on, op, rows, launches):
    a, b, c, other = rows

    @bise.whole_step
    def step():
        op.scale(a, 2.0, out=b)
        assert (b.shape, b.dtype, values(other)) == ((3,), a.dtype, [0, 0, 0])
        temporary = gtx.zeros({X: 3}, allocator=on.backend)
        op.add(a, b, out=temporary)
        op.add(temporary, b, out=c)

    launches(1, step)
    assert values(c) == [5, 10, 15]


def test_dependencies_go_by_address(on, op):
    array = on.library.arange(6.0)
    whole, tail = on.view([X], array), on.view([X], array[3:])
    out = on.blank({X: 3})

    @bise.whole_step
    def step():
        op.scale(whole, 2.0, out=whole)
        op.scale(tail, 1.0, out=out)
        op.scale(whole, 2.0, out=whole)
        return values(tail)

    assert (step(), values(out)) == ([12, 16, 20], [6, 8, 10])
    assert (step(), values(out)) == ([48, 64, 80], [24, 32, 40])


def test_an_array_taken_during_the_step_stays_current(op, rows):
    a, b, c, _ = rows

    @bise.whole_step
    def step(factor):
        source, result = a.ndarray, b.ndarray
        op.scale(a, factor, out=b)
        seen = result.tolist()
        op.scale(a, 1.0, out=c)
        source += 1
        return seen

    assert (step(2.0), values(c)) == ([2, 4, 6], [1, 2, 3])
    assert (step(3.0), values(c)) == ([6, 9, 12], [2, 3, 4])


def test_a_call_in_another_thread_comes_after_the_pending_work(op, rows):
    a, b, c, _ = rows

    @bise.whole_step
    def step():
        op.scale(a, 2.0, out=b)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(op.scale, b, 2.0, out=c).result()

    step()
    assert values(c) == [4, 8, 12]


def test_a_pending_call_keeps_its_fields_alive(on, op, rows):
    @bise.whole_step
    def step():
        op.scale(on.field([X], [4, 5, 6]), 1.0, out=rows[1])
        gc.collect(0)
        return [on.field([X], [-1, -1, -1]) for _ in range(8)]

    step()
    assert values(rows[1]) == [4, 5, 6]


def test_calls_on_several_streams_keep_their_order(on, op):
    a, b, c = (on.field([X], np.arange(100_000)) for _ in range(3))
    is_gpu = on.engine == "gpu"

    @bise.whole_step
    def step():
        for source, out in (a, b), (b, c), (c, a):
            stream = on.library.cuda.Stream(non_blocking=True) if is_gpu else None
            with stream or contextlib.nullcontext():
                op.scale(source, 2.0, out=out)
            if stream:
                stream.synchronize()

    for _ in range(1 if on.engine == "interpreter" else 5):
        before = a.asnumpy().copy()
        step()
        assert_array_equal(a.asnumpy(), 8 * before)


POINTERS = [lambda field: field.__gt_buffer_info__.data_ptr]
if hasattr(NdArrayField, "data_ptr"):  # Newer releases of GT4Py have dropped it.
    POINTERS.append(lambda field: field.data_ptr())


@pytest.mark.parametrize("take", POINTERS)
def test_a_pointer_taken_during_the_step_stays_current(op, rows, take):
    a, b, *_ = rows
    raw = b.ndarray  # It stands for the pointer, which may be a GPU's.

    @bise.whole_step
    def step(factor):
        take(b)
        op.scale(a, factor, out=b)
        return raw.tolist()

    assert [step(factor) for factor in (2.0, 3.0)] == [[2, 4, 6], [3, 6, 9]]


def test_the_hash_of_a_buffer_keeps_later_calls_together(op, rows, launches):
    a, b, c, _ = rows

    @bise.whole_step
    def step():
        assert b.__gt_buffer_info__.hash_key
        op.scale(a, 2.0, out=b)
        op.scale(b, 2.0, out=c)

    launches(1, step)
