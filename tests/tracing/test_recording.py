"""Recording, on the CPU and on a GPU that `fake_cupti.c` plays."""

import ctypes
import json
from types import SimpleNamespace

import gt4py.next as gtx
import pytest
from gt4py.next.instrumentation import hooks

import bise
import toy_model
from bise import toolchain, tracing
from bise.bench import devices, measure, relaunch, setup, stencils
from bise.experiments import case
from bise.tracing import benchmark, clocks

Cell = gtx.Dimension("Cell")
POINTS = 1000


@gtx.field_operator(backend=bise.cpu)
def double(a: gtx.Field[[Cell], float]) -> gtx.Field[[Cell], float]:
    return 2.0 * a


@gtx.program(backend=bise.cpu)
def double_some(a: gtx.Field[[Cell], float], b: gtx.Field[[Cell], float], end: gtx.int32):
    double(a, out=b, domain={Cell: (0, end)})


A, B = (gtx.ones({Cell: POINTS}, allocator=bise.cpu) for _ in range(2))


def step():
    double_some(A, B, end=gtx.int32(100))
    double(A, out=B)
    double_some(A, B, end=gtx.int32(300))


@pytest.fixture(autouse=True)
def _known_bandwidth(monkeypatch):
    monkeypatch.setattr(devices.host(), "copy_bandwidth", lambda: 1e9)


def events(path, category):
    return [
        each for each in json.loads(path.read_text())["traceEvents"] if each.get("cat") == category
    ]


def microseconds(trace):
    data = trace.data
    parts = {each["name"]: each["kernel_seconds"] for each in data["programs"]}
    parts |= {each["name"]: each["seconds"] for each in data["copies"]}
    parts |= {each["cause"]: each["seconds"] for each in data["idle"]}
    return {name: round(1e6 * seconds, 3) for name, seconds in parts.items()}


def test_programs_and_field_operators_on_the_cpu_get_their_calls_and_floors(tmp_path):
    order = []
    path = tmp_path / "new" / "step.json"
    trace = tracing.record(
        lambda: (order.append("step"), step()), path, steps=2, before=lambda: order.append("before")
    )
    assert order == ["before", "step"] * 6
    found = {
        p["name"]: (p["calls"], round(p["floor_seconds"] * 1e9)) for p in trace.data["programs"]
    }
    assert found == {"double_some": (2, 16 * 400), "double": (1, 16 * POINTS)}
    calls, kernels = events(path, "program"), events(path, "kernel")
    assert [call["args"]["bytes"] for call in calls] == [1600, 16000, 4800] * 2
    for call, kernel in zip(calls, kernels, strict=True):
        assert call["name"] == kernel["name"]
        assert call["ts"] < kernel["ts"] < kernel["ts"] + kernel["dur"] < call["ts"] + call["dur"]
    assert tracing.read(path).data == trace.data


def test_without_a_rehearsal_the_function_runs_only_when_traced():
    calls = []
    trace = tracing.record(lambda: calls.append(step()), steps=3, rehearse=False, device="cpu")
    assert len(calls) == trace.data["steps"] == 3
    assert trace.data["untraced_seconds"] is None
    assert [program["floor_seconds"] for program in trace.data["programs"]] == [None, None]


def test_bad_arguments_are_refused_before_anything_runs(tmp_path):
    (tmp_path / "file").touch()
    for arguments, cause in [
        ({"steps": 0}, "at least one step"),
        ({"method": "nvprof"}, "'auto', 'cupti' or 'events'"),
        ({"output": tmp_path}, "not a plain file"),
        ({"output": tmp_path / "file" / "a.json"}, "not a folder"),
        ({"device": "cpu", "method": "cupti", "rehearse": False}, "is for GPUs"),
    ]:
        with pytest.raises(bise.BiseError, match=cause):
            tracing.record(pytest.fail, **arguments)


