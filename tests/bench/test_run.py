"""A benchmark from plan to record, on a toy model."""

import re
import sys
import time

import pytest

import bise
import toy_model
from bise import results
from bise.bench import failures, plain_words, run, sampling, setup
from bise.bench.request import Agenda, Request
from bise.experiments import case

FIELD = 8 * toy_model.CELLS * toy_model.LEVELS
STENCILS = {"granules": False, "stencils": ("all",), "bounds": ("static-domain",)}


@pytest.fixture
def bench(monkeypatch):
    """Returns each backend's case, from a record that has passed the history's checks."""
    monkeypatch.setitem(sys.modules, "icon4py.model.atmosphere.dycore.toy", toy_model)
    monkeypatch.setattr(case, "Case", toy_model.Model)
    monkeypatch.setattr("bise._core.host_copy_bandwidth", lambda: 1e10)

    def measure(*names, rate=0.5, **plan):
        monkeypatch.setattr(setup, "locate", lambda *_: toy_model.prepared(rate))
        backends = tuple(name if name == "cpu" else f"toy_model:{name}" for name in names)
        record = run.run(Request(), Agenda(backends, seconds=1e-3, **plan), time.monotonic())
        measure.record = results.save(record, history=False)
        return {
            "+".join(
                filter(None, [each["backend"].removeprefix("toy_model:"), each.get("mode")])
            ): each
            for each in measure.record["cases"]
        }

    return measure


def statuses(entry):
    """Each result's verdict, and whether it has a time."""
    return {
        (each.get("check", {}).get("status", "unchecked"), "wall" in each)
        for each in entry["results"]
    }


def test_granules_have_every_figure(bench, capsys):
    (entry,) = bench("cpu").values()
    found = {(each["name"], each.get("variant")): each for each in entry["results"]}
    assert [variant for _, variant in found] == ["first", "middle", "last", "step", None]
    table = 4 * 3 * toy_model.CELLS
    assert found["dycore", "first"]["floor_bytes"] in (3 * FIELD, 3 * FIELD + table)
    assert found["dycore", "middle"]["floor_bytes"] == 2 * FIELD
    assert found["dycore", "step"]["launches"] == 3
    for each in found.values():
        assert len(each["wall"]) >= 3
        assert each["wall"] == pytest.approx(
            list(map(sum, zip(each["device"], each["host"], strict=True)))
        )
        assert each["compile_seconds"] > 0
        assert "peak_memory_bytes" in each
    assert statuses(entry) == {("unchecked", True)}
    programs = found["dycore", "step"]["programs"]
    assert sum(each["calls"] * each["launches"] for each in programs) == 3
    assert all(each["device"] and each["compiled"]["code"] for each in programs)
    assert entry["grid"]["stand_in"]
    assert {"python", "gt4py", "icon4py", "bise"} <= bench.record["versions"].keys()
    assert "other_cores" in bench.record["machine"]["load"]
    printed = capsys.readouterr().out
    assert "dycore, wall clock" in printed
    assert printed.count("--whole-step") == 1


def test_the_last_three_lines_give_the_time_its_limit_and_the_check(bench):
    cases = bench("wrong", "cpu", "twin")
    for name, seconds in (("cpu", 0.002), ("twin", 0.001)):
        for each in cases[name]["results"]:
            each.update(wall=[seconds, seconds, 1.0], floor_bytes=4_000_000)
    (lines,) = plain_words.closing(bench.record)
    took, limit, check = lines.strip().splitlines()
    assert took.endswith("levels) takes 2.00 ms on toy_model:twin, 4.00 ms on cpu.")
    assert "would take 0.80 ms, so toy_model:twin runs at 40 %" in limit
    assert check == "Its results agree with cpu."

    bench("cpu")
    assert "--check-against" in next(plain_words.closing(bench.record))
    bench("cpu", **STENCILS)
    assert not list(plain_words.closing(bench.record))


