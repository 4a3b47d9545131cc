"""Surrounds the calls of ICON4Py's Fortran bindings that pass device pointers.

The bindings know no stream. They also read the CFL number back after each substep, which lets the
GPU run dry. For a caller that does not wait, that number stays on the GPU until the last substep.
"""

import contextlib
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from bise.patches import Patch
from bise.patches.icon4py import PY2FGEN

_DYCORE = "icon4py.bindings.dycore_wrapper"

# `bise doctor` leaves it out, since only Fortran's users have the bindings.
_PATCH = Patch(
    "ICON4Py",
    "order calls from Fortran with OpenACC",
    expects={
        f"{PY2FGEN}:_DecoratedFunction": "_fun",
        f"{PY2FGEN}:_DecoratedFunction.__call__": "ffi perf_counters",
        _DYCORE: "granule solve_nh_init solve_nh_run",
    },
)


def install(
    around: Callable[[], contextlib.AbstractContextManager[None]],
    is_asynchronous: Callable[[], bool],
    advise: Callable[[int], None],
) -> None:
    """`advise` gets the caller's `nproma`."""
    _PATCH.check(PY2FGEN)
    kind = importlib.import_module(PY2FGEN)._DecoratedFunction
    theirs, cfl = kind.__call__, _Cfl()

    @functools.wraps(theirs)
    def call(function: Any, ffi: Any, perf_counters: Any, **given: Any) -> Any:
        # An array comes as its pointer, its shape, whether it is on a GPU and whether it may lack.
        if not any(type(value) is tuple and value[2] for value in given.values()):
            return theirs(function, ffi, perf_counters, **given)
        name = function._fun.__name__
        if name == "grid_init":
            advise(given["c2e"][1][0])
        elif name == "solve_nh_run":
            cfl.given = given["max_vcfl_size1_array"][0][0]
        with around():
            result = theirs(function, ffi, perf_counters, **given)
        if name == "solve_nh_init" and is_asynchronous():
            _PATCH.check(_DYCORE)
            dycore = importlib.import_module(_DYCORE).granule.solve_nh
            dycore.time_step = functools.partial(cfl.time_step, dycore.time_step)
        return result

    kind.__call__ = call


class _Cfl:
    """Before the last substep, the caller gets back the number that it gave."""

    def __init__(self) -> None:
        self.given = 0.0
        self._kept: Any = None

    def time_step(self, theirs: Callable[..., None], **arguments: Any) -> None:
        state = arguments["diagnostic_state_nh"]
        if self._kept is not None:  # NumPy hands this to the arrays' own library.
            state.max_vertical_cfl = np.maximum(state.max_vertical_cfl, self._kept)
        theirs(**arguments)
        if arguments["at_last_substep"]:
            self._kept = None
        else:
            self._kept, state.max_vertical_cfl = state.max_vertical_cfl, np.array(self.given)
