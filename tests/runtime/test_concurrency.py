"""Python's threads, forks, signals and CuPy's streams."""

import concurrent.futures
import os
import signal
import threading

import gt4py.next as gtx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import children
from toy import Row, X

N = 100_000


@gtx.field_operator
def advance(a: Row) -> Row:
    return a(X + 1)


def advance_in_place(on, operator, start, steps):
    """Each step needs scratch memory and the pool of threads."""
    a = on.field([X], np.arange(start, start + N))
    for _ in range(steps):
        operator(a, out=a, domain={X: (0, N - 1)})
    assert_array_equal(a.asnumpy(), start + np.minimum(np.arange(N) + steps, N - 1))


@pytest.fixture
def operator(on_device):
    # GT4Py's own table of variants is not safe to fill from several threads.
    operator = advance.with_backend(on_device.backend)
    operator.compile(offset_provider={})
    advance_in_place(on_device, operator, 0, 1)
    return operator


def test_calls_from_eight_threads(on_device, operator):
    def work(number):
        if on_device.engine == "gpu" and number % 4:
            on_device.library.cuda.Stream(non_blocking=True).use()
        # A layout of its own, so that the threads also compile at once.
        a = on_device.field([X], [1, 2, 3], X=number)
        operator(a, out=a, domain={X: (number, number + 2)})
        advance_in_place(on_device, operator, number, 50)
        return a.asnumpy().tolist()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[2, 3, 3]] * 8


def test_forks_while_another_thread_computes(on_cpu, cache, compile_and_run):
    operator, done = advance.with_backend(on_cpu.backend), threading.Event()
    advance_in_place(on_cpu, operator, 0, 1)

    def keep_busy():
        while not done.is_set():
            advance_in_place(on_cpu, operator, 0, 10)

    def in_child():
        advance_in_place(on_cpu, operator, 7, 3)
        compile_and_run()

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        statuses = [children.run(in_child) for _ in range(10)]
        done.set()
        busy.result()
    assert statuses == [0] * 10


@pytest.mark.parametrize("threads", ["1", "5"])
def test_number_of_threads(on_cpu, monkeypatch, threads):
    def work():
        before = len(os.listdir("/proc/self/task"))  # noqa: PTH208
        advance_in_place(on_cpu, operator, 0, 2)
        assert len(os.listdir("/proc/self/task")) - before == int(threads) - 1  # noqa: PTH208

    operator = advance.with_backend(on_cpu.backend)
    advance_in_place(on_cpu, operator, 0, 1)
    monkeypatch.setenv("BISE_NUM_THREADS", threads)
    assert children.run(work) == 0


def test_ctrl_c_does_not_wait_for_the_compiler(cache, compile_and_run, c_compiler, tmp_path):
    gate = tmp_path / "gate"
    # Only Python gets the signal. The first compiler waits until the exception has been raised.
    c_compiler(f"[ -e {gate} ] || kill -INT $PPID; until [ -e {gate} ]; do sleep 0.05; done")

    def work():
        # A shell's background job ignores the signal, and Python then leaves it so.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            compile_and_run()
        gate.touch()
        compile_and_run()

    try:
        assert children.run(work) == 0
    finally:
        gate.touch()
