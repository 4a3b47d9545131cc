"""Lets the driver record its next time step while a GPU finishes this one.

Between two steps the driver waits for the device, though all it needs is the dycore's CFL number.
So that wait is left out, and the number is fetched on a stream that waits for the dycore alone.
Whatever else the driver does with fields is on its own stream, and so comes after the step.
"""

import contextvars
import dataclasses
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


@dataclasses.dataclass
class _Pending:
    """A step whose CFL number the driver has not used yet."""

    diagnostics: Any
    number: Any = None
    event: Any = None

    def mark(self) -> None:
        self.number = self.diagnostics.max_vertical_cfl  # That launches the work for it.
        self.event = toolchain.cupy().cuda.get_current_stream().record()


_pending: contextvars.ContextVar[_Pending | None] = contextvars.ContextVar("pending", default=None)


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
        _surround(driver, "_adjust_ndyn_substeps_var", functools.partial(_on_stream, beside))
        _surround(driver, "_compute_mean_at_final_time_step", _after_all)
        # Reading the number ends a launch. The physics ends one anyway, when it takes its input.
        processes = getattr(driver.granules.physics, "_processes", None)
        _surround(driver, "_do_dyn_substepping", functools.partial(_dycore, not processes))
        if processes:
            _surround(processes[0].state, "gather_from_prognostic", _then_mark)


def _surround(owner: Any, name: str, around: Callable[..., None]) -> None:
    setattr(owner, name, functools.partial(around, getattr(owner, name)))


@functools.cache
def _spare_the_wait(module: Any) -> None:
    wait = module.device_utils.sync

    def sync(allocator: Any) -> None:
        if _pending.get() is None:
            wait(allocator)

    module.device_utils = types.SimpleNamespace(**vars(module.device_utils) | {"sync": sync})


def _dycore(marks: bool, substeps: Callable[..., None], diagnostics: Any, *rest: Any) -> None:
    substeps(diagnostics, *rest)
    _pending.set(step := _Pending(diagnostics))
    if marks:
        step.mark()


def _then_mark(gather: Callable[..., None], *args: Any, **keywords: Any) -> None:
    gather(*args, **keywords)
    if (step := _pending.get()) and step.event is None:
        step.mark()


def _on_stream(stream: Any, adjust: Callable[[Any], None], diagnostics: Any) -> None:
    step = _pending.get()
    _pending.set(None)
    if step is None or diagnostics.max_vertical_cfl is not step.number:
        adjust(diagnostics)
        return
    stream.wait_event(step.event)
    with stream:
        adjust(diagnostics)
    stream.synchronize()  # The next step reads the zero that it has left.


def _after_all(finish: Callable[[Any], None], state: Any) -> None:
    """The driver's wall-clock time ends after this."""
    toolchain.cupy().cuda.runtime.deviceSynchronize()
    finish(state)
