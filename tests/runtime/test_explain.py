import inspect
import re
from xml.etree import ElementTree

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import exp, neighbor_sum, where

import bise
from bise import _core, toolchain
from toy import E2C, UNTOUCHED, Cell, CellColumns, E2CDim, Edge, EdgeColumns, K, On, X

CELLS, EDGES, LEVELS = 20_000, 30_000, 10


@gtx.field_operator
def cheap(a: CellColumns) -> EdgeColumns:
    square = a * a
    return neighbor_sum(square(E2C), axis=E2CDim)


@gtx.field_operator
def costly(a: CellColumns) -> EdgeColumns:
    tower = exp(exp(exp(exp(exp(exp(exp(exp(a)))))))) ** a  # <b>&
    return neighbor_sum(tower(E2C), axis=E2CDim)


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def running_sum(total: float, a: float) -> float:
    return total + a


@gtx.field_operator
def solve(a: CellColumns, factor: float) -> CellColumns:
    return running_sum(a * factor)


@gtx.program
def solve_some(a: CellColumns, factor: float, out: CellColumns, end: gtx.int32):
    solve(a, factor, out=out, domain={Cell: (0, end), K: (0, 10)})


@gtx.field_operator
def difference(a: CellColumns) -> CellColumns:
    square = a * a
    return square(K + 1) - square


def line_of(operator, text):
    lines, first = inspect.getsourcelines(operator.definition_stage.definition)
    return first + next(number for number, line in enumerate(lines) if text in line)


@pytest.fixture(scope="module")
def gathering():
    on = On("cpu")
    mesh = on.mesh(np.zeros((CELLS, 3)), np.zeros((EDGES, 2)), skip_value=None)
    a, out = on.blank({Cell: CELLS, K: LEVELS}), on.blank({Edge: EDGES, K: LEVELS})
    return lambda operator, **more: bise.explain(operator, a, out=out, offset_provider=mesh, **more)


@pytest.fixture
def columns(on_cpu):
    return [on_cpu.blank({Cell: 100, K: LEVELS}) for _ in range(2)]


def test_an_inlined_value_is_named_and_moves_no_more_than_the_floor(gathering):
    found = gathering(cheap)
    assert found.bytes == found.floor_bytes == 8 * LEVELS * (CELLS + EDGES) + 4 * 2 * EDGES
    place = f"test_explain.py:{line_of(cheap, 'a * a')}"
    assert f"{place} `square = a * a` is computed again by each reader through E2C" in found.text
    assert f"test_explain.py: {line_of(cheap, 'a * a')}-{line_of(cheap, 'return')}" in found.text
    assert f"[Edge 0..{EDGES}]" in found.text
    assert "1 kernel\n" in found.text


def test_a_stored_value_is_named_with_its_reason_and_its_bytes(gathering):
    found = gathering(costly)
    assert found.bytes - found.floor_bytes == 2 * 8 * CELLS * LEVELS
    assert "Scratch fields take 3.2 MB" in found.text
    stored = re.search(
        r"`tower = .* in scratch_0, 1.6 MB: .* inlining it at ([\d.]+) times", found.text
    )
    assert float(stored[1]) > 1
    assert "computed again" not in found.text
    sources = re.findall(r"source +test_explain.py: (.*)", found.text)
    assert sources == [str(line_of(costly, text)) for text in ("tower =", "return")]
    assert "`inline_gathers=0`" in gathering(cheap, schedule="inline_gathers=0").text
    assert "`flip` asks for that" in gathering(costly, schedule="flip=1").text


def test_registers_and_occupancy_are_the_compilers(gathering):
    found = gathering(costly, target="a100")
    plan = _core.report_plan(found.stages["ir"], gpu=True, cuda=(toolchain.nvrtc_path(), 80))
    assert re.findall(r"(\d+) registers", found.text) == [str(k.registers) for k in plan.kernels]
    assert len(re.findall(r"occupancy \d+ % \(.*\), limited by \w+", found.text)) == 2
    assert "sm_80" in found.text


def test_without_nvrtc_the_rest_is_still_explained(gathering, monkeypatch):
    def missing():
        raise bise.BiseError("none")

    monkeypatch.setattr(toolchain, "nvrtc_path", missing)
    assert "occupancy need NVRTC" in gathering(cheap).text


def test_host_fields_take_the_gpus_layout_and_keep_their_own_for_the_cpu(gathering):
    assert f"[Cell 0..{CELLS} *1, K 0..10 *{CELLS}]" in gathering(cheap).stages["ir"]
    on_cpu = gathering(cheap, target="cpu")
    assert f"[Cell 0..{CELLS} *10, K 0..10 *1]" in on_cpu.stages["ir"]
    assert "#pragma omp simd" in on_cpu.stages["source"]
    assert "registers" not in on_cpu.text


def test_every_stage_is_there_in_order(gathering):
    stages = gathering(cheap).stages
    assert list(stages) == _core.explain_stages()
    assert "as_fieldop" in stages["gtir"] or "⇑" in stages["gtir"]
    assert stages["fuse_statements"].startswith("program ")
    assert stages["plan"].startswith("kernel 0")
    assert re.search(r"void bise_\w*cheap\w*_k0_Edge_K\(", stages["source"])