@pytest.mark.parametrize("plan", [{}, STENCILS], ids=["granules", "stencils"])
def test_the_majority_decides_and_a_wrong_result_has_no_time(bench, plan):
    cases = bench("wrong", "cpu", "twin", **plan)
    assert statuses(cases["cpu"]) == statuses(cases["twin"]) == {("passed", True)}
    assert ("wrong", False) in statuses(cases["wrong"])
    assert ("wrong", True) not in statuses(cases["wrong"])
    assert "at point 7, level 2" in failures.of_record(bench.record)[0]


def test_two_that_disagree_get_no_time_unless_one_is_trusted(bench, capsys):
    cases = bench("cpu", "wrong")
    assert statuses(cases["cpu"]) == statuses(cases["wrong"]) == {("wrong", False)}
    assert capsys.readouterr().out == ""
    cases = bench("cpu", "wrong", check_against="toy_model:twin")
    assert statuses(cases["cpu"]) == {("passed", True)}
    assert statuses(cases["wrong"]) == {("wrong", False)}


@pytest.mark.parametrize("plan", [{}, STENCILS], ids=["granules", "stencils"])
def test_a_tolerance_replaces_the_limits_and_each_field_has_a_verdict(bench, plan):
    cases = bench("wrong", "twin", check_against="cpu", tolerance=1e3, **plan)
    assert statuses(cases["wrong"]) == {("passed", True)}
    table = results.table(bench.record)
    assert re.search(r"differs by \S+ of its largest value at point \d+, level \d", table)
    assert "bit-identical" in table


def test_a_backend_is_no_witness_for_itself(bench):
    assert statuses(bench("cpu", check_against="cpu")["cpu"]) == {("unchecked", True)}


def test_a_failing_backend_loses_no_other_results(bench):
    cases = bench("refusing", "infinite", "cpu")
    assert cases["refusing"]["failure"] == "NotImplementedError: no neighbour sums"
    assert "did not stay finite" in cases["infinite"]["results"][0]["check"]["detail"]
    assert statuses(cases["cpu"]) == {("unchecked", True)}


def test_a_failing_stencil_loses_no_other_results(bench):
    *relaxing, smoothing = bench("refusing", **STENCILS)["refusing"]["results"]
    assert [each["failure"] for each in relaxing] == 2 * ["NotImplementedError: no neighbour sums"]
    assert smoothing["check"]["against"] == "cpu"
    assert smoothing["wall"]


def test_a_backend_compiles_only_the_selected_variant_with_each_kind_of_bounds(bench):
    toy_model.compiled.clear()
    (entry,) = bench("noting", granules=False, stencils=("rel*[at_first=False]",)).values()
    assert toy_model.compiled == [
        ("relax", set()),
        ("relax", {"rate", "at_first", "levels"}),
        ("relax", {"rate", "at_first", "levels", "cells"}),
    ]
    assert [(each["variant"], each["bounds"], each["calls"]) for each in entry["results"]] == [
        ("at_first=False", bounds, 2) for bounds in ("run-time", "static-vertical", "static-domain")
    ]
    # `relax` updates a field in place, so the last sample passes only if each was restored.
    assert statuses(entry) == {("passed", True)}
    assert all(each["peak_memory_bytes"] >= 2 * FIELD for each in entry["results"])


def test_variants_that_no_step_calls_are_measured_on_request(bench):
    plan = STENCILS | {"stencils": ("smooth[strongly=True]",)}
    assert "The variants are smooth[strongly=False]" in bench("cpu", **plan)["cpu"]["failure"]
    (result,) = bench("cpu", every_variant=True, **plan)["cpu"]["results"]
    assert (result["variant"], result["calls"]) == ("strongly=True", 0)


def test_a_misspelt_stencil_is_refused_before_the_set_up(bench):
    with pytest.raises(bise.BiseError, match="did you mean dy_39_to_60"):
        bench("cpu", stencils=("dy_39_to_6",))


