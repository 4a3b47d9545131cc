"""The dry state of Jablonowski and Williamson (2006), as ICON4Py sets it up, to rounding.

ICON4Py takes 100 Newton steps for each point's pressure, which is most of an hour on a million
cells. In the logarithm of the pressure a handful do. The rest is ICON4Py's own code, in blocks.
"""

import math
import types
from typing import Any

import numpy as np

from bise._core import BiseError
from bise.patches import Patch
from bise.patches.icon4py import blocks
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common import constants, dimension
    from icon4py.model.common.grid import geometry_attributes, horizontal
    from icon4py.model.common.initial_condition.analytical import jablonowski_williamson, utils
    from icon4py.model.common.interpolation import interpolation_attributes
    from icon4py.model.common.math import distance_array_ns
    from icon4py.model.common.metrics import metrics_attributes

PATCH = Patch(
    "ICON4Py",
    "compute the initial state in its faster way",
    sources={
        f"{jablonowski_williamson.__name__}:jablonowski_williamson": "b6c9fe5ed7b86442",
        f"{utils.__name__}:zonalwind_2_normalwind_ndarray": "d6d520136968ee94",
        f"{utils.__name__}:apply_hydrostatic_adjustment_ndarray": "ca955db5701084a3",
        f"{utils.__name__}:init_w": "fc5b0254857e78df",
        f"{utils.__name__}:init_inwp_tracers": "9b93064e3be465fe",
    },
)

_SCALE_HEIGHT = 7500.0
_MOST_STEPS = 50
_REFERENCE = {
    "exner_ref_mc": metrics_attributes.EXNER_REF_MC,
    "d_exner_dz_ref_ic": metrics_attributes.D_EXNER_DZ_REF_IC,
    "theta_ref_mc": metrics_attributes.THETA_REF_MC,
    "theta_ref_ic": metrics_attributes.THETA_REF_IC,
    "wgtfac_c": metrics_attributes.WGTFAC_C,
    "ddqz_z_half": metrics_attributes.DDQZ_Z_HALF,
}


def fits() -> bool:
    return all(PATCH.fits(module.__name__) for module in (jablonowski_williamson, utils))


def fill(state: Any, wave: Any, grid: Any, factories: Any, vct_b: Any, exchange: Any) -> None:
    """Write ICON4Py's prognostic `state`, for its `JablonowskiWilliamsonConfig` `wave`."""

    def geometry(name: str) -> Any:
        return factories.geometry.get(name).ndarray

    eta_v = _thermodynamics(state, wave, geometry(geometry_attributes.CELL_LAT), factories.metrics)
    edges = types.SimpleNamespace(
        longitude=geometry(geometry_attributes.EDGE_LON),
        latitude=geometry(geometry_attributes.EDGE_LAT),
        eastward=geometry(geometry_attributes.EDGE_NORMAL_U),
        weights=factories.interpolation.get(interpolation_attributes.C_LIN_E).ndarray,
    )
    _normal_wind(state.vn.ndarray, wave, grid, edges, eta_v)
    exchange.exchange(dimension.EdgeDim, state.vn)
    state.w.ndarray[...] = utils.init_w(
        grid=grid,
        z_ifc=factories.metrics.get(metrics_attributes.CELL_HEIGHT_ON_HALF_LEVEL).ndarray,
        inv_dual_edge_length=geometry(f"inverse_of_{geometry_attributes.DUAL_EDGE_LENGTH}"),
        edge_cell_distance=geometry(geometry_attributes.EDGE_CELL_DISTANCE),
        primal_edge_length=geometry(geometry_attributes.EDGE_LENGTH),
        cell_area=geometry(geometry_attributes.CELL_AREA),
        vn=state.vn.ndarray,
        vct_b=vct_b.ndarray,
        nlev=grid.num_levels,
    )
    exchange.exchange(dimension.CellDim, state.w)


