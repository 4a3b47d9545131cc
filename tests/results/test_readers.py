import json
import random
import re
from pathlib import Path

import pytest

import bise
from bise import results


def read(content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    return [found["cases"] for found in results.read("input")]


def by_name(cases):
    return {(each["name"], each.get("variant")): each for each in cases[0]["results"]}


@pytest.fixture
def log(samples):
    return (samples / "icon.log").read_text()


def test_the_timers_of_an_icon_log(log):
    (cases,) = read(log)
    timers = by_name(cases)
    assert (len(timers), cases[0]["ranks"]) == (11, 4)
    solve = timers["nh_solve", None]
    assert solve["calls"] == 14400
    assert [solve["wall"][key] for key in ("min", "mean", "max")] == [0.19, 0.2, 0.23]
    assert solve["mpi"] == {"slowest_rank": 3, "imbalance": pytest.approx(0.05)}
    assert timers["total", None]["wall"]["mean"] == 3720
    assert timers["integrate_nh", None]["wall"]["min"] == 1657
    assert timers["wrt_output", None]["wall"]["mean"] == 2.4
    places = {place: row["calls"] for (name, place), row in timers.items() if name == "exch_data"}
    assert places == {None: 57600, "table 1": 1200, "table 3, in nh_hdiff": 5760}


def test_import_prints_calls_and_times(command, samples):
    printed = command("import", samples / "icon.log", "--experiment", "ape", "-o", "out.json").out
    assert re.search(r"^    nh_solve +14400 +0.19000 +0.20000 +0.23000 +700.000", printed, re.M)
    assert results.read("out.json")[0]["cases"][0]["experiment"] == "ape"


def prefixed(log, prefix):
    return "".join(prefix.format(n % 60) + line for n, line in enumerate(log.splitlines(True)))


@pytest.mark.parametrize(
    "saved",
    [
        lambda log: log.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda log: log.encode("utf-16"),
        lambda log: log.encode("utf-32-le"),
        lambda log: "\0" * 100_000 + log,
        lambda log: f"Zürich, 5 °C\n{log}".encode("latin-1"),
        lambda log: log.replace("\n", "\n\n"),
        lambda log: re.sub(r"(?<=\S)  +", "\t", log),
        lambda log: re.sub(r"(?<=\S)  +", " ", log),
        lambda log: log.replace("[3]", "[  3]"),
        lambda log: log.replace("t_avg", "T_AVG").replace("name ", "Name "),
        lambda log: log.replace("nh_solve", "\x1b[1mnh_solve\x1b[0m"),
        lambda log: log.replace("    L nh_hdiff", " Got 8 MB in 0.3 s\n    L nh_hdiff"),
        lambda log: prefixed(log, "  0: "),
        lambda log: prefixed(log, "[0] "),
        lambda log: prefixed(log, "[1,0]<stderr>:"),
        lambda log: prefixed(log, "2026-01-01T10:00:{:02}.123Z 00O 12: "),
        lambda log: prefixed(log, "[2026-01-01 10:00:{:02}] "),
        lambda log: prefixed(log, "0: ").replace("\n", "\n7: write 1.0s 2.0s\n"),
    ],
)
def test_a_log_as_it_is_really_saved(log, saved):
    assert read(saved(log)) == read(log)


def test_line_numbers_are_not_taken_for_ranks(log):
    numbered = "".join(f"{n}:{line}" for n, line in enumerate((log * 2).splitlines(True)))
    assert read(numbered) == read(log) * 2
    with pytest.raises(bise.BiseError, match="line 33 is a damaged row"):
        read(numbered.replace("0.20000s", ""))


def test_two_ranks_print_their_tables_at_once(log):
    lines = log[log.rindex(" Timer report") :].replace(", ranks 0-3", "").splitlines(True)
    (cases,) = read("".join(f"0:{line}1:{line.replace('0.20000s', '0.21000s')}" for line in lines))
    solves = [row["wall"]["mean"] for row in cases[0]["results"] if row["name"] == "nh_solve"]
    assert (solves, len(cases[0]["results"])) == ([0.2, 0.21], 14)


@pytest.fixture
def interleaved(samples):
    """The lines of a wide table, and of a narrow one that another rank printed amid it."""
    lines = (samples / "icon-interleaved.log").read_text().splitlines(True)
    return lines[:7] + lines[16:], lines[7:16]


@pytest.mark.parametrize(
    "saved", [str, lambda log: re.sub(r"(?<=\S)  +", " ", log), lambda log: prefixed(log, "0: ")]
)
def test_rows_find_their_tables_however_two_are_interleaved(interleaved, saved, capsys):
    def timers(lines):
        (cases,) = read(saved("".join(lines)))
        found = {each["name"]: (each["calls"], each["wall"]) for each in cases[0]["results"]}
        return cases[0]["ranks"], found

    wide, narrow = interleaved
    expected, chance = timers(wide + narrow), random.Random(1)
    assert (expected[0], len(expected[1]), expected[1]["nh_solve"][1]["mean"]) == (4, 6, 0.05)
    for _ in range(100):
        turns = chance.sample([0] * len(wide) + [1] * len(narrow), len(wide) + len(narrow))
        sources = iter(wide), iter(narrow)
        assert timers([next(sources[turn]) for turn in turns]) == expected
    assert "no header" not in capsys.readouterr().err


def test_a_table_within_one_like_it_is_no_new_run(interleaved, capsys):
    wide, _ = interleaved
    (cases,) = read("".join(wide[:7] + wide + wide[7:]))
    assert [each["extra"]["table"] for each in cases[0]["results"]] == [1] * 4 + [2] * 4
    assert "begins within one with the same columns" in capsys.readouterr().err


def test_a_run_that_was_killed_in_its_table_ends_there(interleaved):
    wide, _ = interleaved
    assert [len(by_name(run)) for run in read("".join(wide[:-2] + wide))] == [3, 4]


def test_a_rule_of_other_output_does_not_end_a_table(log):
    assert read(log.replace("    L nh_hdiff", f" {'-' * 60}\n    L nh_hdiff")) == read(log)


def test_what_icon_prints_for_large_counts_and_lists_of_ranks(log):
    (cases,) = read(log.replace("57600", "2.2E+09").replace("0-3", "0-3, 8, 10-12"))
    assert (by_name(cases)["exch_data", None]["calls"], cases[0]["ranks"]) == (2.2e9, 8)


def test_a_wrapped_table_is_refused(log):
    with pytest.raises(bise.BiseError, match=r"line \d+ is wrapped"):
        read(re.sub("(.{80})", "\\1\n ", log))


def test_a_serial_table_and_an_unknown_column():
    (cases,) = read(
        " name      # calls   t_min   t_avg   t_max   lbe   total (s)   # PEs\n"
        " nh_solve  *******   1.0s    2.0s    3.0s    0.9   8.0         1\n"
        " -----\n"
    )
    (solve,) = cases[0]["results"]
    assert "calls" not in solve
    assert (solve["wall"]["mean"], solve["extra"]["total_mean"], cases[0]["ranks"]) == (2, 8, 1)


def test_several_runs_in_one_log(log, command):
    slower = log.replace("0.20000s", "0.22000s")
    runs = read(log + slower + log)
    assert [by_name(run)["nh_solve", None]["wall"]["mean"] for run in runs] == [0.2, 0.22, 0.2]
    assert [len(by_name(run)) for run in runs] == [11] * 3
    assert "0.22000" in command("history", "input#2").out
    assert "has runs 1 to 3" in command("history", "input#4", status=1).err


def test_a_table_of_other_ranks_is_no_new_run(log, capsys):
    again = log[log.rindex(" Timer report") :].replace("0-3", "4-7")
    assert len(read(log + again)) == 1
    assert "nh_solve occurs again" in capsys.readouterr().err


def test_a_log_that_is_cut_anywhere_gives_no_wrong_number(log, capsys):
    whole = by_name(read(log)[0])["nh_solve", None]
    row = log.index("    L nh_solve")
    for end in range(row, log.index("\n", row) + 2):
        solve = by_name(read(log[:end])[0]).get(("nh_solve", None))
        assert "is cut off" in capsys.readouterr().err
        if solve:
            assert solve["wall"] == whole["wall"]
            assert solve["extra"].items() <= whole["extra"].items()
    assert solve == whole


@pytest.mark.parametrize("damaged", ["0,20000s", "", "0.2s 0.2s", "-0.20000s", "NaN"])
def test_a_damaged_row_is_named(log, damaged):
    with pytest.raises(bise.BiseError, match="line 33 is a damaged row"):
        read(log.replace("0.20000s", damaged))


@pytest.fixture
def benchmarks(samples):
    return json.loads((samples / "pytest.json").read_text())


def test_pytest_benchmark(benchmarks):
    first = benchmarks["benchmarks"][0]
    first["params"] = {"limit": float("-inf"), "seeds": [2**100, 2**200], "note": 'a "NaN" \\'}
    assert by_name(read(benchmarks)[0])["test_sum", "1000"]["wall"] == first["stats"].pop("data")
    summary = by_name(read(benchmarks)[0])["test_sum", "1000"]["wall"]
    assert (summary["median"], summary["count"]) == (first["stats"]["median"], 6)


def test_icon4pys_own_metrics_are_device_time(benchmarks):
    first = benchmarks["benchmarks"][0]
    first |= {"fullname": "TestCopy[compile_time_domain]", "extra_info": {"gtx_metrics": [1.0, 2]}}
    stencil = by_name(read(benchmarks)[0])["TestCopy", "compile_time_domain"]
    assert (stencil["device"], stencil["wall"]) == ([1, 2], first["stats"]["data"])


def test_bencher_metric_format_is_in_nanoseconds(samples):
    text = (samples / "bencher.json").read_text()
    step = by_name(read(text)[0])["dycore", "step"]
    assert step["wall"] == {"mean": 0.01, "lower": 0.0099, "upper": 0.0101}
    assert read(f"Results:\n```json\n{text}```\n") == read(text)


def test_openacc_totals_are_in_milliseconds():
    measures = {"latency_total": {"value": 50}, "num_calls": {"value": 10}}
    assert by_name(read({"copy": measures})[0])["copy", None]["wall"] == {"mean": 0.005}


def test_beside_a_total_openacc_latencies_are_milliseconds_too(samples):
    timers = json.loads((samples / "openacc.json").read_text())
    del timers["tidy_halo"]["latency_total"]
    found = by_name(read(timers)[0])
    expected = {"mean": 2.5e-3, "lower": 2.41e-3, "upper": 6.73e-3}
    assert found["nh_solve", None]["wall"] == pytest.approx(expected)
    assert found["tidy_halo", None]["wall"]["mean"] == pytest.approx(1.5e-6)


@pytest.mark.parametrize(
    ("units", "slugs", "seconds"),
    [
        ("nanoseconds (ns)", ["latency"], 2e-9),
        ("Measure (units)", ["latency"], 2e-9),
        ("seconds (s)", ["latency"], 2),
        ("milliseconds (ms)", ["latency"], 2e-3),
        ("nanoseconds (ns)", ["latency", "latency-total", "num-calls"], 2e-3),
    ],
)
def test_the_units_of_a_report_from_bencher(units, slugs, seconds):
    measures = [{"measure": {"slug": s, "units": units}, "metric": {"value": 2}} for s in slugs]
    ((case,),) = read({"results": [[{"benchmark": {"name": "copy"}, "measures": measures}]]})
    assert case["results"][0]["wall"] == {"mean": seconds}


def test_a_report_from_bencher():
    measures = [{"measure": {"slug": "latency"}, "metric": {"value": 2e9, "lower_value": None}}]
    listed = [[{"benchmark": {"name": "diffusion"}, "measures": measures}]]
    ((case,),) = read({"testbed": {"name": "ci:node:dace_gpu:ape"}, "results": listed})
    assert (case["experiment"], case["backend"]) == ("ape", "dace_gpu")
    assert case["results"][0]["wall"] == {"mean": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (b"\x89HDF\r\n\x1a\n\0\0\xff", "no timer table"),
        ('{"a": {"latency": {"val', "cut off"),
        ("[]", "no results"),
        ('{"name": "a package"}', "not a record of Bise's"),
        ('{"benchmarks": []}', "is empty"),
        ('{"a": {"throughput": {"value": 1}}}', "no benchmark has a latency"),
        ('{"a": {"latency": {"value": NaN}}}', "not a number"),
        ('{"a": {"latency": {"value": -1}}}', "impossible time"),
        ('{"a": {"latency": {"value": 1, "value": 2}}}', "occurs twice"),
    ],
)
def test_unusable_files(content, message):
    with pytest.raises(bise.BiseError, match=f"^input: .*{message}"):
        read(content)


