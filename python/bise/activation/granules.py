"""ICON4Py's two granules as whole steps, and which of their fields are scratch.

A scratch field is private to its granule, and each call writes a point of it before it reads that
point, or else no call changes the point. That was checked for one source of each granule, in all
its configurations. Any other source, or a subclass, declares nothing.
"""

import functools
import hashlib
import operator
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bise

DYCORE = "icon4py.model.atmosphere.dycore.solve_nonhydro"
DIFFUSION = "icon4py.model.atmosphere.diffusion.diffusion"

# Of ICON4Py 0.4.1: the whole package around each module, which also holds its version number.
_CHECKED = {DYCORE: "a85d39314fe29f51", DIFFUSION: "b9728d1cb55664d7"}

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


def wrap_dycore(solve_nonhydro: Any) -> Any:
    """`time_step` as a whole step with its scratch fields declared. The granule is not changed."""
    scratch = list(dycore_scratch(solve_nonhydro).values())
    return bise.whole_step(solve_nonhydro.time_step, scratch=scratch)


def wrap_diffusion(diffusion: Any) -> Any:
    """`run` as a whole step with its scratch fields declared. The granule is not changed."""
    return bise.whole_step(diffusion.run, scratch=list(diffusion_scratch(diffusion).values()))


def _scratch(granule: Any, module: str, paths: Sequence[str]) -> dict[str, Any]:
    kind = type(granule)
    if kind.__module__ != module or _source_of(module) != _CHECKED[module]:
        warnings.warn(
            f"{kind.__module__}.{kind.__qualname__} is not the granule of ICON4Py 0.4.1, so Bise "
            "declares none of its fields scratch and keeps all their stores",
            stacklevel=3,
        )
        return {}
    return {path: operator.attrgetter(path)(granule) for path in paths}


@functools.cache
def _source_of(module: str) -> str:
    """By the text, since a checkout changes under one version number."""
    package = Path(sys.modules[module].__file__ or "").parent
    texts = sorted(path.read_bytes() for path in package.rglob("*.py") if path.is_file())
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]
