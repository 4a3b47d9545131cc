"""Which fields of ICON4Py's two granules are scratch.

A scratch field is private to its granule, and each call writes a point of it before it reads that
point, or else no call changes the point. That was checked for one source of each granule, in all
its configurations. Any other source, or a subclass, declares nothing.
"""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

from bise.patches import LeftOut, Patch, version
from bise.patches.icon4py import DIFFUSION, DYCORE

PATCH = Patch(
    "ICON4Py",
    "drop the stores to the granules' scratch fields",
    sources={DYCORE: "a85d39314fe29f51", DIFFUSION: "b9728d1cb55664d7"},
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


def dycore_scratch(solve_nonhydro: Any) -> dict[str, Any]:
    """The fields that are dead when `time_step` returns, by their dotted paths in the granule."""
    return _scratch(solve_nonhydro, DYCORE, _DYCORE_SCRATCH)


def diffusion_scratch(diffusion: Any) -> dict[str, Any]:
    """The fields that are dead when `run` returns, by their names in the granule."""
    return _scratch(diffusion, DIFFUSION, _DIFFUSION_SCRATCH)


def _scratch(granule: Any, module: str, paths: Sequence[str]) -> dict[str, Any]:
    kind = type(granule)
    if kind.__module__ != module:
        warnings.warn(
            f"{kind.__module__}.{kind.__qualname__} is not the granule of ICON4Py "
            f"{version('ICON4Py')}, so Bise declares none of its fields scratch and keeps all "
            "their stores",
            LeftOut,
            stacklevel=3,
        )
    elif PATCH.fits(module):
        return {path: operator.attrgetter(path)(granule) for path in paths}
    return {}