def test_the_drawing_has_each_field_kernel_and_flow(gathering):
    root = ElementTree.fromstring(gathering(costly).svg)
    named = lambda tag: root.findall(f"{{http://www.w3.org/2000/svg}}{tag}")  # noqa: E731
    classes = [box.get("class") for box in named("rect")]
    assert [classes.count(each) for each in ("field", "kernel", "scratch")] == [3, 2, 1]
    assert [path.get("class") for path in named("path")].count("gather") == 1
    assert len(named("path")) == 5


def test_a_dimensions_name_stays_text_in_the_drawing(on_cpu):
    odd = gtx.Dimension("<b>&")

    @gtx.field_operator
    def twice(a: gtx.Field[[odd], float]) -> gtx.Field[[odd], float]:
        return a + a

    found = bise.explain(twice, on_cpu.blank({odd: 4}), out=on_cpu.blank({odd: 4}))
    assert "[<b>& 0..4]" in "".join(ElementTree.fromstring(found.svg).itertext())


def test_a_programs_scan_is_explained_and_not_run(columns):
    a, out = columns
    found = bise.explain(solve_some, a, 2.0, end=30, out=out)
    assert "[Cell 0..30]" in found.text
    assert "forward sweep, K 0..10" in found.text
    assert "in a tile: it is a scan's result" in found.text
    assert "`return running_sum(a * factor)` in a tile: a scan reads it" in found.text
    assert (out.asnumpy() == UNTOUCHED).all()
    assert "changes nothing" in bise.explain(solve_some, a, 2.0, out, 0).text
    bound = solve_some.with_bound_args(factor=2.0)
    assert bise.explain(bound, a, out, 30).floor_bytes == found.floor_bytes == 2 * 8 * 30 * LEVELS


def test_a_scan_operator_is_explained(columns):
    assert "forward sweep" in bise.explain(running_sum, columns[0], out=columns[1]).text


def test_vertical_shifts_and_updates_in_place_are_explained(columns):
    a, out = columns
    levels = {Cell: (0, 100), K: (0, 9)}
    apart = bise.explain(difference, a, out=out, domain=levels)
    assert "`square = a * a` is computed where another level reads it" in apart.text
    assert "'a' in scratch_0" in bise.explain(difference, a, out=a, domain=levels).text


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        ((2.0,), {}, "solve_some lacks the argument 'out'"),
        ((2.0, 1, 2, 3), {}, "solve_some takes 4 arguments by position, not 5"),
        ((2.0,), {"typo": 1}, "solve_some has no parameter 'typo'"),
    ],
)
def test_wrong_arguments_are_named(columns, args, keywords, message):
    with pytest.raises(bise.BiseError, match=message):
        bise.explain(solve_some, columns[0], *args, **keywords)


def test_what_is_no_program_or_no_target_is_refused(gathering):
    with pytest.raises(bise.BiseError, match="cannot call Dimension: missing"):
        bise.explain(X)
    with pytest.raises(bise.BiseError, match="not float"):
        bise.explain(2.0)
    with pytest.raises(bise.BiseError, match=r"(?i)mi300"):
        gathering(cheap, target="MI300")


def test_it_leads_with_the_bound_and_the_dearest_lines(gathering, columns):
    heavy, light = gathering(costly, target="cpu"), gathering(cheap, target="cpu")
    assert heavy.text.startswith("costly is bound by arithmetic")
    assert light.text.startswith("cheap is bound by bytes")
    assert bise.explain(solve, columns[0], 2.0, out=columns[1]).bound == "launches"
    assert re.search(r"Lines by arithmetic\n +99 % .* tower = .* exp, power\n", heavy.text)
    tower, gather = heavy.lines
    assert tower.place == f"test_explain.py:{line_of(costly, 'tower =')}"
    assert (tower.operations, tower.bytes) == (CELLS * LEVELS * (8 * 25 + 32), 8 * CELLS * LEVELS)
    assert (gather.operations, gather.bytes) == (EDGES * LEVELS * 2, 8 * EDGES * (LEVELS + 1))


@gtx.field_operator
def saturated(a: CellColumns) -> CellColumns:
    pressure = exp(a / (a - 7.0)) / a
    root = pressure**0.5
    return root**1.7


@pytest.mark.parametrize(
    ("target", "schedule", "first"),
    [("cpu", "", "return"), ("H100", "", "pressure"), ("H100", "cheap_powers=0", "root")],
)
def test_a_power_is_ranked_by_what_it_costs_on_the_target(columns, target, schedule, first):
    found = bise.explain(saturated, columns[0], out=columns[1], target=target, schedule=schedule)
    assert found.lines[0].text.startswith(first)
    assert "if each mask" not in found.text


def test_the_floor_is_the_larger_of_bytes_and_arithmetic(columns):
    @gtx.field_operator
    def light(a: CellColumns) -> CellColumns:
        return a + a

    @gtx.field_operator
    def heavy(a: CellColumns) -> CellColumns:
        return where(a > 0.0, exp(exp(exp(exp(a)))), a)

    found = bise.explain(light, columns[0], out=columns[1])
    assert "Its floor is set by bytes: 1000 operations take 0.01 times" in found.text
    found = bise.explain(heavy, columns[0], out=columns[1])
    assert found.floor_operations == 100 * LEVELS * (4 * 25 + 1)
    assert "set by arithmetic: 101000 operations take 1.15 times" in found.text
    assert "99 % are under masks" in found.text
    assert found.lines[0].likely_operations == 100 * LEVELS * (4 * 25 / 2 + 1)
    assert "1 load, 6 operations; 4 of these are in branches" in found.text
