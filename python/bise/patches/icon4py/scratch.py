"""Which fields of ICON4Py's granules are scratch.

A scratch field is private to its granule, and each call writes a point of it before it reads that
point, or else no call changes the point. That was checked for one source of each granule, in all
its configurations. Any other source, or a subclass, declares nothing.
"""

import contextlib
import operator
import warnings
from collections.abc import Sequence
from typing import Any

from bise.patches import LeftOut, Patch, version
from bise.patches.icon4py import DIFFUSION, DYCORE, MUPHYS, PHYSICS, TRACERS

PATCH = Patch(
    "ICON4Py",
    "drop the stores to the granules' scratch fields",
    sources={
        DYCORE: "a85d39314fe29f51",
        DIFFUSION: "b9728d1cb55664d7",
        TRACERS: "516812c3414218b1",
        PHYSICS: "33245a68b1714512",
        MUPHYS: "c496ed339be1e823",
    },
)

# Not `rayleigh_damping_factor`, which is written only when the substep's length changes.
_DYCORE_SCRATCH = (
    "temporal_extrapolation_of_perturbed_exner",
    "ddz_of_temporal_extrapolation_of_perturbed_exner_on_model_levels",
    "d2dz2_of_temporal_extrapolation_of_perturbed_exner_on_model_levels",
    "perturbed_rho_at_cells_on_model_levels",
    "perturbed_theta_v_at_cells_on_model_levels",
    "nonhydro_buoy_at_cells_on_half_levels",
    "z_vn_avg",
    "theta_v_flux_at_edges_on_model_levels",
    # Its flat levels are copied onto themselves, so they stay zero.
    "_contravariant_correction_at_edges_on_model_levels",
    # One memory under two names.
    "hydrostatic_correction_on_lowest_level",
    "hydrostatic_correction_on_lowest_level_1d_view",
    "intermediate_fields.horizontal_pressure_gradient",
    "intermediate_fields.rho_at_edges_on_model_levels",
    "intermediate_fields.theta_v_at_edges_on_model_levels",
    "intermediate_fields.horizontal_kinetic_energy_at_edges_on_model_levels",
    "intermediate_fields.horizontal_gradient_of_normal_wind_divergence",
    "intermediate_fields.dwdz_at_cells_on_model_levels",
    # After the initial time step, a first substep copies the next two onto themselves. It
    # overwrites the first before it uses it, and does not use the second.
    "intermediate_fields.tangential_wind_on_half_levels",
    "velocity_advection._horizontal_advection_of_w_at_edges_on_half_levels",
    "velocity_advection._contravariant_corrected_w_at_cells_on_model_levels",
    "velocity_advection._vertical_cfl",
)
_DIFFUSION_SCRATCH = (
    "diff_multfac_smag",
    "u_vert",
    "v_vert",
    "kh_smag_e",
    "kh_smag_ec",
    "z_nabla2_e",
    "w_tmp",
    "theta_v_tmp",
)
_HORIZONTAL = "_horizontal_advection._"
_FLUX = f"{_HORIZONTAL}tracer_flux._"
# Each scheme has some of these parts and fields.
_TRACER_PARTS = (
    "_horizontal_advection",
    f"{_HORIZONTAL}tracer_flux",
    f"{_FLUX}horizontal_limiter",
    "_vertical_advection",
    "_vertical_advection._vertical_limiter",
)
_TRACER_SCRATCH = (
    "_rhodz_ast2",
    *(f"{_HORIZONTAL}{name}" for name in ("z_real_vt", "p_distv_bary_1", "p_distv_bary_2")),
    *(f"{_FLUX}p_coeff_{number}" for number in (1, 2, 3)),
    f"{_FLUX}horizontal_limiter._r_m",
    *(
        f"_vertical_advection._z_{name}"
        for name in ("cfl", "slope", "face", "face_up", "face_low", "delta_q", "a1")
    ),
    "_vertical_advection._vertical_limiter._l_limit",
)
# Not the tendencies, which a step that skips the process applies again.
_MUPHYS_SCRATCH = (
    *(f"state.{name}" for name in ("te", "p", "tv", "pressure_on_cells_half_levels")),
    "state._new_te",
    "state._tv_tendency",
    "component._te_in",
    *(f"component._q_in.{species}" for species in "vcrsig"),
)


def dycore_scratch(solve_nonhydro: Any) -> dict[str, Any]:
    """The fields that are dead when `time_step` returns, by their dotted paths in the granule."""
    return _scratch(solve_nonhydro, DYCORE, _DYCORE_SCRATCH)


def diffusion_scratch(diffusion: Any) -> dict[str, Any]:
    """The fields that are dead when `run` returns, by their names in the granule."""
    return _scratch(diffusion, DIFFUSION, _DIFFUSION_SCRATCH)


def tracer_scratch(advection: Any) -> dict[str, Any]:
    """The fields that are dead when `run` returns, by their dotted paths in the granule."""
    # A scheme hands its fields to its parts, and one from elsewhere may use them as it likes.
    parts = _existing(advection, _TRACER_PARTS).values()
    is_checked = _is_checked(advection, TRACERS) and all(_is_beside(at, TRACERS) for at in parts)
    return _existing(advection, _TRACER_SCRATCH) if is_checked else {}


def physics_scratch(physics: Any) -> dict[str, Any]:
    """The fields of muphys that are dead when the physics' `run` returns."""
    found: dict[str, Any] = {}
    for process in physics._processes if _is_checked(physics, PHYSICS) else ():
        parts = process.state, process.component
        if all(_is_beside(part, MUPHYS) for part in parts) and PATCH.fits(MUPHYS):
            paths = _MUPHYS_SCRATCH
            found |= {f"{process.name}.{at}": operator.attrgetter(at)(process) for at in paths}
    return found


def _is_beside(part: Any, module: str) -> bool:
    """Whether its class is from the package of `module`, all of which a fingerprint covers."""
    return type(part).__module__.rpartition(".")[0] == module.rpartition(".")[0]


def _existing(owner: Any, paths: Sequence[str]) -> dict[str, Any]:
    found = {}
    for path in paths:
        with contextlib.suppress(AttributeError):
            found[path] = operator.attrgetter(path)(owner)
    return found


def _scratch(granule: Any, module: str, paths: Sequence[str]) -> dict[str, Any]:
    paths = paths if _is_checked(granule, module) else ()
    return {path: operator.attrgetter(path)(granule) for path in paths}


def _is_checked(granule: Any, module: str) -> bool:
    """Whether it is of the source that was checked. If not, it warns."""
    kind = type(granule)
    if kind.__module__ == module:
        return PATCH.fits(module)
    warnings.warn(
        f"{kind.__module__}.{kind.__qualname__} is not the granule of ICON4Py "
        f"{version('ICON4Py')}, so Bise declares none of its fields scratch and keeps all "
        "their stores",
        LeftOut,
        stacklevel=4,
    )
    return False
