import html.parser
import re
from pathlib import Path

from made_up import case, record, result, run

from bise import results

HOSTILE = '<script>alert("x")</script> | *b* [l](u) &amp;\n# h'


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(re.sub("<style>.*</style>", "", source, flags=re.S))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def marks(self, kind):
        return self.tags.count(("g", {"class": kind}))


def report(command, *arguments):
    command("report", *arguments)
    return Page(Path("bise-report.html").read_text())


def test_backends_stand_side_by_side_with_the_floor(command):
    gpu, dace = (result(seconds, "copy", floor_bytes=1e9) for seconds in (0.002, 0.004))
    grid = {"cells": 1, "stand_in": True}
    results.save(record(case(gpu, grid=grid), case(dace, backend="dace_gpu", grid=grid)))
    page = report(command)
    assert re.search(r"copy.*2.00 ms.*50 % of floor.*4.00 ms2.00×.*25 % of floor", page.text)  # noqa: RUF001
    assert "stand-in grid" in page.text
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.tags)
    markdown = command("report", "--format", "markdown").out
    assert "| copy | 2.00 ms (50 % of floor) | 4.00 ms (2.00×, 25 % of floor) |" in markdown  # noqa: RUF001


def save_history(*times):
    for day, seconds in enumerate(times):
        results.save(run(seconds, commit=f"c0ffee{day:02}"))


def test_a_lasting_regression_is_marked_once(command):
    save_history(1.0, 1.01, 0.99, 1.0, 1.2, 1.21, 1.19, 1.2)
    page = report(command)
    assert (page.marks("regression"), page.marks("improvement")) == (1, 0)
    assert re.search(r"slower since c0ffee04 \(.*\): dycore\[step\] \+20 %", page.text)


def test_a_mended_regression_needs_no_attention(command):
    save_history(1.0, 1.01, 1.2, 1.0, 1.0)
    page = report(command)
    assert (page.marks("regression"), page.marks("improvement")) == (1, 1)
    assert "Needs attention" not in page.text


def test_a_spike_does_not_hide_the_slowdown_that_stays(command):
    save_history(1.0, 1.0, 1.0, 3.0, 1.1, 1.1)
    assert re.search(r"slower since c0ffee03 .*: dycore\[step\] \+10 %", report(command).text)


def test_the_return_from_one_fast_run_needs_no_attention(command):
    save_history(1.0, 1.0, 0.7, 1.0, 1.0)
    assert "Needs attention" not in report(command).text


def test_another_machine_or_grid_is_no_regression(command):
    results.save(run(1.0))
    results.save(run(2.0, machine={"gpu": "Slow GPU"}))
    results.save(record(case(result(3.0), grid={"cells": 283876, "levels": 240})))
    page = report(command)
    assert page.marks("regression") == 0
    assert "gpu on local:Slow-GPU" in page.text
    assert "different hardware" in page.text


def test_icons_timers_stand_beside_the_granules(command, samples):
    results.save(run(0.5))
    markdown = command("report", "latest", samples / "icon.log", "--format", "markdown").out
    assert r"| dycore\[substep\] = nh_solve | 100.0 ms | 200.0 ms (2.00" in markdown
    assert "only means" in markdown


def test_faults_need_attention_and_hide_older_times(command):
    results.save(run(0.123))
    wrong = result(0.1, check={"status": "wrong", "detail": "vn differs"})
    results.save(record(case(wrong), case(experiment="ape", failure="out of memory")))
    text = report(command).text
    assert re.search("Needs attention.*vn differs.*ape on gpu failed: out of memory", text)
    assert "123.0 ms" not in text


def test_an_early_failure_is_forgotten_after_a_success(command):
    results.save(record(case(failure="out of memory", grid={})))
    results.save(run(1.0))
    assert "out of memory" not in report(command).text


def test_users_text_stays_text(command):
    for seconds in (1.0, 2.0):
        hostile = case(result(seconds, HOSTILE), backend=HOSTILE, experiment=HOSTILE)
        results.save(record(hostile, label=HOSTILE, versions={HOSTILE: HOSTILE}))
    page = report(command, "--title", HOSTILE)
    assert "script" not in dict(page.tags)
    assert HOSTILE in page.text
    command("report", "-o", "report.md")
    compared = command("compare", "latest~1", "latest", "--format", "markdown", status=3).out
    for markdown in (Path("report.md").read_text(), compared):
        assert not re.search(r"<script|\*b\*|[^\\]\[l\]|^# h", markdown, re.M)
        rows = [line for line in markdown.splitlines() if line.startswith("|")]
        assert len({row.count("|") - row.count(r"\|") for row in rows}) == 1


def test_nothing_is_written_without_results_or_over_an_input(command):
    assert "no results to report" in command("report", status=1).err
    assert not Path("bise-report.html").exists()
    results.save(run(1.0), file="run.json")
    assert "would overwrite" in command("report", "run.json", "-o", "run.json", status=1).err
