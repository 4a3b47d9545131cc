"""Runs inside the host program, and times the granules from the Python side of the bindings.

What Fortran's timer shows beyond that is the cost of the crossing.
"""

import functools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import bise
from bise.patches.icon4py import hooks

CALLABLE = f"{__name__}:install"


def install() -> None:
    from icon4py.model.atmosphere.diffusion.diffusion import Diffusion
    from icon4py.model.atmosphere.dycore.solve_nonhydro import SolveNonhydro

    _time_when_built(SolveNonhydro, "time_step", "nh_solve")
    _time_when_built(Diffusion, "run", "nh_hdiff")


def read(folder: Path, timer: str) -> npt.NDArray[np.float64]:
    """A row for each call: its seconds, and Bise's launches."""
    return np.fromfile(folder / f"{timer}.probe", np.float64).reshape(-1, 2)


def _time_when_built(kind: Any, method: str, timer: str) -> None:
    """Around the granule's own method, since a whole step launches only when that returns."""

    def time_it(granule: Any, _backend: Any) -> None:
        setattr(granule, method, _timed(getattr(granule, method), timer))

    hooks.after_building(kind, time_it)


def _timed(method: Callable[..., None], timer: str) -> Callable[..., None]:
    # Unbuffered, since the host never shuts its interpreter down.
    file = os.open(f"{timer}.probe", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    @functools.wraps(method)
    def timed(*args: Any, **keywords: Any) -> None:
        began, before = time.perf_counter(), bise.statistics().launches
        method(*args, **keywords)
        launches = bise.statistics().launches - before
        os.write(file, np.array([time.perf_counter() - began, launches]).tobytes())

    return timed
