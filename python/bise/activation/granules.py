"""ICON4Py's two granules as whole steps, with their scratch fields declared.

A `sitecustomize` may import this module, so it imports no GT4Py: that starts `clang-format`, which
is itself a Python script, and would do the same without end.
"""

from typing import Any

from bise.patches.icon4py import DIFFUSION, DYCORE
from bise.patches.icon4py.scratch import diffusion_scratch, dycore_scratch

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
    return _whole_step(solve_nonhydro.time_step, scratch=scratch)


def wrap_diffusion(diffusion: Any) -> Any:
    """`run` as a whole step with its scratch fields declared. The granule is not changed."""
    return _whole_step(diffusion.run, scratch=list(diffusion_scratch(diffusion).values()))


def _whole_step(method: Any, scratch: list[Any]) -> Any:
    from bise.step import whole_step

    return whole_step(method, scratch)
