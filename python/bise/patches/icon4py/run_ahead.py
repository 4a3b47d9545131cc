"""Lets the driver record its next time step while a GPU finishes this one.

Between two steps the driver waits for the device, though all it needs is the dycore's CFL number.
So that wait is left out, and the number is fetched on a stream that waits for the dycore alone.
Whatever else the driver does with fields is on its own stream, and so comes after the step.
"""

import contextvars
import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

from bise import toolchain
from bise.patches import Patch
from bise.patches.icon4py import DRIVER

PATCH = Patch(
    "ICON4Py",
    "record the next time step while the GPU finishes one",
    sources={DRIVER: "2e5d81301a1cc42d"},
)

_number: contextvars.ContextVar[tuple[Any, Any] | None] = contextvars.ContextVar(
    "number", default=None
)
"""From the dycore's end until the driver has used it: the CFL number, and the event after it."""


def install(driver: Any) -> None:
    """For a driver on one GPU. Among several ranks, its reduction waits for the device anyway."""
    module = importlib.import_module(DRIVER)
    if (
        type(driver) is module.Icon4pyDriver
        and getattr(driver.granules, "solve_nonhydro", None) is not None
        and driver._xp.__name__ == "cupy"
        and isinstance(driver.global_reductions, module.decomposition_defs.SingleNodeReductions)
        and PATCH.fits(DRIVER)
    ):
        _spare_the_wait(module)
        beside = toolchain.cupy().cuda.Stream(non_blocking=True)
        for name, around in {
            "_do_dyn_substepping": _marking,
            "_adjust_ndyn_substeps_var": functools.partial(_on_stream, beside),
            "_compute_mean_at_final_time_step": _after_all,
        }.items():
            setattr(driver, name, functools.partial(around, getattr(driver, name)))


@functools.cache
def _spare_the_wait(module: Any) -> None:
    wait = module.device_utils.sync

    def sync(allocator: Any) -> None:
        if _number.get() is None:
            wait(allocator)

    module.device_utils = types.SimpleNamespace(**vars(module.device_utils) | {"sync": sync})


def _marking(substeps: Callable[..., None], diagnostics: Any, *rest: Any) -> None:
    substeps(diagnostics, *rest)
    number = diagnostics.max_vertical_cfl  # Reading it launches the work that it comes from.
    _number.set((number, toolchain.cupy().cuda.get_current_stream().record()))


def _on_stream(stream: Any, adjust: Callable[[Any], None], diagnostics: Any) -> None:
    number, event = _number.get() or (None, None)
    _number.set(None)
    if diagnostics.max_vertical_cfl is not number:
        adjust(diagnostics)
        return
    stream.wait_event(event)
    with stream:
        adjust(diagnostics)
    stream.synchronize()  # The next step reads the zero that it has left.


def _after_all(finish: Callable[[Any], None], state: Any) -> None:
    """The driver's wall-clock time ends after this."""
    toolchain.cupy().cuda.runtime.deviceSynchronize()
    finish(state)