def test_a_stored_reference_is_written_and_used(bench, tmp_path):
    file, both = tmp_path / "reference.npz", STENCILS | {"granules": True}
    bench("cpu", save_reference=file, **both)
    cases = bench("twin", "wrong", reference=file, **both)
    assert statuses(cases["twin"]) == {("passed", True)}
    assert cases["twin"]["results"][0]["check"]["against"] == "reference reference.npz"
    timed = [each["name"] for each in cases["wrong"]["results"] if each.get("wall")]
    assert timed == ["smooth"]
    with pytest.raises(bise.BiseError, match=r"not a reference for this case.* 0.5 \(here 0.25\)"):
        bench("cpu", reference=file, rate=0.25)


def test_a_wrong_result_is_not_stored_as_a_reference(bench, tmp_path):
    bench("wrong", check_against="cpu", save_reference=tmp_path / "reference.npz")
    assert not list(tmp_path.iterdir())


def test_whole_steps_stand_beside_plain_execution_and_no_sample_compiles(
    bench, capsys, monkeypatch
):
    interleave, compiled = sampling.interleave, []

    def watched(*arguments):
        before = bise.statistics().compile_seconds
        interleave(*arguments)
        compiled.append(bise.statistics().compile_seconds - before)

    monkeypatch.setattr(sampling, "interleave", watched)
    cases = bench(
        "cpu", "noting", whole_step=True, granules=True, stencils=("smooth",), bounds=("run-time",)
    )
    assert list(cases) == ["cpu", "cpu+whole-step", "noting"]
    assert compiled[0] == 0
    plain, whole = cases["cpu"], cases["cpu+whole-step"]
    assert [each["launches"] for each in plain["results"]] == [1, 1, 1, 3, 2, 1]
    assert [each["launches"] for each in whole["results"]] == [1, 1, 1, 3, 1]
    assert whole["compile_seconds"] > plain["compile_seconds"]
    for ours, theirs in zip(whole["results"], plain["results"], strict=False):
        assert ours["check"]["against"] == "cpu bit for bit, toy_model:noting"
        assert ours["floor_bytes"] == theirs["floor_bytes"]
        assert len(ours["wall"]) == len(ours["device"]) == len(theirs["wall"])
        assert min(ours["device"]) > 0
    printed = capsys.readouterr().out
    assert re.search(r"^diffusion( +[\d.]+){9} +2 +1 *$", printed, re.MULTILINE)
    assert "--whole-step" not in printed
    assert "cpu+whole-step" in results.table(bench.record)


def test_a_whole_step_that_loses_a_store_gets_no_time(bench, monkeypatch):
    monkeypatch.setattr(toy_model.Model, "scratch", lambda model: [model.between, model.vn])
    cases = bench("cpu", whole_step=True)
    assert statuses(cases["cpu"]) == {("unchecked", True)}
    assert statuses(cases["cpu+whole-step"]) == {("wrong", False)}
    (fault,) = failures.of_record(bench.record)
    assert "toy on cpu (whole-step): whole steps and plain execution disagree" in fault
    assert "vn differs at point 0, level 0" in fault


def test_whole_steps_have_no_vote_and_need_bise(bench):
    cases = bench("cpu", "wrong", whole_step=True)
    assert statuses(cases["cpu"]) == {("wrong", False)}
    assert cases["cpu+whole-step"]["failure"] == "its plain run failed or was wrong"
    with pytest.raises(bise.BiseError, match="add gpu or cpu to --backend toy_model:noting"):
        bench("noting", whole_step=True)


def test_the_fortran_program_runs_in_both_modes(bench, monkeypatch):
    def measured(start, whole_step, device):
        return {"mode": "fortran", "extra": {"whole_step": whole_step}}

    monkeypatch.setattr("bise.bench.via_fortran.measure", measured)
    cases = bench("cpu", whole_step=True, via="fortran")
    modes = [cases[f"cpu+{mode}"]["extra"] for mode in ("fortran", "fortran-whole-step")]
    assert modes == [{"whole_step": False}, {"whole_step": True}]
