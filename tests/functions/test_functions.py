"""`bise.benchmark`, `bise.trace` and `bise.explain` on callables of all kinds."""

import dataclasses
import functools

import gt4py.next as gtx
import numpy as np
import pytest

import bise
from bise import results, tuning_file
from bise.results import runs
from bise.screening import alone, captures
from bise.screening.capturing import capture
from bise.tuning import search
from toy import On, Row, X, values

QUICK = {"sampling_time": 1e-3}


@gtx.field_operator
def grow(a: Row) -> Row:
    return a + 1.0


@gtx.field_operator
def shrink(a: Row) -> Row:
    return a * 0.5


_compiled = {}


def on(operator, backend=bise.cpu):
    key = operator.definition_stage.definition.__code__, backend.name
    return _compiled.setdefault(key, operator.with_backend(backend))


def row(*numbers):
    return On("cpu").field([X], numbers or [0.0, 1.0, 2.0])


@dataclasses.dataclass(slots=True)
class Model:
    """It swaps its buffers, takes turns, and changes a field in Python."""

    now: Row
    next: Row
    seen: list
    is_even: bool = True

    def step(self, backend=bise.cpu):
        self.seen.append((values(self.now), self.is_even))
        self.is_even = not self.is_even
        self.now.ndarray[...] *= 2
        on(grow, backend)(self.now, out=self.next)
        self.now, self.next = self.next, self.now


@pytest.mark.parametrize(
    "tool",
    [functools.partial(bise.benchmark, **QUICK), bise.trace, bise.explain],
    ids=["benchmark", "trace", "explain"],
)
def test_each_call_starts_from_the_same_fields(tool, on_device):
    now, following = (on_device.field([X], each) for each in ([0, 1, 2], [7, 7, 7]))
    model = Model(now, following, [])
    found = tool(model.step, on_device.backend)
    assert model.seen
    assert all(each == ([0, 1, 2], True) for each in model.seen)
    assert (model.now is now, values(now), values(following)) == (True, [0, 1, 2], [7, 7, 7])
    assert "Model.step" in repr(found) == str(found)
    assert "grow" in str(found)


class Hidden:
    """No argument or variable leads to its field."""

    field = None

    def __call__(self):
        on(grow)(Hidden.field[:2], out=Hidden.field[:2])
        on(grow)(Hidden.field, out=Hidden.field)
        on(grow)(Hidden.field, out=row())


def test_a_field_out_of_reach_is_restored_and_checked_but_a_temporary_is_not():
    Hidden.field = row()
    bise.benchmark(Hidden(), save_reference="r.npz", **QUICK)
    assert values(Hidden.field) == [0, 1, 2]
    assert list(bise.benchmark(Hidden(), reference="r.npz", **QUICK).fields) == [
        "grow.a",
        "grow.a'",
    ]


def test_fields_are_restored_after_an_exception():
    a = row()

    def failing():
        on(grow)(a, out=a)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        bise.benchmark(failing)
    assert values(a) == [0, 1, 2]


def test_a_record_has_each_program_and_goes_to_the_other_tools():
    a, b = row(), row()

    def twice_and_once():
        on(grow)(a, out=b)
        on(grow)(a, out=b)
        on(shrink)(b, out=a)

    found = bise.benchmark(twice_and_once, label="mine", output="mine.json", **QUICK)
    assert results.read("mine.json") == [found.record]
    (case,) = found.record["cases"]
    (result,) = case["results"]
    assert (case["backend"], case["grid"], result["launches"]) == ("cpu", {"cells": 3}, 3)
    assert result["floor_bytes"] == 3 * 48
    assert [(each["name"], each["calls"]) for each in result["programs"]] == [
        ("grow", 2),
        ("shrink", 1),
    ]
    assert all(len(each["device"]) == len(result["wall"]) for each in result["programs"])
    assert '"twice_and_once"' in runs.find("mine").uploads(runs.rules(5, "auto", None))[0]
    bise.trace(twice_and_once, label="traced")
    assert "shrink[in twice_and_once]" in runs.find("latest@traced").table(programs=True)


def test_a_whole_step_and_another_backend_have_floors():
    a, b = row(), row()
    step = bise.whole_step(lambda: [on(grow)(a, out=b), on(shrink)(b, out=a)])
    (case,) = bise.benchmark(step, **QUICK).record["cases"]
    assert (case["mode"], case["results"][0]["launches"]) == ("whole-step", 1)
    assert values(a) == [0, 1, 2]

    foreign = on(grow, bise.cross_check(bise.cpu, bise.cpu))
    (case,) = bise.benchmark(foreign, a, out=a, **QUICK).record["cases"]
    (program,) = case["results"][0]["programs"]
    assert (program["floor_bytes"], "compiled" in program, values(a)) == (48, False, [0, 1, 2])


def test_the_answer_is_checked_field_by_field():
    def scheme(a, out, error=0.0, is_lazy=False):
        if not is_lazy:
            on(grow)(a, out=out)
        made = row()
        on(shrink)(a, out=made)
        made.ndarray[1] += error
        return {"half": made}

    def timed(*more, **options):
        return bise.benchmark(scheme, row(), row(), *more, **options, **QUICK)

    timed(save_reference="r.npz")
    found = timed(1e-12, reference="r.npz")
    half, out = found.fields["result['half']"], found.fields["out"]
    assert (out["identical"], half["place"]) == (True, "at X 1")
    assert half["difference"] == pytest.approx(1e-12, rel=1e-3)
    assert "differs by 1.0e-12 of its largest value at X 1" in found.text

    with pytest.raises(
        bise.BiseError, match=r"(?s)answer of scheme has changed.*WRONG: differs by"
    ):
        timed(1e-12, reference="r.npz", tolerance=0)
    assert "wall" not in runs.find("latest").to_json()[0]
    with pytest.raises(bise.BiseError, match=r"out differs by 3\.3e-01"):
        timed(0.0, True, reference="r.npz")
    assert list(timed(1.0, reference="r.npz", checked=["o*"]).fields) == ["out"]
    with pytest.raises(bise.BiseError, match="has no results of other, only of scheme"):
        timed(reference="r.npz", name="other")


