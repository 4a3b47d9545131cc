"""The initial water of a moist experiment: the wave's vapour, and clouds in some columns."""

from typing import Any

import gt4py.next as gtx
import numpy as np
import numpy.typing as npt

import bise
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common import model_backends
    from icon4py.model.common.diagnostic_calculations import pressure
    from icon4py.model.common.grid import geometry_attributes as geometry
    from icon4py.model.common.initial_condition.analytical import utils
    from icon4py.model.common.interpolation import interpolation_attributes as interpolation
    from icon4py.model.common.metrics import metrics_attributes as metrics

type Values = npt.NDArray[np.float64]

# Each species' largest mass fraction, and the heights in km between which it is found.
CLOUDS = {
    "qc": (4e-4, 1, 5),
    "qr": (3e-4, 0, 3.5),
    "qs": (2e-4, 3, 9),
    "qi": (5e-5, 6, 11),
    "qg": (2e-4, 2.5, 6),
}


def clouds(cover: Values, heights: Values) -> dict[str, Values]:
    km = heights / 1e3
    return {
        name: most * cover * np.maximum(4 * (km - low) * (high - km) / (high - low) ** 2, 0)
        for name, (most, low, high) in CLOUDS.items()
    }


def patchy_clouds(factories: Any) -> dict[str, Values]:
    """In a third of the columns. With vapour alone, most of the microphysics would idle."""
    longitude = factories.geometry.get(geometry.CELL_LON).asnumpy()
    latitude = factories.geometry.get(geometry.CELL_LAT).asnumpy()
    cover = np.maximum(np.sin(23 * longitude) * np.cos(31 * latitude) - 0.17, 0)[:, None]
    return clouds(cover, factories.metrics.get(metrics.Z_MC).asnumpy())


def tracers(state: Any, wave: Any, grid: Any, factories: Any, reductions: Any) -> dict[str, Any]:
    """For ICON4Py's prognostic `state` on the host, and its `JablonowskiWilliamsonConfig`."""
    thickness = factories.metrics.get(metrics.DDQZ_Z_FULL)
    temperature = state.theta_v * state.exner
    vapour = np.empty_like(temperature.ndarray)
    utils.init_inwp_tracers(
        rho=state.rho.ndarray,
        virtual_temperature=temperature.ndarray,
        pressure=pressure.diagnose_pressure_surface_to_top_ndarray(
            grid=grid,
            backend=bise.cpu,
            allocator=model_backends.get_allocator(None),
            exner=state.exner,
            virtual_temperature=temperature,
            ddqz_z_full=thickness,
        ),
        cell_area=factories.geometry.get(geometry.CELL_AREA).ndarray,
        ddqz_z_full=thickness.ndarray,
        qv=vapour,
        global_reductions=reductions,
        n_iter=wave.moisture_init_iterations,
        rh_at_1000hpa=wave.rh_at_1000hpa,
        qv_max=wave.qv_max,
        global_moisture_content=wave.global_moisture_content,
        normalize_global_moisture=wave.normalize_global_moisture,
    )
    found = {"qv": vapour} | patchy_clouds(factories)
    return {name: gtx.as_field(state.rho.domain, values) for name, values in found.items()}


def further_fields(keep: Any) -> None:
    """Asks for what the moist granules need beyond the others."""
    keep("interpolation", "get", interpolation.LSQ_PSEUDOINV)
    keep("metrics", "get", metrics.DDQZ_Z_FULL)
