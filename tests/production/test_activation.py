"""`bise.activate()`, in forked processes since it changes ICON4Py for good."""

import functools
import importlib
import os
import sys
import types
import warnings

import gt4py.next as gtx
import pytest
from icon4py.model.common import model_backends, model_options

import bise
import children
from bise import activation
from bise.activation import granules
from bise.patches.icon4py import hooks
from toy import Row, X

BACKENDS = model_backends.BACKENDS


def forked(test):
    @functools.wraps(test)
    def run(*args, **keywords):
        assert children.run(functools.partial(test, *args, **keywords)) == 0

    return run


def chosen(backend):
    return model_options.customize_backend(None, backend)


@forked
def test_the_default_becomes_bise():
    assert chosen(BACKENDS["cpu"]).name.startswith("run_dace_cpu")
    bise.activate()
    # The last two are how the Fortran bindings and scripts ask for the default.
    for default in (
        BACKENDS["bise_cpu"],
        BACKENDS["cpu"],
        {"device": model_backends.CPU},
        model_backends.CPU,
    ):
        assert chosen(default) is bise.cpu
        assert model_backends.get_allocator(default) is bise.cpu.allocator
        assert model_backends.is_cpu_backend(default)
    assert chosen({}) is bise.cpu


@forked
def test_explicit_choices_are_left_alone():
    def choices():
        explicit = [BACKENDS["dace_cpu"], BACKENDS["gtfn_cpu"]]
        return (
            [chosen(backend).name for backend in explicit],
            [model_backends.get_allocator(backend) for backend in [*explicit, None]],
            model_options.get_options("compute_rho_theta_pgrad_and_update_vn", **explicit[0]),
            chosen(BACKENDS["embedded"]),
        )

    before = choices()
    bise.activate()
    assert choices() == before
    assert before[2]["use_zero_origin"]


@forked
def test_a_second_call_changes_nothing():
    bise.activate()
    once = model_options.get_options, model_backends.get_allocator, dict(BACKENDS)
    bise.activate()
    assert (model_options.get_options, model_backends.get_allocator, BACKENDS) == once


@pytest.mark.parametrize("name", ["gpu", "bise_gpu"])
@forked
def test_gpu_is_bise_or_says_what_is_missing(name):
    bise.activate()
    bise.toolchain.cupy.cache_clear()
    sys.modules["cupy"] = None
    for route in (chosen, model_backends.get_allocator):
        with pytest.raises(bise.BiseError, match="needs CuPy"):
            route(BACKENDS[name])
    bise.toolchain.cupy = lambda: None
    assert chosen(BACKENDS[name]) is bise.gpu
    assert model_backends.get_allocator(BACKENDS[name]) is bise.gpu.allocator


@forked
def test_missing_icon4py_is_named():
    sys.modules["icon4py.model.common.model_options"] = None
    with pytest.raises(bise.BiseError, match="'icon4py' extra"):
        bise.activate()


@forked
def test_an_icon4py_without_the_route_is_refused():
    del model_options.get_options
    with pytest.raises(bise.BiseError, match=r"ICON4Py 0\.4\.1: .* has no get_options"):
        bise.activate()


@pytest.mark.parametrize("activate", [bise.activate, activation.activate_on_import])
@forked
def test_another_release_of_icon4py_is_refused_by_name(activate):
    sys.modules["icon4py.model.common"].__version__ = "0.4.10"
    with pytest.raises(bise.BiseError, match=r"ICON4Py 0\.4\.10 is not supported"):
        activate()
    assert "bise_cpu" not in BACKENDS
    sys.modules["icon4py.model.common"].__version__ = "0.4.1.post3+abcdef"
    activate()
    assert "bise_cpu" in BACKENDS


@forked
def test_changes_wait_for_the_import_and_outlast_a_search(tmp_path):
    (tmp_path / "later.py").write_text("changes = []\n")
    sys.path.insert(0, str(tmp_path))
    hooks.after_import("later", lambda module: module.changes.append("first"))
    hooks.after_import("later", lambda module: module.changes.append("second"))
    assert importlib.util.find_spec("later") is not None
    assert "later" not in sys.modules
    assert importlib.import_module("later").changes == ["first", "second"]


