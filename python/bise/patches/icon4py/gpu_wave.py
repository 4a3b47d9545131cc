"""Stands in for ICON4Py's baroclinic wave on a GPU, where it launches half a million kernels.

The arrays are computed on the host and copied. Only the pressure's programs and the halo exchanges
see the backend's own fields.
"""

import types
from typing import Any

import gt4py.next as gtx
import numpy as np

from bise.caches import calls
from bise.patches.icon4py import blocks, fast_wave, on_host
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common import model_backends
    from icon4py.model.common.diagnostic_calculations import pressure
    from icon4py.model.common.grid import geometry_attributes, vertical
    from icon4py.model.common.initial_condition.analytical import utils
    from icon4py.model.common.metrics import metrics_attributes
    from icon4py.model.common.utils import data_allocation

_DRY = ("rho", "exner", "theta_v", "vn", "w")
_SOURCES = ("geometry", "interpolation", "metrics")


def fill(theirs: Any, /, **given: Any) -> None:
    """`given` is for `theirs`, ICON4Py's function, which runs if this cannot."""
    tracers = given["tracer_state_now"]
    is_moist = any(True for _ in tracers.active_fields())
    if not fast_wave.fits() or (is_moist and tracers.qv is None):
        theirs(**given)
        return
    state, static = given["prognostic_state_now"], given["static_fields"]
    fields = {name: getattr(state, name) for name in _DRY}
    copies = {
        name: types.SimpleNamespace(ndarray=np.zeros(field.shape), original=field)
        for name, field in fields.items()
    }

    def exchange(dim: Any, copy: Any) -> None:
        calls.overwrite(copy.original.ndarray, copy.ndarray)
        given["exchange"].exchange(dim, copy.original)
        copy.ndarray[...] = copy.original.asnumpy()

    sources = {name: _source_on_host(getattr(static, name)) for name in _SOURCES}
    _, vct_b = vertical.get_vct_a_and_vct_b(given["vertical_config"], None)
    dry = types.SimpleNamespace(**copies)
    fast_wave.fill(
        dry,
        given["config"],
        on_host.Grid(given["grid"]),
        types.SimpleNamespace(**sources),
        vct_b,
        types.SimpleNamespace(exchange=exchange),
    )
    for name, field in fields.items():
        calls.overwrite(field.ndarray, copies[name].ndarray)
    if is_moist:
        calls.overwrite(tracers.qv.ndarray, _vapour(dry, **given))


def _source_on_host(source: Any) -> Any:
    return types.SimpleNamespace(get=lambda name: on_host.field(source.get(name)))


def _vapour(dry: Any, *, config: Any, static_fields: Any, backend: Any, **given: Any) -> Any:
    allocator, exner = model_backends.get_allocator(backend), dry.exner.original
    thickness = static_fields.metrics.get(metrics_attributes.DDQZ_Z_FULL)
    temperature = dry.theta_v.ndarray * dry.exner.ndarray
    pressures = pressure.diagnose_pressure_surface_to_top_ndarray(
        grid=given["grid"],
        backend=backend,
        allocator=allocator,
        exner=exner,
        virtual_temperature=gtx.as_field(exner.domain, temperature, allocator=allocator),
        ddqz_z_full=thickness,
    )
    arrays = {
        "rho": dry.rho.ndarray,
        "virtual_temperature": temperature,
        "pressure": calls.on_host(pressures),
        "cell_area": static_fields.geometry.get(geometry_attributes.CELL_AREA).asnumpy(),
        "ddqz_z_full": thickness.asnumpy(),
        "qv": np.empty_like(temperature),
    }
    options = ("rh_at_1000hpa", "qv_max", "global_moisture_content", "normalize_global_moisture")

    def total(values: Any) -> Any:
        library = data_allocation.import_array_ns(allocator)  # That of the ranks' masks.
        return given["global_reductions"].sum(library.asarray(values))

    def moisten(rows: slice) -> None:
        utils.init_inwp_tracers(
            **{name: values[rows] for name, values in arrays.items()},
            **{name: getattr(config, name) for name in options},
            n_iter=config.moisture_init_iterations,
            global_reductions=types.SimpleNamespace(sum=total),
        )

    # Only the scaling to a global mean makes one column depend on another.
    is_global = config.normalize_global_moisture
    blocks.each(moisten, [slice(None)] if is_global else blocks.split(0, *temperature.shape))
    return arrays["qv"]
