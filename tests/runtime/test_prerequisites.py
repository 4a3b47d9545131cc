"""What a machine lacks is a plain exception that says what to do."""

import importlib.metadata
import sys
import tomllib
import types
from pathlib import Path

import gt4py.next as gtx
import numpy as np
import pytest

import bise
from bise import _core, releases, toolchain
from toy import E2C, Cell, CellColumns, Edge, EdgeColumns, K


def test_no_c_compiler(compile_and_run, monkeypatch):
    monkeypatch.setenv("BISE_CC", "no-such-cc")
    with pytest.raises(bise.BiseError, match=r"C compiler 'no-such-cc' .* install GCC or Clang"):
        compile_and_run()


def test_c_compiler_that_fails(cache, compile_and_run, c_compiler):
    c_compiler("echo 'no licence' >&2; exit 1")
    with pytest.raises(bise.BiseError, match=r"my cc' failed on .*: no licence"):
        compile_and_run()


def test_no_folder_for_temporary_files(cache, compile_and_run, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/no/such/folder")
    with pytest.raises(bise.BiseError, match=r"cannot write to /no/such/folder .* set TMPDIR"):
        compile_and_run()


def test_no_nvrtc(monkeypatch):
    monkeypatch.setenv("BISE_NVRTC", "/no/libnvrtc.so")
    with pytest.raises(bise.BiseError, match=r"NVRTC from /no/libnvrtc\.so .* 'cuda13' extra"):
        _core.describe_toolchain((toolchain.nvrtc_path(), 90))


def fake_cupy(is_hip=False):
    def count():
        raise RuntimeError("cudaErrorInsufficientDriver")

    runtime = types.SimpleNamespace(is_hip=is_hip, getDeviceCount=count)
    return types.SimpleNamespace(cuda=types.SimpleNamespace(runtime=runtime))


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        (None, r"bise\.gpu needs CuPy .* 'cuda12' or 'cuda13' extra"),
        (
            fake_cupy(),
            r"no GPU can be used \(cudaErrorInsufficientDriver\); check the NVIDIA driver",
        ),
        (fake_cupy(is_hip=True), r"AMD GPUs \(ROCm\) are not supported"),
    ],
)
def test_no_gpu(monkeypatch, cupy, message):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    toolchain.cupy.cache_clear()
    with pytest.raises(bise.BiseError, match=message):
        gtx.zeros({K: 1}, allocator=bise.gpu)


def test_scratch_larger_than_any_memory(on_device):
    @gtx.scan_operator(axis=K, forward=True, init=0.0)
    def total(before: float, a: float) -> float:
        return before + a

    @gtx.field_operator
    def gathered(a: CellColumns) -> EdgeColumns:
        return total(a)(E2C[0])

    on, shape = on_device, (2**29, 2**17)
    a = on.view([Cell, K], on.library.broadcast_to(on.library.ones(1, np.float64), shape))
    with pytest.raises(bise.BiseError, match=r"gathered: .*out of memory"):
        on.result(gathered, a, over={Edge: 1, K: shape[1]}, mesh=on.mesh())


@pytest.mark.parametrize("version", ["1.2.0", "1.2.7", "1.10.1", "2.0.0rc1", "nightly"])
def test_unknown_gt4py_is_refused_by_name(monkeypatch, version):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: version)
    releases.gt4py_version.cache_clear()
    with pytest.raises(bise.BiseError, match=f"GT4Py {version} is not supported; Bise works with"):
        _ = bise.cpu


def test_packaging_asks_for_the_known_releases():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    oldest, newest = releases.OLDEST, releases.NEWEST
    assert f"gt4py>={oldest},<={newest}" in project["dependencies"]