def _thermodynamics(state: Any, wave: Any, latitude: Any, metrics: Any) -> Any:
    """Write `rho`, `exner` and `theta_v`. Return the paper's auxiliary coordinate."""
    heights = metrics.get(metrics_attributes.Z_MC).ndarray
    reference = {name: metrics.get(field).ndarray for name, field in _REFERENCE.items()}
    cells, levels = heights.shape
    eta_v = np.empty_like(heights)
    written = {name: getattr(state, name).ndarray for name in ("rho", "exner", "theta_v")}

    def solve(rows: slice) -> None:
        eta, temperature = _eta_and_temperature(wave, latitude[rows, None], heights[rows])
        eta_v[rows] = (eta - wave.eta_0) * math.pi / 2
        exner = written["exner"][rows] = (eta * wave.p_sfc / constants.P0REF) ** constants.RD_O_CPD
        written["theta_v"][rows] = temperature / exner
        written["rho"][rows] = eta * wave.p_sfc / (constants.RD * temperature)

    def balance(rows: slice) -> None:
        # It goes level by level, so it wants a level contiguous.
        fields = {name: np.asfortranarray(all[rows]) for name, all in (reference | written).items()}
        utils.apply_hydrostatic_adjustment_ndarray(**fields, num_levels=levels)
        for name, values in written.items():
            values[rows] = fields[name]

    blocks.each(solve, blocks.split(0, cells, 4 * levels))
    blocks.each(balance, blocks.split(0, cells, 8))
    return eta_v


def _eta_and_temperature(wave: Any, latitude: Any, heights: Any) -> tuple[Any, Any]:
    """Invert the paper's geopotential, whose derivative by log(eta) is -R times the temperature."""
    sin, cos = np.sin(latitude), np.cos(latitude)
    centrifugal = 10 / 63 - 2 * sin**6 * (cos**2 + 1 / 3)
    coriolis = (1.6 * cos**3 * (sin**2 + 2 / 3) - math.pi / 4) * (
        constants.EARTH_RADIUS * constants.EARTH_ANGULAR_VELOCITY
    )
    gas, gravity, top = constants.RD, constants.GRAV, wave.eta_t
    log_eta, settled = -heights / _SCALE_HEIGHT, False
    for _ in range(_MOST_STEPS):
        eta = np.exp(log_eta)
        mean = wave.temp0 * np.exp(log_eta * (gas * wave.gamma / gravity))
        # Zero up to the tropopause.
        above = np.maximum(1 - eta / top, 0)
        warming = wave.dtemp * top**5
        angle = (eta - wave.eta_0) * (math.pi / 2)
        cosine = np.cos(angle)
        root = np.sqrt(cosine)
        jet = wave.u0 * cosine * root
        shear = (0.75 * math.pi * wave.u0 / gas) * eta * np.sin(angle) * root
        temperature = mean + warming * above * np.square(np.square(above))
        temperature += shear * (2 * centrifugal * jet + coriolis)
        if settled:
            return eta, temperature
        # The integral of (1 - x)**5 / x, from 1 to x = eta / top.
        series = above * (1 + above * (1 / 2 + above * (1 / 3 + above * (1 / 4 + above / 5))))
        integral = np.minimum(log_eta - math.log(top), 0) + series
        geopotential = (wave.temp0 - mean) * (gravity / wave.gamma) - gas * warming * integral
        geopotential += jet * (centrifugal * jet + coriolis)
        step = (geopotential - gravity * heights) / (gas * temperature)
        log_eta = log_eta + step
        # The error after a step is about the step's square.
        settled = np.abs(step).max() < 1e-8
    raise BiseError(
        "the initial state has no pressure at some height; check [initial_state] and the topography"
    )


def _normal_wind(vn: Any, wave: Any, grid: Any, edges: Any, eta_v: Any) -> None:
    cells = grid.get_connectivity(dimension.E2C).ndarray
    angle = distance_array_ns.central_angle(
        lon_center=wave.lon_perturbation_center,
        lat_center=wave.lat_perturbation_center,
        lon=edges.longitude,
        lat=edges.latitude,
    )
    bump = max(wave.baroclinic_amplitude, 0.0) * np.exp(-((10 * angle) ** 2))
    profile = np.sin(2 * edges.latitude) ** 2

    def project(rows: slice) -> None:
        cosine = np.cos(np.sum(eta_v[cells[rows]] * edges.weights[rows, :, None], axis=1))
        wind = wave.u0 * cosine * np.sqrt(cosine) * profile[rows, None] + bump[rows, None]
        vn[rows] = wind * edges.eastward[rows, None]

    rim = horizontal.domain(dimension.EdgeDim)(horizontal.Zone.LATERAL_BOUNDARY_LEVEL_2)
    blocks.each(project, blocks.split(int(grid.end_index(rim)), len(vn), vn.shape[1]))
