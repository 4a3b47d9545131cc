"""Times ICON4Py's own driver on a moist baroclinic wave, and then its tracers and physics alone.

    python -OO benchmarks/moist_model.py regional.nc [--whole-step] [--backend dace_gpu]

A time step is the dycore, diffusion, the advection of six tracers and the muphys microphysics.
The state must stay finite; it is not compared with another backend's.
"""

import argparse
import datetime
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import bise
from bise.bench import backends, devices
from bise.experiments import grids
from bise.experiments.static_fields import water
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.atmosphere.tracer_advection import tracer_advection as advection
    from icon4py.model.common import model_backends, model_options
    from icon4py.model.common.decomposition import definitions as decomposition
    from icon4py.model.common.initial_condition.analytical import jablonowski_williamson as wave
    from icon4py.model.common.topography.analytical import jablonowski_williamson as ground
    from icon4py.model.driver import config, driver, driver_utils

WARM_STEPS = 6


def experiment(levels: int, steps: int, output: Path) -> Any:
    return config.ExperimentConfig(
        geometry=config.GeometryConfig(),
        metrics=config.metrics_factory.MetricsConfig(),
        interpolation=config.interpolation_factory.InterpolationConfig(),
        vertical_grid=config.v_grid.VerticalGridConfig(
            levels, model_top_height=23500.0, rayleigh_damping_height=12500.0
        ),
        topography=config.topography.TopographyConfig(config=ground.JablonowskiWilliamsonConfig()),
        initial_condition=config.initial_condition.InitialConditionConfig(
            config=wave.JablonowskiWilliamsonConfig()
        ),
        prescribed_tendencies=config.prescribed_tendencies.PrescribedTendenciesConfig(),
        driver=config.DriverConfig.make_initial(
            experiment_name="moist",
            profiling_options=None,
            output_path=output,
            do_prep_adv=True,
            dtime=datetime.timedelta(seconds=60),
            start_of_simulation=datetime.datetime(2000, 1, 1),
            end_of_simulation=steps,
        ),
        nonhydrostatic=config.solve_nh.NonHydrostaticConfig(),
        diffusion=config.diffusion.DiffusionConfig(),
        tracer_config=config.tracer_states.TracerConfig.all(),
        tracer_advection=advection.AdvectionConfig(
            advection.HorizontalAdvectionType.LINEAR_2ND_ORDER,
            advection.HorizontalAdvectionLimiter.POSITIVE_DEFINITE,
            advection.VerticalAdvectionType.PPM_3RD_ORDER,
            advection.VerticalAdvectionLimiter.SEMI_MONOTONIC,
        ),
        muphys=config.muphys_config.MuphysConfig(),
    )


def add_clouds(model: Any, states: Any) -> None:
    for name, values in water.patchy_clouds(model.static_field_factories).items():
        for tracers in (states.tracers.current, states.tracers.next):
            field = getattr(tracers, name)
            field.ndarray[...] = field.array_ns.asarray(values)


def set_up(grid: Path, backend: Any, options: Any, process: Any) -> tuple[Any, Any]:
    """The driver and its states before the first time step."""
    backend = model_options.customize_backend(None, backend)
    allocator = model_backends.get_allocator(backend)
    manager = driver_utils.create_grid_manager(grid, options.vertical_grid, allocator, process)
    with mock.patch.object(driver.Icon4pyDriver, "time_integration"):
        states, model = driver.run_driver(
            config=options, grid_manager=manager, process_props=process, backend=backend
        )
    add_clouds(model, states)
    return model, states


def simulate(grid: Path, choice: Any, levels: int, steps: int) -> tuple[Any, Any, float]:
    """The driver and its states after the run, and the median seconds of a warm time step."""
    with tempfile.TemporaryDirectory() as folder:
        options = experiment(levels, WARM_STEPS + steps + 1, Path(folder) / "unused")
        process = decomposition.SingleNodeProcessProperties()
        model, states = set_up(grid, choice.backend, options, process)
    starts = []
    advance = model.model_time_variables.advance_simulation_datetime

    def begin_step() -> None:
        starts.append(time.perf_counter())
        advance()

    model.model_time_variables.advance_simulation_datetime = begin_step
    model.time_integration(states)
    fields = [getattr(states.tracers.current, name) for name in ("qv", *water.CLOUDS)]
    fields += [states.prognostics.current.w, states.prognostics.current.theta_v]
    if not all(np.isfinite(field.asnumpy()).all() for field in fields):
        raise bise.BiseError("the state is not finite")
    return model, states, statistics.median(np.diff(starts[WARM_STEPS:]))


def moist_parts(model: Any, states: Any) -> dict[str, Callable[[], None]]:
    """As the driver calls them."""

    def tracers() -> None:
        for now in states.tracers.current.active_fields():
            model.granules.tracer_advection.run(
                diagnostic_state=states.tracer_advection_diagnostic,
                prep_adv=states.prep_tracer_advection_prognostic,
                p_tracer_now=now.field,
                p_tracer_new=getattr(states.tracers.next, now.name),
                dtime=model.model_time_variables.dtime_in_seconds,
            )

    def physics() -> None:
        model.granules.physics.run(
            prognostic=states.prognostics.next,
            tracers=states.tracers.next,
            dtime=model.config.driver.dtime,
            simulation_current_datetime=model.model_time_variables.simulation_current_datetime,
        )

    return {"six tracers": tracers, "microphysics": physics}


def main() -> None:
    parser = argparse.ArgumentParser(description="Times ICON4Py's driver on a moist wave.")
    parser.add_argument("grid", help="as for bise bench --grid")
    parser.add_argument("--backend", default=devices.default_kind(), help="as for bise bench")
    parser.add_argument("--levels", type=int, default=80)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--whole-step", action="store_true", help="each of the three as one")
    options = parser.parse_args()
    if __debug__:
        parser.error("run it with python -OO, or GT4Py's checks of each call are timed too")
    if min(options.levels, options.steps) < 1:
        parser.error("--levels and --steps must be positive")

    if options.whole_step:
        bise.activate(whole_step=True)
    grid = grids.locate(options.grid, options.levels)
    (choice,) = backends.choose([options.backend])
    model, states, step = simulate(grid, choice, options.levels, options.steps)
    parts = moist_parts(model, states)
    if options.whole_step:
        parts = {name: bise.whole_step(part) for name, part in parts.items()}
    samples = {"time step": [step]} | {name: [] for name in parts}
    for _ in range(options.steps):
        for name, part in parts.items():
            choice.device.synchronize()
            began = time.perf_counter()
            part()
            choice.device.synchronize()
            samples[name].append(time.perf_counter() - began)
    for name, seconds in samples.items():
        print(f"{name:13} {1e3 * statistics.median(seconds):9.3f} ms")


if __name__ == "__main__":
    try:
        main()
    except bise.BiseError as error:
        sys.exit(f"error: {error}")
