"""Wraps the method that runs a granule or a time step, in each instance, once that is built."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from bise.patches import Patch
from bise.patches.icon4py import DIFFUSION, DRIVER, DYCORE

_METHODS = {
    DYCORE: ("SolveNonhydro", "time_step"),
    DIFFUSION: ("Diffusion", "run"),
    DRIVER: ("Icon4pyDriver", "_integrate_one_time_step"),
}

PATCH = Patch(
    "ICON4Py",
    "wrap the granules that a program builds",
    expects={
        f"{DYCORE}:SolveNonhydro": "time_step",
        f"{DYCORE}:SolveNonhydro.__init__": "backend",
        f"{DIFFUSION}:Diffusion": "run",
        f"{DIFFUSION}:Diffusion.__init__": "backend",
        f"{DRIVER}:Icon4pyDriver": "_integrate_one_time_step",
        f"{DRIVER}:Icon4pyDriver.__init__": "backend granules",
    },
)


def wrap_when_built(module: str, wrap: Callable[[Any, Any, Any], Any]) -> None:
    """`wrap` gets each new granule of `module`, its method and its backend, and gives a method."""
    PATCH.check(module)
    name, method = _METHODS[module]
    kind = getattr(importlib.import_module(module), name)
    theirs = kind.__init__

    @functools.wraps(theirs)
    def build(granule: Any, *args: Any, **keywords: Any) -> None:
        theirs(granule, *args, **keywords)
        given = inspect.signature(theirs).bind(granule, *args, **keywords).arguments
        own = getattr(granule, method)
        if (wrapped := wrap(granule, own, given.get("backend"))) is not own:
            setattr(granule, method, wrapped)

    kind.__init__ = build
