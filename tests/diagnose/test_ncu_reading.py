"""Every form of an export gives the same figures, and what is no export gets a clear error."""

import csv
import io
import re
import struct
import subprocess
import sys
import types

import pytest

import bise
from bise import diagnose

GATHER = ["gather-raw.csv", "gather-details.csv", "gather-details.txt"]
NOISE = '==PROF== Connected to process 7\nstep 1, "dt 0.5\n12, 13\nKernel Name: none\n'


def facts(file):
    return [kernel["facts"] for kernel in diagnose.ncu(file).data["kernels"]]


def assert_agrees(file, reference, at_least):
    for found, expected in zip(facts(file), facts(reference), strict=True):
        held = {key: value for key, value in found.items() if value is not None}
        assert len(held) >= at_least
        # The details page rounds to two decimals.
        assert held == pytest.approx({key: expected[key] for key in held}, rel=0.005, abs=0.005)
        assert held["seconds"] == pytest.approx(expected["seconds"], rel=1e-4)


@pytest.fixture
def written(tmp_path):
    def write(content, name="export"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", GATHER[1:])
def test_the_details_page_agrees_with_the_raw_page(sample, name):
    assert_agrees(sample(name), sample(GATHER[0]), at_least=20)


@pytest.mark.parametrize(
    "form",
    [
        "german.csv",
        "french.txt",
        "raw.txt",
        "base-units.txt",
        "all-details.csv",
        "rule-details.txt",
        "summary.txt",
        "mangled.csv",
    ],
)
def test_each_of_ncus_forms_and_locales_reads_the_same(sample, form):
    assert_agrees(sample(f"points-{form}"), sample("points.csv"), at_least=18)
    answer = diagnose.ncu(sample(f"points-{form}"), kernels=["thread_per_point", "warp_per_point"])
    assert answer.text.startswith("warp_per_point is 2.08 times slower than thread_per_point")


@pytest.mark.parametrize("name", GATHER)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: NOISE + text + NOISE,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: "\ufeff" + text.replace("\n", "\n\n").rstrip(),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace(" ", "\xa0").encode("latin-1"),
        lambda text: text.replace('"us"', '"µs"').replace(" us ", " µs ").encode("latin-1"),
        lambda text: text.encode("utf-16-be"),
        lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()),
    ],
    ids=["output", "windows", "blanks", "web page", "latin-1", "micro", "unmarked", "terminal"],
)
def test_files_read_alike_however_they_were_saved(sample, written, name, save):
    assert facts(written(save(sample(name).read_text()))) == facts(sample(name))


@pytest.mark.parametrize("name", GATHER[:2])
def test_a_german_spreadsheet_drops_zeros_and_quotes(sample, written, name):
    def german(cell):
        is_number = re.fullmatch(r"\d[\d,]*(\.\d+)?", cell)
        return f"{float(cell.replace(',', '')):.12g}".replace(".", ",") if is_number else cell

    saved = io.StringIO()
    rows = csv.reader(sample(name).read_text().splitlines())
    csv.writer(saved, delimiter=";").writerows(map(german, row) for row in rows)
    assert facts(written(saved.getvalue())) == facts(sample(name))


def test_the_layout_and_labels_of_earlier_releases(written):
    rule = "    " + "-" * 50
    old = f"""
  step(double*), 2021-Mar-01 12:00:00, Context 1, Stream 7
    Section: GPU Speed Of Light
{rule}
    SM Frequency      cycle/nsecond           1.09
    Memory [%]                    %          12.50
    Duration                msecond           1.25
    SM [%]                        %          91.00
{rule}
"""
    [kernel] = diagnose.ncu(written(old)).data["kernels"]
    assert (kernel["name"], kernel["bottleneck"]) == ("step(double*)", "pipeline")
    assert kernel["facts"]["seconds"] == pytest.approx(1.25e-3)


def durations(unit, *values):
    rows = [f'"{index}","k","{value}"' for index, value in enumerate(values)]
    return "\n".join(['"ID","Kernel Name","gpu__time_duration.sum"', f'"","","{unit}"', *rows])


def test_a_separator_before_three_digits_is_read_only_where_it_is_certain(written):
    assert facts(written(durations("ns", "1.234")))[0]["seconds"] == pytest.approx(1.234e-6)
    with pytest.raises(bise.BiseError, match=r"1\.234 us may have a decimal or a thousands"):
        diagnose.ncu(written(durations("us", "1.234")))


@pytest.mark.parametrize("clock", ['"Mhz","1,970"', '"Ghz","1.970"', '"hz","1.970.000.000"'])
def test_a_clock_is_read_in_any_unit(sample, written, clock):
    export = written(sample(GATHER[1]).read_text().replace('"Ghz","1.97"', clock))
    factors = diagnose.ncu(export, kernels=["scale", "take"]).data["factors"]
    assert factors["clock"] == pytest.approx(1.97 / 1.98)


