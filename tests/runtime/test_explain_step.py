"""`bise.explain` of a whole step."""

import sys

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import neighbor_sum
from typer.testing import CliRunner

import bise
import toy_model
from bise import cli
from bise.bench import relaunch, setup
from bise.experiments import case
from toy import E2C, Cell, CellColumns, E2CDim, Edge, EdgeColumns, K, On

CELLS, EDGES, LEVELS = 2000, 3000, 10
CELL_BYTES, EDGE_BYTES = 8 * CELLS * LEVELS, 8 * EDGES * LEVELS


@gtx.field_operator
def _halve(a: CellColumns) -> CellColumns:
    return 0.5 * a


@gtx.field_operator
def _to_edges(a: CellColumns) -> EdgeColumns:
    return neighbor_sum(a(E2C), axis=E2CDim)


@gtx.program(backend=bise.cpu)
def halve(source: CellColumns, half: CellColumns):
    _halve(source, out=half)


@gtx.program(backend=bise.cpu)
def to_edges(cells: CellColumns, edges: EdgeColumns):
    _to_edges(cells, out=edges)


@pytest.fixture(scope="module")
def wrapped():
    on = On("cpu")
    a, between, out = (on.field([Cell, K], np.ones((CELLS, LEVELS))) for _ in range(3))
    edges = on.field([Edge, K], np.ones((EDGES, LEVELS)))
    mesh = on.mesh(e2c=np.arange(2 * EDGES).reshape(EDGES, 2) % CELLS, skip_value=None)

    def step(kind):
        halve(a, between)
        if kind == "gather":
            to_edges(between, edges, offset_provider=mesh)
            return
        if kind == "look":
            between.asnumpy()
        else:
            halve(a, out)
        halve(between, out)

    step = bise.whole_step(step, scratch=[between])
    for kind in ("chain", "look", "chain", "gather", "chain"):
        step(kind)
    return step


def moved(sequence, side):
    fields = sequence["fields"]
    return {each["name"]: (each[side]["read"], each[side]["written"]) for each in fields}


@pytest.mark.parametrize("target", ["cpu", "A100"])
def test_a_chain_moves_only_its_input_and_its_output(wrapped, target):
    chain, look, _ = bise.explain(wrapped, target=target).sequences
    assert (chain["runs"], chain["calls"], chain["looks"]) == (3, 3, 0)
    assert [sorted(calls) for calls in chain["fused"]] == [[1, 3]]
    assert chain["kernels"] == {"plain": 3, "whole": 1}
    assert chain["bytes"] == {"plain": 6 * CELL_BYTES, "whole": 2 * CELL_BYTES}
    assert moved(chain, "whole") == {
        "source": (CELL_BYTES, 0),
        "half of call 2": (0, CELL_BYTES),
        "half of call 1": (0, 0),
    }
    assert [each["role"] for each in chain["fields"]] == ["input", "output", "scratch"]
    assert {(each["call"], each["is_scratch"]) for each in chain["dropped"]} == {
        (1, True),
        (2, False),
    }

    assert (look["runs"], look["calls"], look["looks"]) == (1, 2, 2)
    assert look["bytes"] == {"plain": 4 * CELL_BYTES, "whole": 4 * CELL_BYTES}


def test_the_text_has_the_decisions_and_the_total(wrapped):
    found = bise.explain(wrapped)
    lines = [" ".join(line.split()) for line in found.text.splitlines()]
    assert lines[0].endswith("step on a GPU, sm_90, plain and as a whole step: 3 sequences")
    assert "1 3 3 0 3 1 960.0 kB 320.0 kB 0.33" in lines
    assert any(line.startswith("all runs 5 13 2 13 ") for line in lines)
    assert "2 (a look at half of call 1)" in lines
    for words in (
        "160.0 kB of 'half' in call 1: it is scratch",
        "160.0 kB of 'half' in call 2: they are overwritten",
    ):
        assert words in found.text


def test_a_schedule_changes_the_plan(wrapped):
    *_, gather = bise.explain(wrapped, schedule="recompute=2").sequences
    assert gather["recomputed"] == [{"call": 1, "field": "half", "readers": [2]}]
    assert moved(gather, "whole")["edges"] == (0, EDGE_BYTES)
    assert moved(gather, "whole")["half"] == (0, 0)
    nothing = "fuse_calls=0,batch_calls=0,recompute=0,drop_dead=0"
    off = bise.explain(wrapped, schedule=nothing).sequences
    assert all(each["bytes"]["plain"] == each["bytes"]["whole"] for each in off)


def test_the_programs_that_run_are_explained_like_any_other(wrapped):
    found = bise.explain(wrapped, target="cpu")
    assert [place for place, _ in found.programs("to_edges".__eq__)] == ["sequence 3, call 2"]
    place, first = next(found.programs())
    assert place.startswith("sequence 1, ")
    assert first.bytes == 2 * CELL_BYTES
    assert "source" in first.stages


def test_a_step_is_explained_after_a_call_and_without_arguments(wrapped):
    with pytest.raises(bise.BiseError, match="print has no recorded sequence yet"):
        bise.explain(bise.whole_step(print))
    with pytest.raises(bise.BiseError, match="without arguments"):
        bise.explain(wrapped, "chain")


def test_the_command_explains_a_time_step_of_each_granule(monkeypatch):
    monkeypatch.setitem(sys.modules, "icon4py.model.atmosphere.dycore.toy", toy_model)
    monkeypatch.setattr(case, "Case", toy_model.Model)
    monkeypatch.setattr(setup, "locate", lambda *_: toy_model.prepared())
    monkeypatch.setattr(relaunch, "enter_production", lambda: 0)

    def explain(*arguments):
        command = ["explain", "--whole-step", *arguments]
        return CliRunner().invoke(cli._app, command, catch_exceptions=False).stdout

    summary = explain()
    assert "_substep on a GPU, sm_90, plain and as a whole step: 2 sequences" in summary
    assert "_diffuse on a GPU, sm_90, plain and as a whole step: 1 sequence" in summary
    assert "Kernel 0" not in summary
    chosen = explain("smooth", "--target", "cpu")
    assert "_substep" not in chosen
    assert "# diffusion, sequence 1, call" in chosen
    assert "Kernel 0: bise_smooth" in chosen
    assert explain("smooth", "--stage", "source").startswith("// diffusion, sequence 1")
