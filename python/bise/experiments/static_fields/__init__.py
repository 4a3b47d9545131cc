"""Runs ICON4Py's factories, and keeps only what the granules ask for and the initial state."""

import types
from collections.abc import Callable
from typing import Any

import gt4py.next as gtx
import numpy as np

import bise
from bise.bench.imports import driver_utils, icon4py_extra
from bise.experiments import configs, store
from bise.experiments.options import Options
from bise.experiments.static_fields import initial_state, shortcuts
from bise.experiments.topography import Heights

with icon4py_extra():
    from icon4py.model.common import dimension, model_backends
    from icon4py.model.common.decomposition import definitions as decomposition
    from icon4py.model.common.grid import geometry_config
    from icon4py.model.common.grid import vertical as vertical_grid
    from icon4py.model.common.initial_condition.analytical import jablonowski_williamson as jw_state
    from icon4py.model.common.states import prognostic_state, tracer_states

_HOST = model_backends.get_allocator(None)


@shortcuts.taken()
def compute(
    manager: Any, vertical: Any, ground: Heights, options: Options, wire: Callable[[Any], Any]
) -> dict[str, store.Array]:
    """`wire` takes the factories, and gets from them what the granules need."""
    factories = driver_utils().create_static_field_factories(
        grid_manager=manager,
        decomposition_info=manager.decomposition_info,
        vertical_grid=driver_utils().create_vertical_grid(vertical, _HOST),
        cell_topography=gtx.as_field((dimension.CellDim,), ground),
        backend=bise.cpu,
        process_props=decomposition.SingleNodeProcessProperties(),
        exchange=decomposition.single_node_exchange,
        global_reductions=decomposition.single_node_reductions,
        geometry_config=geometry_config.GeometryConfig(),
        interpolation_config=configs.make("interpolation", options, vertical.num_levels),
        metrics_config=configs.make("metrics", options, vertical.num_levels),
    )
    arrays: dict[str, store.Array] = {}

    def keeping(source: str, method: str) -> Callable[..., Any]:
        def get(name: str, *how: Any) -> Any:
            value = getattr(getattr(factories, source), method)(name, *how)
            arrays[f"{source}/{name}"] = _array(value)
            return value

        return get

    wire(
        types.SimpleNamespace(
            **{
                source: types.SimpleNamespace(
                    get=keeping(source, "get"), get_int32=keeping(source, "get_int32")
                )
                for source in ("geometry", "interpolation", "metrics")
            }
        )
    )
    state = _initial_state(manager.grid, vertical, factories, options)
    return arrays | {f"state/{name}": _array(value) for name, value in vars(state).items()}


def _initial_state(grid: Any, vertical: Any, factories: Any, options: Options) -> Any:
    state = prognostic_state.initialize_prognostic_state(grid=grid, allocator=_HOST)
    wave = configs.make("initial_state", options, vertical.num_levels)
    if shortcuts.fingerprint(jw_state.jablonowski_williamson) == initial_state.KNOWN:
        _, vct_b = vertical_grid.get_vct_a_and_vct_b(vertical, _HOST)
        initial_state.fill(state, wave, grid, factories, vct_b)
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
        exchange=decomposition.single_node_exchange,
        global_reductions=decomposition.single_node_reductions,
    )
    return state


def _array(value: Any) -> store.Array:
    if not isinstance(value, gtx.Field):
        return store.Array(np.asarray(value))
    axes = tuple((dim.value, int(span.start)) for dim, span in value.domain)
    return store.compact(store.Array(value.asnumpy(), axes))
