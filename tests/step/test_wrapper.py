"""The wrapper as a function: results, exceptions, nesting, bad input and `BISE_CHECK`."""

import inspect

import pytest

import bise
from toy import X, values


def test_an_exception_finds_all_work_launched(op, rows):
    a, b, c, _ = rows

    def step(factor, fails):
        op.scale(a, factor, out=b)
        op.scale(a, -factor, out=c)
        values(c)
        if fails:
            raise KeyError("stop")

    wrapped = bise.whole_step(step, scratch=[b])
    wrapped(2.0, False)
    wrapped(3.0, False)
    assert values(b) == [2, 4, 6]
    with pytest.raises(KeyError, match="stop"):
        wrapped(4.0, True)
    assert (values(b), values(c)) == ([4, 8, 12], [-4, -8, -12])


def test_a_bad_call_raises_where_it_stands(op, rows):
    a, b, c, _ = rows

    @bise.whole_step
    def step():
        op.scale(a, 2.0, out=b)
        with pytest.raises(bise.BiseError, match=r"'a' is read at X 1\.\.4"):
            op.advance(b, out=c)
        op.scale(b, 2.0, out=c)

    step()
    assert values(c) == [4, 8, 12]


def test_methods_and_nested_steps(op, rows, launches):
    class Model:
        @bise.whole_step
        def inner(self, source, *, out):
            """Doubles."""
            op.scale(source, 2.0, out=out)
            return self

        @bise.whole_step
        def outer(self):
            self.inner(rows[0], out=rows[1]).inner(rows[1], out=rows[2])

    launches(1, Model().outer)
    assert values(rows[2]) == [4, 8, 12]
    assert Model.inner.__doc__ == "Doubles."
    assert list(inspect.signature(Model.inner).parameters) == ["self", "source", "out"]


def test_bad_arguments(on_cpu):
    field = on_cpu.field([X], [1])
    with pytest.raises(bise.BiseError, match="takes a function, not int"):
        bise.whole_step(3)
    with pytest.raises(bise.BiseError, match=r"must be a list of fields, not \w+Field"):
        bise.whole_step(print, scratch=field)
    with pytest.raises(bise.BiseError, match=r"scratch\[1\] must be a field, not ndarray"):
        bise.whole_step(print, scratch=[field, field.ndarray])


def test_the_check_passes_a_sound_step(op, rows, monkeypatch):
    a, b, c, d = rows
    monkeypatch.setenv("BISE_CHECK", "1")

    def step():
        op.scale(a, 2.0, out=b)
        op.add(a, b, out=c)
        c.ndarray[0] += 1
        op.add(c, d, out=d)

    wrapped = bise.whole_step(step, scratch=[b])
    for _ in range(3):
        wrapped()
    assert values(d) == [12, 18, 27]
    assert len(wrapped.steps) == 1


def test_the_check_finds_a_write_through_a_raw_array(op, rows, monkeypatch, capfd):
    a, b, *_ = rows
    raw = a.ndarray

    @bise.whole_step
    def step():
        op.scale(a, 2.0, out=b)
        raw[0] += 1

    monkeypatch.setenv("BISE_CHECK", "1")
    with pytest.raises(bise.BiseError, match=r"differs from plain execution in 'a' of .*scale"):
        step()
    assert values(b) == [2, 4, 6]
    monkeypatch.setenv("BISE_CHECK", "warn")
    step()
    assert values(b) == [4, 4, 6]
    assert "differs from plain execution" in capfd.readouterr().err
