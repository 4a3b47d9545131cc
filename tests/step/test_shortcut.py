"""Calls that skip GT4Py's dispatch behave like those that take it."""

import contextlib
from unittest import mock

import gt4py.next as gtx
import pytest
from gt4py.next.instrumentation import hooks
from gt4py.next.otf.compiled_program import CompiledProgramsPool

import bise
from bise.patches.gt4py import shortcut
from toy import C2E, Cell, Cells, Edge, Edges, values


@gtx.field_operator
def first_edge(a: Edges, factor: float, negates: bool) -> Cells:
    return -factor * a(C2E[0]) if negates else factor * a(C2E[0])


@gtx.program
def gather(a: Edges, factor: float, negates: bool, out: Cells):
    first_edge(a, factor, negates, out=out)


@pytest.fixture
def dispatches(monkeypatch):
    """Counts the calls that take GT4Py's way, as it is under PYTHONOPTIMIZE."""
    monkeypatch.setattr(shortcut, "checks_arguments", False)
    shortcut.install()
    standard = CompiledProgramsPool.__call__
    with mock.patch.object(CompiledProgramsPool, "__call__", autospec=True) as spy:
        spy.side_effect = standard
        yield spy


@pytest.fixture
def case(on_cpu):
    program = gather.with_backend(on_cpu.backend).with_compilation_options(
        static_params=["negates"]
    )
    return program, on_cpu.field([Edge], [1, 2, 3, 4, 5]), on_cpu.blank({Cell: 2})


def test_the_variant_follows_static_arguments_and_tables(on_cpu, case, dispatches, monkeypatch):
    program, a, out = case
    meshes = on_cpu.mesh(), on_cpu.mesh(c2e=[[1, 0, 2], [4, 3, 2]])

    @bise.whole_step
    def step(negates, mesh):
        program(a, out=out, negates=negates, factor=2.0, offset_provider=mesh)

    for _ in range(2):
        dispatches.reset_mock()
        found = [step(negates, mesh) or values(out) for negates in (False, True) for mesh in meshes]
        assert found == [[2, 6], [4, 10], [-2, -6], [-4, -10]]
    assert dispatches.call_count == 0
    program(a, 3.0, False, out, offset_provider=meshes[0])
    assert (dispatches.call_count, values(out)) == (0, [3, 9])
    monkeypatch.setattr(shortcut, "checks_arguments", True)
    program(a, 4.0, False, out, offset_provider=meshes[0])
    assert (dispatches.call_count, values(out)) == (1, [4, 12])


def test_hooks_and_errors_stay_those_of_gt4py(on_cpu, case, dispatches):
    (program, a, out), mesh, seen = case, on_cpu.mesh(), []
    step = bise.whole_step(lambda **rest: program(a, 2.0, False, offset_provider=mesh, **rest))
    step(out=out)

    def hook(program, args, offset_provider, enable_jit, kwargs):
        seen.append(program.__name__)
        return contextlib.nullcontext()

    hooks.program_call_context.register(hook, name="seen")
    try:
        step(out=out)
    finally:
        hooks.program_call_context.remove("seen")
    assert seen == ["gather"]
    with pytest.raises(gtx.errors.DSLError, match="misspelt"):
        step(misspelt=out)
