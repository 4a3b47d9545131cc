"""`bise ncu` on real profiles of kernels whose limits are known."""

import csv
import json
import math

import pytest

import bise
from bise import diagnose

GATHER = ["gather-raw.csv", "gather-details.csv", "gather-details.txt"]
FACTORS = ["instructions", "cycles_per_instruction", "active_warps", "clock", "remainder"]


def causes(answer):
    return [cause["name"] for cause in answer.data["causes"]]


def words(answer):
    return " ".join(answer.text.split())


@pytest.fixture
def changed(sample, tmp_path):
    """A raw export with only the metrics that `keep` accepts, and new values in its last row."""

    def write(name, keep=lambda metric: True, **values):
        header, *rows = csv.reader(sample(name).read_text().splitlines())
        for metric, value in values.items():
            rows[-1][next(at for at, each in enumerate(header) if each.startswith(metric))] = value
        columns = [at for at, metric in enumerate(header) if "_" not in metric or keep(metric)]
        with (tmp_path / "changed.csv").open("w") as file:
            csv.writer(file).writerows([row[at] for at in columns] for row in [header, *rows])
        return tmp_path / "changed.csv"

    return write


@pytest.mark.parametrize("name", GATHER)
def test_a_random_gather_is_slower_because_of_uncoalesced_loads(sample, name):
    answer = diagnose.ncu(sample(name), kernels=["scale", "cupy_take"])
    assert answer.text.startswith("cupy_take is 5.99 times slower than scale")
    assert causes(answer) == ["uncoalesced loads"]
    assert [aside.split(":")[0] for aside in answer.data["not_causes"]] == [
        "Occupancy",
        "Instructions",
    ]
    factors = [answer.data["factors"][factor] for factor in FACTORS]
    assert factors == pytest.approx([2.044, 3.698, 0.803, 0.997, 0.990], abs=0.003)
    assert math.prod(factors) == pytest.approx(answer.data["factors"]["ratio"], rel=1e-12)
    dearest = answer.data["stalls"][0]
    assert dearest["reason"] == "long_scoreboard"
    assert dearest["seconds"] == pytest.approx([79.46e-6, 517.6e-6], rel=0.002)
    even = answer.data["break_even"]
    assert even["instructions"] == pytest.approx(48_234_496 / 5.9903, rel=1e-3)
    assert even["cycles_per_instruction"] == pytest.approx(164.86 / 5.9903, rel=1e-3)


def test_what_a_page_lacks_is_undetermined_and_comes_with_its_section(sample):
    raw, details = (diagnose.ncu(sample(name), kernels=["take"]) for name in GATHER[:2])
    assert raw.data["kernels"][0]["facts"]["load_sectors_per_request"] == pytest.approx(20, 1e-3)
    assert "undetermined" not in raw.text.lower()
    assert "sectors for each load request undetermined" in words(details)
    remedy = "`--section MemoryWorkloadAnalysis_Tables` and export with `--csv --page raw`"
    assert remedy in words(details)


def test_the_order_of_two_kernels_changes_the_words_and_not_the_cause(sample):
    answer = diagnose.ncu(sample(GATHER[0]), kernels=["cupy_take", "scale"])
    assert answer.text.startswith("scale is 5.99 times faster than cupy_take")
    assert answer.data["factors"]["ratio"] == pytest.approx(1 / 5.9903, rel=1e-4)
    assert causes(answer) == ["uncoalesced loads"]


def test_a_warp_for_each_point_loses_by_instructions_and_not_by_its_other_faults(sample):
    answer = diagnose.ncu(sample("points.csv"), kernels=["thread_per_point", "warp_per_point"])
    assert causes(answer) == ["more instructions with idle lanes"]
    assert "20.0 of 32 work" in words(answer)
    assert "Filling every lane would save 38 %, which is not enough" in words(answer)
    asides = [aside.split(":")[0] for aside in answer.data["not_causes"]]
    assert asides == ["Occupancy", "Uncoalesced loads and stores", "Bank conflicts"]
    for side, kernel in enumerate(answer.data["kernels"]):
        stalled = sum(stall["seconds"][side] for stall in answer.data["stalls"])
        assert stalled == pytest.approx(kernel["facts"]["seconds"], rel=0.01)


@pytest.mark.parametrize(
    ("files", "kernels", "expected"),
    [
        ("light_and_heavy", "light one_kernel", ["low occupancy, set by registers"]),
        (
            "light_and_heavy dynamic",
            "light parent",
            ["waiting for child kernels", "local-memory traffic"],
        ),
        ("much_heavy much_heavy-32", "", ["local-memory traffic"]),
        ("bottlenecks", "streaming@0 scattering", ["uncoalesced stores"]),
        ("bottlenecks", "streaming@0 indexing", ["local-memory traffic"]),
        ("bottlenecks", "streaming@0 arithmetic", ["more instructions"]),
        ("bottlenecks", "streaming@1 streaming@0", ["more memory traffic"]),
        ("bottlenecks", "columns<1> columns<0>", ["bank conflicts"]),
        (
            "bottlenecks waiting",
            "streaming@0 waiting",
            ["warps waiting for other warps at a barrier"],
        ),
        ("points points", "warp", []),
    ],
)
def test_pairs_get_their_true_causes(sample, files, kernels, expected):
    exports = [sample(f"{name}.csv") for name in files.split()]
    answer = diagnose.ncu(*exports, kernels=kernels.split())
    assert causes(answer) == expected
    ratio = answer.data["factors"]["ratio"]
    parts = [cause["factor"] for cause in answer.data["causes"]]
    assert math.prod(parts) == pytest.approx(max(ratio, 1 / ratio))


