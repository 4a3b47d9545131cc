"""Timelines that a GPU recorded, and files that are something else. `data/README.md` has more."""

import gzip
import json

import pytest

import bise
from bise import tracing


@pytest.fixture
def text(traces):
    return (traces / "wasteful-shared.json").read_text()


def test_a_shared_gpu_and_a_slow_allocation_are_flagged(traces):
    (late,) = tracing.read(traces / "tidy-shared.json").data["anomalies"]
    assert late["kind"] == "late_starts"
    slow, far = tracing.read(traces / "wasteful-shared.json").data["anomalies"]
    assert slow["text"].startswith("Step 4, mostly in cudaMalloc, took 33.22 ms")
    assert (far["kind"], far["program"]) == ("far_from_floor", "gather")


def test_a_timeline_reads_the_same_however_it_was_saved(text, tmp_path):
    def read(content):
        (path := tmp_path / "saved.json").write_bytes(content)
        return tracing.read(path).data

    reordered = dict(reversed(json.loads(text).items()))
    expected = read(text.encode())
    for content in (
        text.replace("\n", "\r\n").encode("utf-16"),
        f"\n\n{text}\n".encode("utf-8-sig"),
        json.dumps(reordered, indent=2).encode(),
    ):
        assert read(content) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: "", "is empty"),
        (lambda text: " \n", "is empty"),
        (lambda text: text[:50], "is cut off"),
        (lambda text: text[: len(text) // 2], "is cut off at line"),
        (lambda text: text[:-2], "is cut off"),
        (lambda text: text + text, "trailing characters"),
        (lambda text: "Kernel Name,Duration\n", "is neither a timeline"),
        (lambda text: '{"traceEvents": []}', "is neither a timeline"),
        (lambda text: text.replace('"version":1', '"version":2'), "has version 2"),
        (lambda text: text.replace("traceEvents", "events"), "has no 'traceEvents'"),
        (lambda text: text.replace('"cat":"step"', '"cat":"api"'), "holds no step"),
        (lambda text: text.replace('"cat":"kernel"', '"cat":"shader"'), "`shader`.* at line"),
        (lambda text: text.replace('"dur":', '"dur":-'), "ends before it starts at line"),
        (lambda text: text.replace('"ts":', '"ts":-'), "starts before the event ahead"),
        (lambda text: text.replace('"dur":', '"dur":1e300,"x":'), "weeks after"),
        (lambda text: gzip.compress(text.encode()), "gunzip"),
        (lambda text: "NVIDIA Tegra Profiler Report 2025", "nsys export --type sqlite"),
        (lambda text: "SQLite for", "is cut off"),
    ],
)
def test_a_bad_file_is_named_with_the_cause_and_nothing_is_written(text, tmp_path, change, cause):
    path, output, content = tmp_path / "bad.json", tmp_path / "earlier.json", change(text)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    output.write_text("kept")
    with pytest.raises(bise.BiseError, match=rf"bad\.json.*{cause}"):
        tracing.read(path, output)
    assert output.read_text() == "kept"
    assert len(list(tmp_path.iterdir())) == 2


def test_places_that_cannot_be_used_are_named(text, tmp_path):
    (path := tmp_path / "t.json").write_text(text)
    for arguments, cause in [
        ([tmp_path / "absent.json"], "No such file"),
        ([tmp_path], "not a plain file"),
        ([path, path], "which is being read"),
        ([path, tmp_path], "cannot write"),
        ([path, path / "inside.json"], "cannot write"),
    ]:
        with pytest.raises(bise.BiseError, match=cause):
            tracing.read(*arguments)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.json", "--backend", "cpu"], "do not go with files"),
        (["a.json", "--levels", "20"], "do not go with files"),
        (["a.json", "b.json", "-o", "c.json"], "one file at a time"),
        (["--range", "step"], "need an export"),
        (["--bounds", "run-time"], "needs --stencil"),
    ],
)
def test_options_that_would_do_nothing_are_refused(invoke, arguments, cause):
    result = invoke("trace", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
