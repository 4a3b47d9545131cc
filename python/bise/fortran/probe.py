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

from bise import _core, toolchain
from bise.patches.icon4py import DIFFUSION, DYCORE, entry_points

CALLABLE = f"{__name__}:install"
OWN_STREAM = f"{__name__}:take_own_stream"


def install() -> None:
    """Around each granule's own method, since a whole step launches only when that returns."""
    entry_points.wrap_when_built(DYCORE, functools.partial(_timed, "nh_solve"))
    entry_points.wrap_when_built(DIFFUSION, functools.partial(_timed, "nh_hdiff"))


@functools.cache  # The stream must stay alive.
def take_own_stream() -> Any:
    """The legacy stream waits for GCC's queues by itself, which would hide a missing event."""
    stream = toolchain.cupy().cuda.Stream(non_blocking=True)
    stream.use()
    return stream


def read(folder: Path, timer: str) -> npt.NDArray[np.float64]:
    """A row for each call: its seconds, and Bise's launches."""
    return np.fromfile(folder / f"{timer}.probe", np.float64).reshape(-1, 2)


def _timed(timer: str, _granule: Any, method: Any, _backend: Any) -> Callable[..., None]:
    # Unbuffered, since the host never shuts its interpreter down.
    file = os.open(f"{timer}.probe", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    @functools.wraps(method)
    def timed(*args: Any, **keywords: Any) -> None:
        began, before = time.perf_counter(), _core.counters()[0]
        method(*args, **keywords)
        launches = _core.counters()[0] - before
        os.write(file, np.array([time.perf_counter() - began, launches]).tobytes())

    return timed
