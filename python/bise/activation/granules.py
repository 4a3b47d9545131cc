"""ICON4Py's two granules as whole steps, with their scratch fields declared."""

from typing import Any

from bise.patches.icon4py import DIFFUSION, DYCORE
from bise.patches.icon4py.scratch import diffusion_scratch, dycore_scratch
from bise.step import whole_step

__all__ = [
    "DIFFUSION",
    "DYCORE",
    "diffusion_scratch",
    "dycore_scratch",
    "wrap_diffusion",
    "wrap_dycore",
]


def wrap_dycore(solve_nonhydro: Any) -> Any:
    """`time_step` as a whole step with its scratch fields declared. The granule is not changed."""
    scratch = list(dycore_scratch(solve_nonhydro).values())
    return whole_step(solve_nonhydro.time_step, scratch=scratch)


def wrap_diffusion(diffusion: Any) -> Any:
    """`run` as a whole step with its scratch fields declared. The granule is not changed."""
    return whole_step(diffusion.run, scratch=list(diffusion_scratch(diffusion).values()))
