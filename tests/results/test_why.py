"""`bise compare --why`, and the programs' history in a report, on made-up records."""

import re

import pytest

import bise
from bise import results
from bise.results import runs

KERNELS = {"code": "a", "bytes": 8e6, "registers": 64, "occupancy": 0.5}


def record(seconds=1.0, label=None, name="solve", launches=1, **changes):
    def program(name, seconds, **more):
        return {"kind": "stencil", "name": name, "calls": 2, "device": [seconds] * 9} | more

    programs = [
        program(name, seconds, launches=launches, compiled=KERNELS | changes),
        program("other", 1.0, compiled=KERNELS),
    ]
    result = {"kind": "granule", "name": "mine", "wall": [100.0] * 9, "programs": programs}
    return {"label": label, "cases": [{"experiment": "e", "backend": "gpu", "results": [result]}]}


def why(b, style="text"):
    rules = runs.rules(5, "auto", None, why=True)
    text, failed, _ = runs.find(record()).compare(runs.find(b), rules, style)
    assert not failed, "a program within a granule decides no exit status"
    assert "unchanged" in text
    return text


def test_a_gpus_resources_are_named():
    text = why(record(2.0, launches=2, code="b", registers=128, occupancy=0.25))
    assert "slower): more kernels, more registers, lower occupancy" in text
    assert "registers: 64 to 128" in text
    assert "occupancy: 50 % to 25 %" in text
    assert text.index("solve[in mine]") < text.index("unchanged") < text.index("other[in mine]")


def test_one_more_addition_for_one_more_field_is_no_headline():
    a, b = record(), record(2.0, bytes=16e6)
    for each, operations in ((a, 1e6), (b, 1.5e6)):
        each["cases"][0]["results"][0]["programs"][0]["floor_operations"] = operations
    (_, solve, _) = results.compare(a, b, why=True)["why"]
    assert {each["what"]: each["is_minor"] for each in solve["changes"]} == {
        "bytes": False,
        "operations": True,
    }


def test_other_code_and_no_change_are_told_apart():
    assert "slower): other code" in why(record(2.0, code="b"))
    assert re.search(
        r"(?s)unchanged.*solve\S* mine] +2.00. +slower: look at the data", why(record(2.0))
    )
    renamed = why(record(name="<b>"), "markdown")
    assert "only in A" in renamed
    assert "<b>" not in renamed


def test_an_old_record_is_not_called_unchanged(samples):
    old = samples / "record-1.json"
    assert {each["finding"] for each in results.compare(old, old, why=True)["why"]} == {"unknown"}
    assert "why" not in results.compare(old, old)


@pytest.mark.parametrize("markdown", [False, True])
def test_a_report_has_each_programs_history_with_its_causes(markdown):
    found = runs.find([record(), record(), record(2.0, "<worse>", bytes=16e6)])
    page = found.report(runs.rules(5, "auto", None), "title", markdown).replace("\\", "")
    assert "solve[in mine] +100 % (added bytes)" in page
    assert ": added bytes" in page
    assert "<worse>" not in page
    assert ("1.00 s, 1.00 s, 2.00 s" if markdown else "History of solve[in mine]") in page


def test_a_program_within_a_result_is_validated():
    with pytest.raises(bise.BiseError, match="solve has the impossible time"):
        results.save(record(-1.0), history=False)
    with pytest.raises(bise.BiseError, match="has a program twice"):
        results.save(record(name="other"), history=False)
