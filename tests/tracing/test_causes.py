"""What the comparison finds in traces from an H100. `data/README.md` says what ran."""

import contextlib
import json
import sqlite3

import pytest

import bise
from bise import tracing

PROGRAM = "compute_rho_theta_pgrad_and_update_vn"


def differences(comparison):
    parts = comparison["parts"]
    total = sum(part["difference_seconds"] for part in parts)
    assert total == pytest.approx(comparison["difference_seconds"], rel=1e-12)
    return {part["name"]: 1e6 * part["difference_seconds"] for part in parts}


def test_the_peers_lose_in_their_kernels(invoke, traces):
    files = [traces / f"{name}.json" for name in ("bise", "dace", "gtfn")]
    comparisons = json.loads(invoke("trace", *files, "--json").stdout)["comparisons"]

    def kernel_microseconds(file):
        events = json.loads(file.read_text())["traceEvents"]
        start = min(each["ts"] for each in events if each.get("cat") == "step")
        launches = [each for each in events if each.get("cat") == "launch" and each["ts"] > start]
        steps = [each for each in events if each.get("cat") == "step"]
        ours = {
            each["args"]["correlation"]
            for each in launches
            if any(step["ts"] <= each["ts"] < step["ts"] + step["dur"] for step in steps)
        }
        kernels = [each for each in events if each.get("cat") == "kernel"]
        return sum(each["dur"] for each in kernels if each["args"]["correlation"] in ours) / 10

    for comparison, file, launches in zip(comparisons, files[1:], (6, 10), strict=True):
        expected = kernel_microseconds(file) - kernel_microseconds(files[0])
        assert differences(comparison)[PROGRAM] == pytest.approx(expected)
        assert f"more in the kernels of {PROGRAM}" in comparison["causes"][0]
        assert f"It launches {launches} kernels against 1" in comparison["causes"][0]
        assert comparison["warnings"] == []
    text = invoke("trace", *files).stdout
    assert "It makes 8 allocation calls against 0" in text
    assert f"- {PROGRAM} takes 3.6 times its floor" in text


@pytest.mark.parametrize("name", ["{}.sqlite", "{}-shared.json"])
def test_each_planted_fault_is_named_from_an_export_and_from_cupti(traces, name):
    tidy, wasteful = (tracing.read(traces / name.format(v), skip=1) for v in ("tidy", "wasteful"))
    comparison = tracing.compare(tidy, wasteful).data
    found = differences(comparison)
    assert found["gather"] == pytest.approx(161, abs=3)
    assert abs(found["scale"]) < 3
    assert found["host code outside programs"] > 500
    causes = " ".join(comparison["causes"])
    for cause in (
        "kernels of gather",
        "(device to host)",
        "8.00 MB",
        "2 allocation calls against 0",
    ):
        assert cause in causes
    rows = {row["name"]: (row["calls"], row["launches"]) for row in wasteful.data["programs"]}
    assert rows["gather"] == rows["scale"] == (1, 1)
    assert rows["cupy_add__float64_float_float64"] == (0, 3)


def test_an_export_with_streams_and_a_graph_becomes_a_timeline(invoke, traces, tmp_path):
    export, timeline = traces / "streams.sqlite", tmp_path / "t.json"
    text = invoke("trace", export, "--range=step", "-o", timeline).stdout
    assert "6 steps on NVIDIA H100" in text
    assert "--cuda-graph-trace=node" in text
    assert invoke("trace", timeline).stdout == text

    events = [e for e in json.loads(timeline.read_text())["traceEvents"] if e["ph"] == "X"]
    kernels = [each for each in events if each["cat"] == "kernel"]
    with contextlib.closing(sqlite3.connect(f"file:{export}?immutable=1", uri=True)) as database:
        query = "SELECT start, end - start FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY 1"
        rows = database.execute(query).fetchall()
    work = [each for each in kernels if each["name"] == "work"]
    assert [(round(1e3 * each["ts"]), round(1e3 * each["dur"])) for each in work] == rows
    for kernel in kernels:
        (above,) = (
            each["name"]
            for each in events
            if (each["cat"], each["tid"]) == ("program_on_device", kernel["tid"])
            and each["ts"] <= kernel["ts"] < each["ts"] + each["dur"]
        )
        assert above == ("both" if kernel["name"] == "work" else "replay")


def test_an_export_that_is_cut_off_or_overwritten_is_refused(traces, tmp_path):
    whole, path = (traces / "streams.sqlite").read_bytes(), tmp_path / "run.sqlite"
    for content, cause in [
        (whole[:60], "cut off"),
        (whole[:-1], "cut off"),
        (whole[:2048] + bytes(len(whole) - 2048), "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(bise.BiseError, match=cause):
            tracing.read(path)