@pytest.mark.parametrize(
    ("file", "kernel", "bottleneck", "evidence"),
    [
        ("bottlenecks", "streaming@0", "memory bandwidth.", "DRAM runs at 83 %"),
        ("bottlenecks", "streaming@1", "launch size.", "8 blocks do not keep 132"),
        ("bottlenecks", "scattering", "memory bandwidth, with uncoalesced stores", "32.0 sectors"),
        ("bottlenecks", "arithmetic", "the FP64 pipeline.", "97 % of its peak"),
        ("bottlenecks", "columns<0>", "memory bandwidth, with bank conflicts", "130.0 M extra"),
        ("bottlenecks", "indexing", "memory bandwidth, with local-memory traffic", "not spills"),
        ("waiting", "waiting", "latency.", "waiting for other warps at a barrier"),
        ("light_and_heavy", "one_kernel", "latency.", "96 registers for each thread limit"),
        ("points", "warp", "instruction issue, with idle lanes", "20.0 of a warp's 32 lanes"),
    ],
)
def test_single_kernels_get_their_bottlenecks(sample, file, kernel, bottleneck, evidence):
    text = words(diagnose.ncu(sample(f"{file}.csv"), kernels=[kernel]))
    assert f"Bottleneck: {bottleneck}" in text
    assert evidence in text


def test_durations_alone_give_a_ratio_and_no_cause(changed):
    export = changed("points.csv", keep=lambda metric: metric.startswith("gpu__time"))
    answer = diagnose.ncu(export, kernels=["thread", "warp"])
    assert causes(answer) == ["undetermined"]
    assert [kernel["bottleneck"] for kernel in answer.data["kernels"]] == ["undetermined"] * 2
    assert answer.data["factors"]["instructions"] is None
    assert answer.data["factors"]["remainder"] == pytest.approx(2.083, abs=1e-3)
    for section in ("SpeedOfLight", "InstructionStats", "WarpStateStats", "SchedulerStats"):
        assert f"--section {section}" in answer.text


def test_a_small_launch_is_not_blamed_before_throughput_is_known(changed):
    def keep(metric):
        return metric.startswith(("gpu__time", "launch"))

    export = changed("points.csv", keep, launch__grid_size="264", launch__waves="0.5")
    assert "Bottleneck: undetermined" in diagnose.ncu(export, kernels=["warp"]).text


def test_without_durations_there_is_no_ratio(changed):
    export = changed("points.csv", keep=lambda metric: not metric.startswith("gpu__time"))
    answer = diagnose.ncu(export, kernels=["thread", "warp"])
    assert answer.data["factors"] is None
    assert "is undetermined, because a duration is missing" in answer.text


def test_a_lower_clock_is_named(sample, changed):
    half = {"gpc__cycles_elapsed.avg": "0.99", "gpu__time_duration.avg": "1080"}
    slowed = changed("much_heavy.csv", **half)
    assert causes(diagnose.ncu(sample("much_heavy.csv"), slowed)) == ["a lower clock"]


def test_two_profiles_of_one_program_are_paired_by_name(sample):
    answer = diagnose.ncu(sample("light_and_heavy.csv"), sample("much_heavy.csv"))
    [only] = answer.data["comparisons"]
    assert [kernel["name"].split("(")[0] for kernel in only["kernels"]] == ["one_kernel"] * 2
    assert "heavy@1 and light@2" in words(answer)


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        (["nothing"], "no launch fits 'nothing'; the kernels are streaming, scattering"),
        (["streaming", "indexing"], "2 kernels could be meant.* streaming@0 .* streaming@1"),
        (["a", "b", "c"], "not 3 times"),
    ],
)
def test_a_selection_that_is_not_one_kernel_names_the_choices(sample, kernels, message):
    with pytest.raises(bise.BiseError, match=message):
        diagnose.ncu(sample("bottlenecks.csv"), kernels=kernels)


def test_the_command_lists_kernels_by_time_and_prints_json(sample, command):
    listed = command("ncu", sample("bottlenecks.csv")).splitlines()
    assert [line.split()[0] for line in listed[2:4]] == ["indexing@6", "columns<0>@4"]
    pair = ["--kernel", "scale", "--kernel", "cupy_take"]
    data = json.loads(command("ncu", sample(GATHER[2]), *pair, "--json"))
    assert (data["version"], round(data["factors"]["ratio"], 2)) == (1, 5.99)