HEADER = " name   # calls   t_avg\n"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "x" * 8_000_001, "limit of 8.00 MB"),
        (lambda: HEADER * 10_001, "limit of 10,000 timer tables"),
        (lambda: HEADER + " a 1 1s\n" * 200_001, "limit of 200,000 timers"),
        (lambda: '{"a":' * 200, "recursion limit"),
        (lambda: "[" + "{}," * 1_000_000 + "{}]", "limit of 1,000,000 objects"),
        (lambda: {f"a ({n} ranks)": {"latency": {"value": 1}} for n in range(2000)}, "1,000 cases"),
        (lambda: b"CDF\x02\0\0", "it is NetCDF"),
        (lambda: b"\x1f\x8b\x08", "gzip"),
    ],
)
def test_input_past_a_limit_is_refused(make, message):
    with pytest.raises(bise.BiseError, match=message):
        read(make())


@pytest.mark.parametrize(
    ("start", "size", "limit"), [("", 5e9, "4.00 GB"), ('{"a":', 3e8, "250.0 MB")]
)
def test_a_file_past_the_limit_of_size_is_refused(start, size, limit):
    with Path("sparse").open("w") as file:
        file.write(start)
        file.truncate(int(size))
    with pytest.raises(bise.BiseError, match=f"limit of {limit}"):
        results.read("sparse")
