"""Runs ICON4Py's factories, and keeps only what the granules ask for and the initial state."""

import types
from collections.abc import Callable
from typing import Any

import gt4py.next as gtx
import numpy as np

import bise
from bise.bench.imports import driver_utils, icon4py_extra
from bise.experiments import store
from bise.experiments.options import Options
from bise.experiments.topography import Heights

with icon4py_extra():
    from icon4py.model.common import dimension, initial_condition, model_backends
    from icon4py.model.common.decomposition import definitions as decomposition
    from icon4py.model.common.grid import geometry_config
    from icon4py.model.common.initial_condition.analytical import jablonowski_williamson as jw_state
    from icon4py.model.common.interpolation import interpolation_factory
    from icon4py.model.common.metrics import metrics_factory
    from icon4py.model.common.states import prognostic_state, tracer_states

_HOST = model_backends.get_allocator(None)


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
        interpolation_config=interpolation_factory.InterpolationConfig(**options.interpolation),
        metrics_config=metrics_factory.MetricsConfig(**options.metrics),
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
    on_host = {"grid": manager.grid, "allocator": _HOST}
    state = prognostic_state.initialize_prognostic_state(**on_host)
    initial_condition.create(
        config=initial_condition.InitialConditionConfig(
            config=jw_state.JablonowskiWilliamsonConfig(**options.initial_state)
        ),
        vertical_config=vertical,
        grid=manager.grid,
        static_fields=factories,
        prognostic_state_now=state,
        tracer_state_now=tracer_states.initialize_tracer_state(**on_host, tracer_config=None),
        solve_nonhydro_diagnostic_state=None,
        backend=bise.cpu,
        exchange=decomposition.single_node_exchange,
        global_reductions=decomposition.single_node_reductions,
    )
    return arrays | {f"state/{name}": _array(value) for name, value in vars(state).items()}


def _array(value: Any) -> store.Array:
    if not isinstance(value, gtx.Field):
        return store.Array(np.asarray(value))
    axes = tuple((dim.value, int(span.start)) for dim, span in value.domain)
    return store.compact(store.Array(value.asnumpy(), axes))
