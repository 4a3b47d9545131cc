import json
import shlex
import sys
from pathlib import Path

import pytest
from made_up import case, record, result, run, samples

from bise import results

COMMIT = "12" * 20
SECRET = "made-up-credential"

# Notes its arguments, and is as careless with credentials as a client could be.
CLIENT = """
import json, os, sys
print(json.dumps([os.environ.get("BENCHER_API_KEY"), sys.argv[1:]]), file=open("calls", "a"))
if sys.argv[1] == "testbed":
    first = [{"name": f"ci:node:gpu{n}:mch_icon-ch2"} for n in range(255)]
    print(json.dumps(first if sys.argv[-1] == "1" else [{"name": "ci:node:gpu:retired"}]))
    sys.exit()
print("with", os.environ.get("BENCHER_API_KEY"))
print("at", os.environ.get("BENCHER_HOST"), file=sys.stderr)
sys.exit(any(":cpu:" in word for word in sys.argv))
"""


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Puts a fake client on PATH, and nothing else."""
    client = tmp_path / "bencher"
    client.write_text(f"#!{sys.executable} -S\n{CLIENT}")
    client.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("BENCHER_PROJECT", "icon4py")
    monkeypatch.setenv("BENCHER_API_KEY", f"{SECRET}\n")
    monkeypatch.setenv("BENCHER_HOST", "https://user:pa55word@bencher.invalid")
    Path("calls").touch()
    return lambda: [json.loads(line) for line in Path("calls").read_text().splitlines()]


def metrics(command, *arguments):
    command("publish", *arguments, "--dry-run", "-o", "metrics.json")
    return json.loads(Path("metrics.json").read_text())


def value_of(call, option):
    return call[call.index(option) + 1]


def test_latencies_are_nanoseconds_with_bounds(command):
    wrong = result(1.0, "broken", check={"status": "wrong"})
    results.save(record(case(result(0.01, device=samples(0.008)), wrong)))
    found = metrics(command)
    assert set(found) == {"dycore[step]"}
    latency = {"value": 1e7, "lower_value": 0.997e7, "upper_value": 1.003e7}
    assert found["dycore[step]"]["latency"] == pytest.approx(latency, 2e-3)
    assert found["dycore[step]"]["latency"]["lower_value"] < 1e7
    assert found["dycore[step]"]["device-latency"]["value"] == 8e6


def test_published_metrics_read_back_as_the_same_results(command):
    stencil = result(0.002, "copy", variant="a=1,b=2", bounds="run-time", device=samples(0.001))
    results.save(record(case(stencil, grid={"levels": 40, "stand_in": True}, ranks=4)))
    assert list(metrics(command)) == ["copy[a=1,b=2][run-time] (stand-in grid, 40 levels, 4 ranks)"]
    (row,) = results.compare("latest", "metrics.json")["rows"]
    assert (row["measure"], row["ratio"]) == ("device", pytest.approx(1))


def test_an_icon_log_goes_straight_to_bencher(command, samples):
    found = metrics(command, samples / "icon.log", "--experiment", "ape", "--only", "nh_solve")
    latency = {"value": 2e8, "lower_value": 1.9e8, "upper_value": 2.3e8}
    assert found == {"nh_solve (4 ranks)": {"latency": latency}}


def test_upload_and_dry_run_make_the_same_call(command, calls, monkeypatch):
    monkeypatch.setenv("RUNNER", "ci")
    results.save(run(1.0, commit=COMMIT))
    dry = command("publish", "--system", "it's a:node", "--dry-run")
    assert calls() == []
    real = command("publish", "--system", "it's a:node")
    ((key, call),) = calls()
    assert shlex.split(dry.out) == ["bencher", *call]
    assert key == SECRET
    expected = {
        "--project": "icon4py",
        "--branch": "main",
        "--hash": COMMIT,
        "--testbed": "ci:it's-a.node:gpu:mch_icon-ch2",
        "--adapter": "json",
        "--threshold-upper-boundary": "0.1",
    }
    assert {option: value_of(call, option) for option in expected} == expected
    assert "dycore[step]" in json.loads(Path(value_of(call, "--file")).read_text())
    assert "with ***" in real.out
    for secret in (SECRET, "pa55word"):
        assert secret not in "".join([dry.out, dry.err, real.out, real.err, *call])


def test_each_testbed_is_tried_and_the_branch_is_reset_once(command, calls):
    results.save(record(case(result(1.0), backend="cpu"), case(result(1.0), mode="whole-step")))
    failed = command("publish", "--branch", "topic", "--start-point", "main", status=1)
    assert failed.err.endswith("failed for local:Some-GPU:cpu:mch_icon-ch2")
    first, second = (call for _, call in calls())
    assert value_of(second, "--testbed") == "local:Some-GPU:gpu+whole-step:mch_icon-ch2"
    assert value_of(second, "--start-point") == "main"
    assert ["--start-point-reset" in call for call in (first, second)] == [True, False]
    assert "--threshold-test" not in first


@pytest.mark.parametrize("option", ["--key=other", f"--ci-id={SECRET}", "--host=https://u:p@h"])
def test_credentials_are_refused_as_arguments(command, calls, option):
    results.save(run(1.0))
    refused = command("publish", f"--client-option={option}", status=1)
    assert "must not be on a command line" in refused.err
    assert option not in refused.out + refused.err
    assert calls() == []


def test_what_an_upload_lacks_is_named(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    results.save(run(1.0, commit="aaaa"))
    assert "needs --project" in command("publish", status=1).err
    assert "not on PATH" in command("publish", "--project", "p", status=1).err
    results.save(run(1.0, commit="bbbb"))
    assert "one commit at a time" in command("publish", "history", status=1).err


def test_long_testbeds_fit_stay_apart_and_count_as_used(command):
    experiments = [f"{'größe' * 9}{number}" for number in (1, 2)]
    cases = (case(result(1.0), experiment=name, backend="module:symbol") for name in experiments)
    results.save(record(*cases, machine={"runner": "r" * 70, "system": "s" * 70}))
    printed = command("publish", "--dry-run").out.splitlines()
    names = [value_of(shlex.split(line), "--testbed") for line in printed]
    assert len(set(names)) == 2
    assert all(len(name.encode()) <= 64 and name.count(":") == 3 for name in names)
    unused = command("testbeds", "--unused", "--keep", experiments[0]).out
    assert shlex.split(unused) == ["bencher", "archive", "--testbed", names[1]]


def test_unused_testbeds_of_a_project(command, calls):
    expected = "bencher archive --project icon4py --testbed ci:node:gpu:retired\n"
    assert command("testbeds", "--unused").out == expected
    assert [call[:3] for _, call in calls()] == [["testbed", "list", "icon4py"]] * 2
    Path("names").write_text("localhost\r\nci:node:gpu:retired\r\n", encoding="utf-16")
    assert command("testbeds", "--unused", "--from", "names").out == expected
