"""ICON4Py's granules and its driver's time step as whole steps.

A `sitecustomize` may import this module, so it imports no GT4Py: that starts `clang-format`, which
is itself a Python script, and would do the same without end.
"""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

from bise.patches.icon4py import DIFFUSION, DRIVER, DYCORE
from bise.patches.icon4py.scratch import (
    diffusion_scratch,
    dycore_scratch,
    physics_scratch,
    tracer_scratch,
)

__all__ = [
    "DIFFUSION",
    "DYCORE",
    "diffusion_scratch",
    "dycore_scratch",
    "physics_scratch",
    "tracer_scratch",
    "wrap_diffusion",
    "wrap_dycore",
    "wrap_physics",
    "wrap_time_step",
    "wrap_tracers",
]


def wrap_dycore(solve_nonhydro: Any) -> Any:
    """`time_step` as a whole step with its scratch fields declared.

    Outside whole steps the granule runs as before.
    """
    from bise.patches.icon4py import cfl

    scratch = list(dycore_scratch(solve_nonhydro).values())
    if scratch:  # Its source is the one that was checked.
        cfl.install(solve_nonhydro.velocity_advection)
    return _whole_step(solve_nonhydro.time_step, scratch=scratch)


def wrap_diffusion(diffusion: Any) -> Any:
    """`run` as a whole step with its scratch fields declared. The granule is not changed."""
    return _whole_step(diffusion.run, scratch=list(diffusion_scratch(diffusion).values()))


def wrap_tracers(advection: Any) -> Any:
    """`run` as a whole step with its scratch fields declared. The granule is not changed."""
    return _whole_step(advection.run, scratch=list(tracer_scratch(advection).values()))


def wrap_physics(physics: Any) -> Any:
    """`run` as a whole step with its scratch fields declared. The granule is not changed."""
    return _whole_step(physics.run, scratch=list(physics_scratch(physics).values()))


def wrap_time_step(driver: Any) -> Any:
    """All that the driver does in a time step, as one whole step. Its granules declare scratch."""
    from bise.patches.icon4py import run_ahead

    run_ahead.install(driver)
    if (advection := driver.granules.tracer_advection) is not None:
        advection.run = wrap_tracers(advection)
    if (physics := driver.granules.physics) is not None:
        physics.run = wrap_physics(physics)
    timers = driver.timer_collection
    timers.show_timer_report = functools.partial(_with_note, timers.show_timer_report)
    return _whole_step(driver._integrate_one_time_step)


def _whole_step(method: Any, scratch: Sequence[Any] = ()) -> Any:
    from bise.step import whole_step

    return whole_step(method, scratch)


def _with_note(show: Callable[..., None], *args: Any, **keywords: Any) -> None:
    show(*args, **keywords)
    logging.getLogger(DRIVER).info(
        "Bise ran each time step as a whole, so the timers inside it show only how long it took "
        "to record their calls. The wall-clock time holds; 'bise trace' times the kernels."
    )