def test_each_backend_gets_a_timeline_of_its_step_or_of_its_programs(tmp_path, monkeypatch):
    names = ["cpu", "my.module:backend"]
    site = SimpleNamespace(
        choices=[SimpleNamespace(name=name, device=devices.host()) for name in names],
        facts={"experiment": "line", "cells": POINTS, "levels": 1, "stand_in": True},
        case=lambda choice, on_demand: SimpleNamespace(step=step, moisture=None),
    )
    found = list(benchmark.traces(site, [], "static-domain", tmp_path / "t.json", steps=1))
    assert [trace.data["label"] for trace in found] == names
    assert {path.name for path in tmp_path.iterdir()} == {"t-cpu.json", "t-my.module_backend.json"}

    order = []
    alone = SimpleNamespace(
        call=SimpleNamespace(label="double"),
        bounds="run-time",
        run=lambda: order.append(double(A, out=B) or "run"),
        restore=lambda: order.append("restore"),
    )
    monkeypatch.setattr(stencils, "alone", lambda *_: [alone])
    monkeypatch.setattr(devices.host(), "flush_caches", lambda: order.append("flush"))
    site.choices.pop()
    (trace,) = benchmark.traces(site, ["double"], "run-time", tmp_path / "alone.json", steps=1)
    assert order == ["restore", "flush", "run"] * 4
    assert (
        trace.data["case"] == "double (run-time) on line (a stand-in grid), 1,000 cells, 1 levels"
    )
    assert tracing.read(tmp_path / "alone.json").data == trace.data


def test_whole_steps_are_traced_beside_plain_execution(tmp_path, monkeypatch, invoke):
    monkeypatch.setattr(case, "Case", toy_model.Model)
    monkeypatch.setattr(setup, "locate", lambda *_: toy_model.prepared())
    monkeypatch.setattr(relaunch, "enter_production", lambda: 0)
    backends = ("--backend", "toy_model:noting,cpu")
    done = invoke(
        "trace", *backends, "--whole-step", "--steps", 2, "--json", "-o", tmp_path / "t.json"
    )
    found = json.loads(done.stdout)
    assert [(each["a"]["label"], each["b"]["label"]) for each in found["comparisons"]] == [
        ("toy_model:noting", "cpu"),
        ("toy_model:noting", "cpu+whole-step"),
        ("cpu", "cpu+whole-step"),
    ]
    assert not found["comparisons"][-1]["warnings"]
    plain, whole = (
        {p["name"]: (p["calls"], p["launches"]) for p in each["programs"]}
        for each in found["traces"][1:]
    )
    assert plain == {"relax": (3, 3), "smooth": (2, 2)}
    assert whole == {"relax": (3, 3), "smooth": (2, 1)}
    assert [program["floor_seconds"] for program in found["traces"][2]["programs"]] == [None, None]
    path = tmp_path / "t-cpu+whole-step.json"
    assert tracing.read(path).data == found["traces"][2]
    last_call, last_kernel = events(path, "program")[-1], events(path, "kernel")[-1]
    assert last_kernel["ts"] > last_call["ts"] + last_call["dur"]


def test_a_whole_steps_work_is_its_own_programs_even_if_a_later_call_launches_it():
    escaped, out = (gtx.ones({Cell: POINTS}, allocator=bise.cpu) for _ in range(2))

    @bise.whole_step
    def whole():
        escaped.asnumpy()
        double(A, out=out)
        double_some(out, escaped, end=gtx.int32(100))

    programs = tracing.record(whole, steps=2).data["programs"]
    assert {each["name"]: each["calls"] for each in programs} == {"double": 1, "double_some": 1}
    assert sum(each["launches"] for each in programs) == measure.kernels_launched(whole)
    assert [each["launches"] for each in programs if each["name"] == "double"] == [1]


def test_an_exception_while_a_launch_is_watched_is_raised_afterwards():
    def around(name):
        raise KeyboardInterrupt(name)

    with pytest.raises(KeyboardInterrupt, match="double_some"), measure.launches(around):
        step()
    step()


