"""A whole step under signals, forks and copies has the effects of plain execution."""

import copy
import mmap
import os
import pickle
import signal
import sys

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next.otf import arguments

import bise
import children
from bise.step import recording
from toy import Row, X, values


@gtx.field_operator(backend=bise.cpu)
def add_one(a: Row) -> Row:
    return a + 1.0


@gtx.field_operator(backend=bise.cpu)
def triple(a: Row) -> Row:
    return 3.0 * a


def row(value=0.0):
    return gtx.full({X: 2}, value, allocator=bise.cpu)


@pytest.fixture
def compiler_signals(tmp_path, monkeypatch):
    """Has the next compiler send a signal, and wait until its handler has run."""
    add_one(row(), out=row())
    triple(row(), out=row())
    order, gate, compiler = tmp_path / "order", tmp_path / "gate", tmp_path / "cc"
    compiler.write_text(
        f"#!/bin/sh\nif rm '{order}' 2>/dev/null; then kill -USR1 {os.getpid()}; n=0\n"
        f"until [ -e '{gate}' ] || [ $((n += 1)) -gt 600 ]; do sleep 0.05; done\n"
        f"[ -e '{gate}' ] || touch '{tmp_path}/late'; fi\nexec cc \"$@\"\n"
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("BISE_CC", str(compiler))
    monkeypatch.setenv("BISE_CACHE_DIR", str(tmp_path / "cache"))

    def arrange(handler):
        def handle(*_):
            try:
                handler()
            finally:
                gate.touch()

        signal.signal(signal.SIGUSR1, handle)
        order.touch()

    before = signal.getsignal(signal.SIGUSR1)
    yield arrange
    signal.signal(signal.SIGUSR1, before)
    assert gate.exists(), "nothing was compiled"
    assert not (tmp_path / "late").exists(), "the handler waited for the compiler"


@pytest.mark.parametrize("looks", [True, False])
def test_a_handler_that_runs_while_the_step_is_planned(compiler_signals, looks):
    a, b, c, d, seen = row(1.0), row(), row(), row(), []

    def handler():
        add_one(c, out=d)
        if looks:
            seen.extend(values((b, c, d)))

    def step():
        add_one(a, out=b)
        triple(b, out=c)

    wrapped = bise.whole_step(step, scratch=[b])
    compiler_signals(handler)
    wrapped()
    assert (seen, values(d)) == ([[2, 2], [6, 6], [7, 7]] if looks else [], [7, 7])
    a[...] = 2.0
    wrapped()
    assert (values(c), len(wrapped.steps)) == ([9, 9], 1)


def interrupt():
    raise KeyboardInterrupt


def test_ctrl_c_where_a_long_step_is_cut(compiler_signals):
    a, b, made, most = row(), row(), [], 16_384

    @bise.whole_step
    def step():
        add_one(a, out=a)
        for _ in range(most):
            b[...] = 1.0  # Quicker than a call.
            made.append(1)

    step()
    compiler_signals(interrupt)
    with pytest.raises(KeyboardInterrupt):
        step()  # The part before the cut is planned once it comes again.
    assert (values(a), len(made)) == ([2, 2], 2 * most - 1)


def test_ctrl_c_just_as_the_step_ends(monkeypatch):
    a = row()
    raw = a.ndarray
    monkeypatch.setattr(recording.Recording, "end", lambda *_: interrupt())
    with pytest.raises(KeyboardInterrupt):
        bise.whole_step(lambda: add_one(a, out=a))()
    assert (raw.tolist(), recording.active) == ([1, 1], {})


def test_a_handler_amid_a_slice_sees_the_calls_before_it():
    a, b, seen = row(), row(), []

    def handler(frame, event, _):
        """A profile function runs between any two instructions, as a handler does."""
        if event == "call" and frame.f_code.co_name == "_slice":
            seen.append(values(a))

    @bise.whole_step
    def step():
        add_one(a, out=a)
        sys.setprofile(handler)
        b[0:1]
        sys.setprofile(None)

    step()
    assert seen == [[1, 1]]


@pytest.mark.parametrize("child_adds", [False, True])
def test_work_runs_once_around_a_fork(on_cpu, child_adds):
    a = on_cpu.view([X], np.frombuffer(mmap.mmap(-1, 16)))

    @bise.whole_step
    def step():
        add_one(a, out=a)
        assert children.run(lambda: triple(a, out=a) if child_adds else values(a)) == 0
        add_one(a, out=a)

    step()
    assert values(a) == [4 if child_adds else 2] * 2
    step()
    assert values(a) == [16 if child_adds else 4] * 2


class Model:
    def __init__(self):
        self.a, self.flux = row(), row()

    def step(self):
        add_one(self.a, out=self.flux)
        triple(self.flux, out=self.a)

    def scratch(self):
        return [self.flux]

    @bise.whole_step
    def decorated(self):
        Model.step(self)


@bise.whole_step
def named(model):
    model.step()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: bise.whole_step(model.step, [model.flux]),
        lambda model: bise.whole_step(model.step, model.scratch),
        lambda model: bise.whole_step(model.step, lambda: [model.flux]),
        lambda model: model.decorated,
    ],
)
def test_a_copy_steps_its_own_fields(duplicate, wrap):
    model = Model()
    model.step = wrap(model)
    model.step()
    twin = duplicate(model)
    twin.step()
    duplicate(model.step)()
    assert values((model.a, twin.a)) == ([3, 3], [12, 12])
    assert duplicate(named) is named


def test_a_compiled_program_can_be_copied():
    a = row()
    known = arguments.CompileTimeArgs.from_concrete(a, a)
    program = bise.cpu.compile(add_one.definition_stage, known)
    pickle.loads(pickle.dumps(program))(a, a, offset_provider={})
    assert values(a) == [1, 1]
