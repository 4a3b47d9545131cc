"""Runs ICON4Py's factories, and keeps only what the granules ask for and the initial state."""

import contextlib
from collections.abc import Callable
from typing import Any

import gt4py.next as gtx
import numpy as np

import bise
from bise.caches import store
from bise.experiments import configs
from bise.experiments.options import Options
from bise.experiments.partition import Partition
from bise.experiments.topography import Heights
from bise.patches.icon4py import fast_fields, fast_wave
from bise.patches.icon4py.imports import driver_utils, icon4py_extra

with icon4py_extra():
    from icon4py.model.common import dimension, model_backends
    from icon4py.model.common.grid import geometry_config
    from icon4py.model.common.grid import vertical as vertical_grid
    from icon4py.model.common.initial_condition.analytical import jablonowski_williamson as jw_state
    from icon4py.model.common.states import prognostic_state, tracer_states

_HOST = model_backends.get_allocator(None)


def compute(
    manager: Any,
    partition: Partition,
    vertical: Any,
    ground: Heights,
    options: Options,
    wire: Callable[[Any], Any],
) -> dict[str, store.Array]:
    """`wire` asks the function that it is given for each field that the granules need."""
    exchange, reductions = partition.exchange(), partition.reductions()
    with fast_fields.taken() if partition.ranks.size == 1 else contextlib.nullcontext():
        factories = driver_utils().create_static_field_factories(
            grid_manager=manager,
            decomposition_info=manager.decomposition_info,
            vertical_grid=driver_utils().create_vertical_grid(vertical, _HOST),
            cell_topography=gtx.as_field((dimension.CellDim,), ground),
            backend=bise.cpu,
            process_props=partition.properties,
            exchange=exchange,
            global_reductions=reductions,
            geometry_config=geometry_config.GeometryConfig(),
            interpolation_config=configs.make("interpolation", options, vertical.num_levels),
            metrics_config=configs.make("metrics", options, vertical.num_levels),
        )
        arrays = {}

        def keep(source: str, method: str, name: str, *how: Any) -> Any:
            value = getattr(getattr(factories, source), method)(name, *how)
            arrays[f"{source}/{name}"] = _array(value)
            return value

        wire(keep)
        state = _initial_state(manager.grid, vertical, factories, options, exchange, reductions)
        if options.moist:
            from bise.experiments.static_fields import water

            water.further_fields(keep)
            wave = configs.make("initial_state", options, vertical.num_levels)
            tracers = water.tracers(state, wave, manager.grid, factories, reductions)
            arrays |= {f"tracers/{name}": _array(field) for name, field in tracers.items()}
    return arrays | {f"state/{name}": _array(value) for name, value in vars(state).items()}


def _initial_state(
    grid: Any, vertical: Any, factories: Any, options: Options, exchange: Any, reductions: Any
) -> Any:
    state = prognostic_state.initialize_prognostic_state(grid=grid, allocator=_HOST)
    wave = configs.make("initial_state", options, vertical.num_levels)
    if fast_wave.fits():
        _, vct_b = vertical_grid.get_vct_a_and_vct_b(vertical, _HOST)
        fast_wave.fill(state, wave, grid, factories, vct_b, exchange)
        return state
    jw_state.jablonowski_williamson(
        config=wave,
        vertical_config=vertical,
        grid=grid,
        static_fields=factories,
        prognostic_state_now=state,
        tracer_state_now=tracer_states.initialize_tracer_state(
            grid=grid, allocator=_HOST, tracer_config=None
        ),
        backend=bise.cpu,
        exchange=exchange,
        global_reductions=reductions,
    )
    return state


def _array(value: Any) -> store.Array:
    if not isinstance(value, gtx.Field):
        return store.Array(np.asarray(value))
    axes = tuple((dim.value, int(span.start)) for dim, span in value.domain)
    return store.compact(store.Array(value.asnumpy(), axes))
