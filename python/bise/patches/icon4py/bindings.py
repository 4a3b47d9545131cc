"""Surrounds the calls of ICON4Py's Fortran bindings, above all those with device pointers.

The bindings know no stream. They also read the CFL number back after each substep, which lets the
GPU run dry. For a caller that does not wait, that number stays on the GPU until the last substep,
and is then fetched beside that substep's last kernels.
"""

import contextlib
import functools
import importlib
import math
import time
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from bise import toolchain
from bise.patches import Patch
from bise.patches.icon4py import PY2FGEN, cfl, padding

_DYCORE = "icon4py.bindings.dycore_wrapper"
# A substep's last large program. The CFL number is final before it.
_SOLVER = "_vertically_implicit_solver_at_corrector_step"

# `bise doctor` leaves it out, since only Fortran's users have the bindings.
_PATCH = Patch(
    "ICON4Py",
    "order calls from Fortran with OpenACC",
    expects={
        f"{PY2FGEN}:_DecoratedFunction": "_fun _mapping",
        f"{PY2FGEN}:_DecoratedFunction.__call__": "ffi perf_counters",
        _DYCORE: "data_alloc granule solve_nh_init solve_nh_run",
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
    converter = padding.Converter()

    def run(function: Any, ffi: Any, perf_counters: Any, given: dict[str, Any]) -> Any:
        began = time.perf_counter()
        arguments = converter.arguments(function, ffi, given)
        if perf_counters is not None:
            perf_counters.update(convert_start_time=began, convert_end_time=time.perf_counter())
        return function._fun(**arguments)

    @functools.wraps(kind.__call__)
    def call(function: Any, ffi: Any, perf_counters: Any, **given: Any) -> Any:
        # An array comes as its pointer, its shape, whether it is on a GPU and whether it may lack.
        if not any(type(value) is tuple and value[2] for value in given.values()):
            return run(function, ffi, perf_counters, given)
        name = function._fun.__name__
        if name == "grid_init":
            advise(given["c2e"][1][0])
        with around():
            result = run(function, ffi, perf_counters, given)
        if name == "solve_nh_init" and is_asynchronous():
            _PATCH.check(_DYCORE)
            _keep_cfl_on_gpu(importlib.import_module(_DYCORE))
        return result

    kind.__call__ = call


def _keep_cfl_on_gpu(module: Any) -> None:
    dycore, kept = module.granule.solve_nh, _Cfl()
    dycore.time_step = functools.partial(kept.time_step, dycore.time_step)
    if (solver := getattr(dycore, _SOLVER, None)) is not None:
        setattr(dycore, _SOLVER, functools.partial(kept.solve, solver))
    # The caller's number stays on the host. Taking it to the GPU would delay the first kernel.
    on_host = {"scalar_like_array": lambda value, _library: np.array(value)}
    module.data_alloc = types.SimpleNamespace(**vars(module.data_alloc) | on_host)


class _Cfl:
    """Before the last substep, the caller gets back the number that it gave."""

    def __init__(self) -> None:
        self._relay: cfl.Relay | None = None
        self._given = -math.inf
        """The largest in this time step."""
        self._last: Any = None
        """The state, during the last substep."""
        self._early: tuple[Any, Any] = None, None
        """Its number before the solver, and the event that follows the work for that."""

    def time_step(
        self, theirs: Callable[..., None], *, diagnostic_state_nh: Any, **arguments: Any
    ) -> None:
        given, is_last = diagnostic_state_nh.max_vertical_cfl[()], arguments["at_last_substep"]
        if self._relay is None:
            self._relay, self._given = cfl.Relay(diagnostic_state_nh, given), given
        else:
            self._given = np.maximum(self._given, given)
        relay = self._relay
        relay.take_fields(diagnostic_state_nh, goes_on=not is_last)
        self._last = relay.state if is_last else None
        if is_last:
            self._relay = None
        theirs(diagnostic_state_nh=relay.state, **arguments)
        if is_last:
            largest = np.maximum(self._fetch(relay.state.max_vertical_cfl), self._given)
            diagnostic_state_nh.max_vertical_cfl = np.array(largest)

    def solve(self, theirs: Callable[..., None], **arguments: Any) -> None:
        if self._last is not None:
            number = self._last.max_vertical_cfl  # That launches the work for it.
            if not isinstance(number, np.ndarray | np.generic):
                self._early = number, toolchain.cupy().cuda.get_current_stream().record()
        theirs(**arguments)

    def _fetch(self, number: Any) -> float:
        early, event = self._early
        if number is not early:
            return float(number)
        self._beside.wait_event(event)
        with self._beside:
            return float(number)

    @functools.cached_property
    def _beside(self) -> Any:
        return toolchain.cupy().cuda.Stream(non_blocking=True)
