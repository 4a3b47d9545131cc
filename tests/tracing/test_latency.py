import json

import pytest

import bise


@pytest.fixture(autouse=True)
def _fake_driver(fakes, monkeypatch, tmp_path):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(fakes))
    monkeypatch.setenv("BISE_HISTORY", str(tmp_path))


def test_device_times_are_told_apart_cold_and_warm_and_each_process_is_kept(invoke, tmp_path):
    found = json.loads(invoke("latency", "--processes=2", "--label=before", "--json").stdout)
    assert (found["gpu"], found["driver"], found["processes"]) == ("Fake GPU", "12.4", 2)
    device = {(row["name"], row["variant"]): 1e6 * row["device"]["value"] for row in found["rows"]}
    warm = {"empty launch": 2, "graph of 1 launch": 2, "graph of 20 launches": 40}
    warm |= {f"8 bytes {way}": 3 for way in ("to the device", "to the host", "on the device")}
    expected = {(name, "warm"): time for name, time in warm.items()}
    expected |= {(name, "cold"): time + 10 for name, time in warm.items()}
    expected |= {("the timers alone", "warm"): 0, ("the timers alone", "cold"): 0}
    assert device == pytest.approx(expected, abs=1e-4)
    for row in found["rows"]:
        assert row["host"]["low"] <= row["host"]["value"] <= row["host"]["high"]
        assert row["host"]["value"] <= row["wall"]["value"]

    records = [json.loads(file.read_text()) for file in tmp_path.rglob("*.json")]
    assert [record["label"] for record in records] == ["before", "before"]
    assert len(records[0]["cases"][0]["results"][0]["host"]) == 400


def test_a_device_time_that_would_be_the_hosts_is_left_out(invoke, monkeypatch, tmp_path):
    monkeypatch.setenv("FAKE_BLOCKING", "1")
    lines = invoke("latency", "--processes=1").stdout.splitlines()
    assert lines[4].startswith("empty launch")
    assert [line.split()[-4] for line in lines[4:18]] == ["-"] * 14
    assert "one process" in lines[-1]
    assert not list(tmp_path.iterdir())


def test_a_missing_gpu_is_named(invoke):
    with pytest.raises(bise.BiseError, match="no such GPU is visible"):
        invoke("latency", "--device=3")
