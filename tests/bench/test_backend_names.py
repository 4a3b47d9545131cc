import sys

import gt4py.next as gtx
import pytest
from icon4py.model.common import model_backends

import bise
from bise.bench import backends, devices


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    devices.gpu.cache_clear()


def test_names_keep_their_order_and_count_once():
    chosen = backends.choose(["dace_cpu", "cpu", "gt4py.next:gtfn_cpu", "cpu"])
    assert [choice.backend for choice in chosen] == [
        model_backends.BACKENDS["dace_cpu"],
        bise.cpu,
        gtx.gtfn_cpu,
    ]
    assert {choice.device for choice in chosen} == {devices.host()}


def test_default_without_a_gpu_is_the_cpu(no_cupy):
    assert [choice.backend for choice in backends.choose([])] == [bise.cpu]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gpu", "CuPy does not import"),
        ("dace_gpu", "CuPy does not import"),
        ("embedded", "the choices are gpu, cpu, gtfn_cpu, gtfn_gpu, dace_cpu, dace_gpu"),
        ("", "the choices are"),
        ("no_such_module:cpu", "No module named 'no_such_module'"),
        ("math:pi", "it is not a GT4Py backend"),
    ],
)
def test_unusable_backend_is_named_with_its_cause(no_cupy, name, cause):
    with pytest.raises(bise.BiseError, match=f"cannot use the backend '{name}': {cause}"):
        backends.choose([name])