def stand_in_granules():
    """They take no set-up. Returns how often each one's method is wrapped, for a backend."""

    def granule(module, name, method):
        members = {"__init__": lambda self, *, backend: None, method: lambda self: None}
        sys.modules[module] = types.ModuleType(module)
        setattr(sys.modules[module], name, kind := type(name, (), members))
        return lambda backend: getattr(kind(backend=backend), method)

    def depth(method):
        return 1 + depth(method.__wrapped__) if hasattr(method, "__wrapped__") else 0

    warnings.filterwarnings("ignore", message=".* is not the granule of ICON4Py")
    dycore = granule(granules.DYCORE, "SolveNonhydro", "time_step")
    diffusion = granule(granules.DIFFUSION, "Diffusion", "run")
    return lambda backend=bise.cpu: (depth(dycore(backend)), depth(diffusion(backend)))


@forked
def test_whole_steps_are_for_granules_on_bise_alone():
    wrapped = stand_in_granules()
    for _ in range(2):
        bise.activate(whole_step=True)
    for ours in (bise.cpu, BACKENDS["cpu"], BACKENDS["bise_cpu"], model_backends.CPU):
        assert wrapped(ours) == (1, 1)
    for other in (BACKENDS["dace_cpu"], BACKENDS["gtfn_cpu"], gtx.gtfn_cpu, None):
        assert wrapped(other) == (0, 0)


@forked
def test_a_driver_on_bise_runs_its_time_step_and_moist_granules_as_whole_steps():
    class Icon4pyDriver:
        def __init__(self, *, backend, granules):
            self.granules = granules
            self.timer_collection = types.SimpleNamespace(show_timer_report=print)

        def _integrate_one_time_step(self):
            pass

    def wrapped(backend):
        advection = types.SimpleNamespace(run=print)
        own = types.SimpleNamespace(tracer_advection=advection, physics=None)
        step = Icon4pyDriver(backend=backend, granules=own)._integrate_one_time_step
        return hasattr(step, "steps"), hasattr(advection.run, "steps")

    warnings.filterwarnings("ignore", message=".* is not the granule of ICON4Py")
    sys.modules[granules.DRIVER] = types.ModuleType(granules.DRIVER)
    sys.modules[granules.DRIVER].Icon4pyDriver = Icon4pyDriver
    bise.activate(whole_step=True)
    assert (wrapped(bise.cpu), wrapped(gtx.gtfn_cpu)) == ((True, True), (False, False))


@forked
def test_the_argument_stands_and_overrules_the_variable():
    wrapped = stand_in_granules()
    bise.activate()
    assert wrapped() == (0, 0)
    os.environ["BISE_WHOLE_STEP"] = "1"
    bise.activate()
    assert wrapped() == (1, 1)
    for choice, variable in ((False, "1"), (True, "0")):
        os.environ["BISE_WHOLE_STEP"] = variable
        bise.activate(whole_step=choice)
        bise.activate()
        assert wrapped() == (choice, choice)


@forked
def test_an_unclear_choice_is_refused():
    with pytest.raises(bise.BiseError, match="True or False, not 'no'"):
        bise.activate(whole_step="no")
    os.environ["BISE_WHOLE_STEP"] = "off"
    with pytest.raises(bise.BiseError, match="BISE_WHOLE_STEP must be 0 or 1"):
        bise.activate()


@gtx.field_operator
def tripled(a: Row) -> Row:
    return 3.0 * a


@gtx.program
def triple_two(a: Row, out: Row):
    tripled(a, out=out, domain={X: (0, 2)})


@forked
def test_a_login_node_compiles_cuda_and_runs_on_the_cpu(on_cpu, tmp_path):
    bise.activate()
    os.environ.update(BISE_CACHE_DIR=str(tmp_path), BISE_COMPILE_FOR="9.0")
    on_cpu.backend = chosen(BACKENDS["cpu"])
    assert on_cpu.result(triple_two, on_cpu.field([X], [1, 2]), over={X: 2}) == [3, 6]
    entries = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert any(b"sm_90" in entry for entry in entries)

    os.environ["BISE_COMPILE_FOR"] = "H100"
    with pytest.raises(bise.BiseError, match="not a compute capability"):
        chosen(BACKENDS["cpu"])