def test_many_launches_are_shown_by_a_median_one(written):
    export = written(durations("us", 900, 10, 30, 20, 11))
    [kernel] = diagnose.ncu(export).data["kernels"]
    assert (kernel["launches"], kernel["id"]) == (5, 3)
    assert kernel["total_seconds"] == pytest.approx(971e-6)
    assert "k takes 900.0 µs" in diagnose.ncu(export, kernels=["@0"]).text


@pytest.mark.parametrize(
    ("name", "end"),
    [
        (GATHER[0], '"CC","der'),
        (GATHER[0], '"cupy_take","1",'),
        (GATHER[0], '"536.54'),
        (GATHER[1], '"Duration","us","89'),
        (GATHER[1], '"Duration","us",'),
        (GATHER[1], '"Duration","us","536.54",\n'),
        (GATHER[2], "us        89"),
        (GATHER[2], "spends 39"),
        (GATHER[2], "Section: Occupancy\n"),
        (GATHER[2], "values you can (re)compute.\n"),
    ],
)
def test_a_cut_off_export_is_refused(sample, written, name, end):
    text = sample(name).read_text()
    with pytest.raises(bise.BiseError, match=r"export: .*cut off"):
        diagnose.ncu(written(text[: text.index(end) + len(end)]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (" \n\n", "the file is empty"),
        ("a,b\n1,2\n", "no export of Nsight Compute"),
        (bytes(range(256)) * 40, "no export of Nsight Compute"),
        ("ptxas info    : 0 bytes gmem\n", "`bise occupancy` reads"),
        ("==WARNING== No kernels were profiled.\n", "ncu said .*No kernels were profiled"),
        (durations("us", "12x"), "line 3: '12x' is no value for gpu__time_duration.sum"),
        (durations("fortnight", 1), "the unit 'fortnight'"),
        (durations("us", 1).replace('"","","us"\n', ""), "the row of units"),
        (b"NVR\0", "needs Nsight Compute's ncu or `pip install ncu-report`"),
    ],
)
def test_wrong_files_are_named_for_what_they_are(written, content, message):
    with pytest.raises(bise.BiseError, match=message):
        diagnose.ncu(written(content))


def test_a_missing_file_or_a_folder_is_an_error(tmp_path, command):
    assert "No such file" in command("ncu", tmp_path / "none.csv")
    assert "Is a directory" in command("ncu", tmp_path)


@pytest.mark.parametrize("name", GATHER)
def test_a_large_export_is_read_in_little_memory_and_without_gt4py(sample, name):
    """40 MB go through a pipe, to a process that may not grow by a quarter of that."""
    script = """
import resource, sys
from bise import cli, diagnose
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
launches = diagnose.ncu("/dev/stdin").data["kernels"][0]["launches"]
grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
print(launches, grown, int("gt4py" in sys.modules))
"""
    content = sample(name).read_bytes()
    copies = 40_000_000 // len(content)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as reader:
        reader.stdin.writelines([content] * copies)
        launches, grown_kib, has_gt4py = map(int, reader.communicate()[0].split())
    assert (launches, has_gt4py) == (copies, 0)
    assert grown_kib < 10_000


def test_a_report_is_read_through_ncu(sample, written, stand_in):
    report = written(b"NVR\0", "-any name")
    stand_in("ncu", f"[ \"$*\" = '--import {report} --csv --page raw' ] && cat {sample(GATHER[0])}")
    assert facts(report) == facts(sample(GATHER[0]))
    stand_in("ncu", "echo '==ERROR== Failed to load report file'")
    with pytest.raises(bise.BiseError, match=r"any name: the report is cut off.*Failed to load"):
        diagnose.ncu(report)


def test_a_report_is_read_through_nvidias_module_only_if_it_is_whole(written, monkeypatch):
    values = {"gpu__time_duration.sum": 2500.0, "launch__grid_size": 1234, "sm__x": 1}
    values["sm__throughput.avg.pct_of_peak_sustained_elapsed"] = 91.125
    metrics = {name: types.SimpleNamespace(value=lambda v=v: v) for name, v in values.items()}
    action = types.SimpleNamespace(
        NameBase_DEMANGLED=1, name=lambda base: 'k<"a,b">', metric_by_name=metrics.get
    )
    module = types.SimpleNamespace(load_report=lambda path: [[action]])
    monkeypatch.setitem(sys.modules, "ncu_report", module)
    # One block, whose header announces 300 bytes.
    whole = b"NVR\0" + struct.pack("<I", 5) + b"\x08\x01\x28\xac\x02" + bytes(300)
    [kernel] = diagnose.ncu(written(whole)).data["kernels"]
    assert kernel["name"] == 'k<"a,b">'
    found = [kernel["facts"][key] for key in ("seconds", "blocks", "compute_busy")]
    assert found == pytest.approx([2.5e-6, 1234, 91.125])
    with pytest.raises(bise.BiseError, match="the report is cut off"):
        diagnose.ncu(written(whole[:-4]))
