"""What ICON4Py's time loop waits for on a GPU, with stand-ins for CuPy and for the step's work."""

import contextlib
import types
from unittest import mock

import numpy as np
import pytest

from bise import toolchain
from bise.patches.icon4py import run_ahead
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.driver import driver as module


class Stream(contextlib.AbstractContextManager):
    def __init__(self, log, name):
        self.log, self.name = log, name

    def record(self):
        self.log.append(f"{self.name} records")
        return "the event"

    def wait_event(self, event):
        self.log.append(f"{self.name} waits for {event}")

    def __enter__(self):
        self.log.append(f"on {self.name}")

    def __exit__(self, *_):
        self.log.append(f"off {self.name}")

    def synchronize(self):
        self.log.append(f"host waits for {self.name}")


@pytest.fixture
def loop(monkeypatch):
    """Runs two time steps, and gives what happened."""
    log = []
    cuda = types.SimpleNamespace(
        Stream=lambda non_blocking: Stream(log, "side" if non_blocking else "blocking"),
        get_current_stream=lambda: Stream(log, "main"),
        runtime=types.SimpleNamespace(deviceSynchronize=lambda: log.append("host waits for all")),
    )
    monkeypatch.setattr(toolchain, "cupy", lambda: types.SimpleNamespace(cuda=cuda))
    waits = types.SimpleNamespace(sync=lambda _: cuda.runtime.deviceSynchronize())
    monkeypatch.setattr(module, "device_utils", waits)
    run_ahead._spare_the_wait.cache_clear()

    def run(library="cupy", then=lambda diagnostics: None, has_physics=False):
        driver = object.__new__(module.Icon4pyDriver)
        for name in ("config", "backend", "granules", "timer_collection", "model_time_variables"):
            setattr(driver, name, mock.MagicMock())
        driver.io_monitor = driver.tendencies = driver.config.driver.profiling_options = None
        driver.model_time_variables.n_time_steps = 2
        state = types.SimpleNamespace(gather_from_prognostic=lambda: log.append("physics"))
        physics = types.SimpleNamespace(_processes=[types.SimpleNamespace(state=state)])
        driver.granules.physics = physics if has_physics else None
        driver._xp = types.ModuleType(library)
        driver.global_reductions = module.decomposition_defs.SingleNodeReductions()
        driver._diffuse_before_time_loop = driver._compute_mean_at_final_time_step = mock.Mock()
        driver._do_dyn_substepping = lambda *_: log.append("dycore")
        driver._adjust_ndyn_substeps_var = lambda _: log.append("adjust")

        def step(solve_nonhydro_diagnostic_state, **_):
            driver._do_dyn_substepping(solve_nonhydro_diagnostic_state, None, None)
            then(solve_nonhydro_diagnostic_state)
            state.gather_from_prognostic()

        driver._integrate_one_time_step = step
        run_ahead.install(driver)
        driver.time_integration(mock.MagicMock())
        return log

    yield run
    run_ahead._spare_the_wait.cache_clear()


def test_the_loop_waits_for_the_dycore_alone_and_for_all_at_its_end(loop):
    step = ["dycore", "main records", "physics", "side waits for the event"]
    step += ["on side", "adjust", "off side", "host waits for side"]
    assert loop() == [*step, *step, "host waits for all"]


def test_with_physics_the_number_is_read_once_that_has_its_input(loop):
    assert loop(has_physics=True)[:4] == [
        "dycore",
        "physics",
        "main records",
        "side waits for the event",
    ]


def test_a_number_that_was_replaced_later_is_read_after_the_whole_step(loop):
    def replace(diagnostics):
        diagnostics.max_vertical_cfl = np.zeros(())

    assert loop(then=replace)[:4] == ["dycore", "main records", "physics", "adjust"]


def test_a_driver_on_the_cpu_is_left_alone(loop):
    assert loop("numpy") == 2 * ["dycore", "physics", "host waits for all", "adjust"]
