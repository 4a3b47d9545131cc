"""`bise run`'s watch on a script. Each runs in a forked process, which has GT4Py already."""

import atexit
import os
import sys
from pathlib import Path

import gt4py.next as gtx
import pytest
from typer.testing import CliRunner

import bise
import children
from bise import cli, results, tracing
from bise.functions import script
from bise.functions.wishes import Wishes
from bise.screening import captures
from toy import On, Row, X, values


@gtx.field_operator(backend=bise.cpu)
def grow(a: Row) -> Row:
    return a + 1.0


def watched(work, function=None, **checking):
    """Returns what the watch says. `work` gets a field, and adds 1 to it twelve times."""
    a = On("cpu").field([X], [0.0, 0.0])
    grow(a, out=a)

    def run():
        keeping = {"output": "record.json", "history": None, "no_history": True}
        Wishes("trace.json", "calls.npz", keeping, function, 1, 1, os.getpid(), **checking).export()
        sys.modules.pop("icon4py.model.driver.driver", None)
        atexit._clear()
        with Path("said").open("w", encoding="utf-8") as sys.stderr:
            script.start()
            work(a)
            atexit._run_exitfuncs()
        assert values(a) == [13, 13]

    assert children.run(run) == 0
    return Path("said").read_text("utf-8")


def loop(a):
    for _ in range(12):
        grow(a, out=a)


def test_a_script_without_steps_has_its_programs_timed():
    assert "error" not in watched(loop)
    (result,) = results.read("record.json")[0]["cases"][0]["results"]
    assert (result["name"], result["calls"], len(result["device"])) == ("grow", 12, 11)
    assert captures.load(Path("calls.npz")).calls["grow"].count == 12
    assert tracing.read("trace.json").data["programs"][0]["calls"] == 12


def test_a_whole_step_is_watched_until_it_has_launched():
    def step(a):
        grow(a, out=a)
        grow(a, out=a)

    whole = bise.whole_step(step)
    assert "error" not in watched(lambda a: [whole(a) for _ in range(6)], "step")
    (case,) = results.read("record.json")[0]["cases"]
    (result,) = case["results"]
    assert (case["mode"], result["programs"][0]["calls"]) == ("whole-step-in-place", 2)
    assert result["device"][0] > 0
    assert sum(each["kernel_seconds"] for each in tracing.read("trace.json").data["programs"]) > 0


@pytest.mark.parametrize("function", [None, "step"])
def test_the_answer_is_checked_against_an_earlier_runs(function):
    def run(error, **checking):
        own = On("cpu").field([X], [1.0, 1.0 + error])

        def step(a):
            grow(a, out=a)
            whole(own)

        whole = bise.whole_step(lambda b: grow(b, out=b))
        said = watched(lambda a: [step(a) for _ in range(12)], function, **checking)
        return said, results.read("record.json")[0]["cases"][0]["results"][0]

    assert "error" not in run(0.0, save_reference="r.npz")[0]
    said, result = run(1e-6, reference="r.npz", tolerance=1e-3)
    verdicts = {each["name"]: each["identical"] for each in result["check"]["fields"]}
    assert (result["check"]["status"], "device" in result) == ("passed", True)
    assert verdicts == {"grow.a": True} | ({"grow.a #2": False} if function else {})
    if function:
        said, result = run(1e-6, reference="r.npz")
        assert "error: the answer of" in said
        assert ("at X 1" in said, "wall" in result) == (True, False)


@pytest.mark.parametrize(
    ("function", "message"),
    [("lop", "no function named 'lop' was called"), ("loop", "first 1 of its 1 calls are skipped")],
)
def test_a_watch_that_sees_nothing_says_so_and_harms_no_run(function, message):
    assert message in watched(loop, function)
    assert not Path("record.json").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --label a true", "go with --bench"),
        ("run --save-reference r.npz true", "go with --bench"),
        ("run --bench --reference r.npz true", "there is no file r.npz"),
        ("run --bench --tolerance 0 true", "goes with --reference"),
        ("run --bench --tolerance nan true", "zero or more"),
        ("run --bench --checked a true", "goes with --reference or"),
        ("run --function f true", "go with --trace, --bench or --capture"),
        ("run --capture python script.py", "must end in .npz"),
        ("run --trace --timeline . true", "cannot write"),
        ("bench a.npz --whole-step", "captures go only with"),
        ("bench a.npz --backend dace_cpu", "only on Bise's backends"),
        ("bench --tolerance -1", "zero or more"),
        ("explain a.npz", "cannot read the capture"),
        ("tune a.npz --grid R2B4", "has its own grid"),
    ],
)
def test_what_does_not_go_together_is_refused(line, message):
    done = CliRunner().invoke(cli._app, line.split())
    assert done.exit_code
    assert message in f"{done.output}{done.exception}"