def test_state_that_is_not_restored_is_pointed_out():
    a, clock = row(), [0.0]

    def ticking():
        clock[0] += 1
        a.ndarray[...] = clock[0]
        on(grow)(a, out=a)

    assert "gave other values in a." in bise.benchmark(ticking, **QUICK).text
    reset = functools.partial(clock.__setitem__, 0, 0.0)
    assert "other values" not in bise.benchmark(ticking, before=reset, **QUICK).text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "called no compiled program"),
        ({"typo": 1}, "unexpected keyword argument 'typo'"),
        ({"tolerance": 0}, "needs a reference"),
        ({"tolerance": np.nan}, "zero or more"),
        ({"reference": "none.npz"}, "cannot read the reference"),
        ({"sampling_time": 0}, "sampling_time must be a positive number"),
        ({"output": "."}, "cannot write"),
    ],
)
def test_what_cannot_be_timed_is_refused(options, message):
    with pytest.raises(bise.BiseError, match=message):
        bise.benchmark(lambda: None, **options)
    assert not results.history_folder().exists()


def changed(change):
    """Another version of `grow`."""

    @gtx.field_operator
    def grow(a: Row, more: Row) -> Row:
        return a + 1.0

    if change == "power":

        @gtx.field_operator
        def grow(a: Row, more: Row) -> Row:
            planted = a**1.7
            return planted + 1.0

    elif change == "input":

        @gtx.field_operator
        def grow(a: Row, more: Row) -> Row:
            return a + more

    return on(grow)


def test_compare_names_what_was_planted():
    a, more, out = row(), row(), row()

    def step(operator):
        operator(a, more, out=out)
        on(shrink)(out, out=out)

    def why(change):
        before, after = (bise.benchmark(step, changed(c), **QUICK).record for c in (None, change))
        found = {each["name"]: each for each in results.compare(before, after, why=True)["why"]}
        assert found["shrink[in step]"]["finding"] == "unchanged"
        return [(each["headline"], each["detail"]) for each in found["grow[in step]"]["changes"]]

    ((headline, detail),) = why("power")
    assert (headline, detail.endswith("`planted = a**1.7`")) == ("added arithmetic", True)
    assert why("input") == [("added bytes", "48 B to 72 B (+50 %), in 'more'")]
    assert why(None) == []
    assert bise.explain(step, changed("power")).lines[0].text == "planted = a**1.7"


def test_a_labelled_explanation_is_a_record_for_compare_report_and_publish():
    a, more, out = (row(*range(4000)) for _ in range(3))

    def step(operator, name="its own"):
        operator(a, more, out=out)
        on(shrink)(out, out=out)

    assert bise.explain(step, changed(None), name="its own").record is None
    assert not results.history_folder().exists()
    for label, change in (("before", None), ("same", None), ("after", "power")):
        found = bise.explain(step, changed(change), label=label, target="cpu")
    (case,) = found.record["cases"]
    assert (case["backend"], case["mode"], case["grid"]) == ("cpu", "estimated", {"cells": 4000})
    assert case["results"][0]["device"] == {"mean": pytest.approx(found.seconds), "estimated": True}

    same, after = (results.compare("before", label, why=True) for label in ("same", "after"))
    assert (same["failed"], same["inconclusive"], same["rows"][0]["ratio"]) == (False, [], 1)
    assert (after["failed"], after["rows"][0]["basis"]) == (True, "estimates")
    assert {each["name"]: [c["headline"] for c in each["changes"]] for each in after["why"]} == {
        "step": ["added arithmetic"],
        "grow[in step]": ["added arithmetic"],
        "shrink[in step]": [],
    }
    rules = runs.rules(5, "auto", None)
    assert "cpu+estimated:step" in runs.find("after").uploads(rules)[0]
    assert "step on cpu+estimated is slower since after" in runs.find("history").report(
        rules, "", False
    )


def test_a_program_is_explained_with_a_label_unless_that_is_its_parameter():
    @gtx.field_operator
    def scaled(a: Row, label: float) -> Row:
        return a * label

    assert bise.explain(scaled, row(), label=2.0, out=row()).record is None
    record = bise.explain(grow, row(), out=row(), label="one", name="mine", history=False).record
    (case,) = record["cases"]
    (program,) = case["results"][0]["programs"]
    assert (case["experiment"], case["backend"], program["floor_bytes"]) == ("mine", "H100", 48)
    assert not results.history_folder().exists()
    with pytest.raises(bise.BiseError, match="explain the function inside it"):
        bise.explain(bise.whole_step(lambda: None), label="whole")


def test_a_captured_call_keeps_its_lines_and_is_tuned_as_the_variant_that_ran(tmp_path):
    a, out = row(*range(8)), row(*range(4))
    call = functools.partial(changed("power"), On("cpu").view([X], a.ndarray[::2]), out, out=out)
    capture(call).save(tmp_path / "c.npz")
    stored = captures.load(tmp_path / "c.npz")
    assert alone.explain("c", stored, "H100", None).lines == bise.explain(call).lines

    search.tune_all(alone.subjects(stored, "cpu"), 0.3, tmp_path / "alone.json")
    bise.tune(call, budget=0.3)
    (entry,), (own,) = map(tuning_file.read, (tmp_path / "alone.json", tuning_file.location()))
    assert entry.key == own.key