class FakeGpu:
    """The device, and as much of CuPy as recording uses. Each compiled program is two kernels."""

    name, kind = "Fake GPU", "gpu"

    def __init__(self, library):
        self.library, self.ranges = library, []
        library.fake_mark.restype = ctypes.c_uint64
        self.synchronize, self.mark = library.fake_synchronize, library.fake_mark
        nvtx = SimpleNamespace(RangePush=self.ranges.append, RangePop=lambda: self.ranges.append(0))
        self.cuda = SimpleNamespace(nvtx=nvtx, get_current_stream=lambda: SimpleNamespace(ptr=0))

    def flag(self, name):
        return ctypes.c_int.in_dll(self.library, name)

    def now(self):
        self.library.cuptiGetTimestamp(ctypes.byref(time := ctypes.c_uint64()))
        return time.value

    def zeros(self, count):
        self.library.fake_copy(8, 1000)

    def seconds_between(self, begin, end):
        return (end - begin) / 1e9

    def copy_bandwidth(self):
        return 1e9

    def run(self, *_):
        self.library.fake_pass(6000)
        self.library.fake_kernel(b"_ZN5scope5firstEv", 30_000)
        self.library.fake_kernel(b"second", 20_000)

    def step(self):
        double(A, out=B)
        self.library.fake_copy(4096, 5000)
        self.synchronize()
        self.library.fake_allocation(2**20, 100_000)

    def record(self, output=None, **keywords):
        return tracing.record(self.step, output, device="gpu", **keywords)


@pytest.fixture
def gpu(fakes, monkeypatch):
    fake = FakeGpu(ctypes.CDLL(fakes / "libcupti.so"))
    for name in ("refusal", "silent", "dropped"):
        fake.flag(name).value = 0
    monkeypatch.setenv("BISE_CUPTI", str(fakes / "libcupti.so"))
    monkeypatch.setattr(toolchain, "cupy", lambda: fake)
    monkeypatch.setattr(devices, "gpu", lambda: fake)
    monkeypatch.setattr(clocks, "time", SimpleNamespace(perf_counter_ns=fake.now))
    monkeypatch.setattr("bise.backend.Program.run", fake.run)
    return fake


def test_cupti_gives_kernels_copies_and_allocations(gpu, tmp_path):
    trace = gpu.record(path := tmp_path / "t.json")
    assert (trace.data["method"], trace.data["notes"]) == ("cupti", [])
    waits = {"in_programs": 6, "launches": 4, "allocations": 100}
    assert microseconds(trace) == {"double": 50, "device to host": 5} | waits
    first = trace.data["programs"][0]["kernels"][0]
    shape = {"blocks": 30, "threads": 128, "registers": 40, "shared_bytes": 1024}
    assert (first["name"], first["shape"]) == ("first", shape)
    assert trace.data["copies"][0]["bytes"] == 4096
    assert [each["args"]["bytes"] for each in events(path, "memory")] == [2**20] * 5
    assert gpu.flag("enabled").value == 0


def test_lost_records_are_noted(gpu):
    def lossy():
        gpu.step()
        gpu.flag("dropped").value = 3

    notes = tracing.record(lossy, steps=1, rehearse=False).data["notes"]
    assert notes == ["CUPTI lost 3 records, so some work counts as idle time."]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("refusal", "INSUFFICIENT_PRIVILEGES"),
        ("silent", "records nothing"),
        ("BISE_CUPTI", "does not load"),
        ("CUDA_INJECTION64_PATH", "another profiler"),
    ],
)
def test_events_stand_in_for_cupti_with_the_reason(gpu, monkeypatch, tmp_path, fault, cause):
    if fault.isupper():
        monkeypatch.setenv(fault, str(tmp_path / "absent.so"))
    else:
        gpu.flag(fault).value = 1
    trace = gpu.record(steps=2)
    assert trace.data["method"] == "events"
    assert cause in trace.data["notes"][0]
    assert microseconds(trace) == {"double": 60, "between_programs": 105}
    assert gpu.ranges == ["bise step", "double", 0, 0] * 3
    with pytest.raises(bise.BiseError, match=cause):
        gpu.record(method="cupti")


def test_a_failing_function_leaves_no_file_no_hook_and_no_tracer(gpu, tmp_path):
    callbacks = hooks.program_call_context.callbacks
    with pytest.raises(ZeroDivisionError):
        tracing.record(lambda: 1 / 0, tmp_path / "t.json", rehearse=False)
    assert not list(tmp_path.iterdir())
    assert hooks.program_call_context.callbacks == callbacks
    assert gpu.record(steps=1).data["method"] == "cupti"
