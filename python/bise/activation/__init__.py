"""Makes Bise the backend that ICON4Py takes by default, with no file of ICON4Py edited.

For whole steps, each granule wraps its own method when it is built, since its scratch fields and
its plans are its own.
"""

import functools
import importlib
import os
import sys
from types import ModuleType
from typing import Any

from bise import releases, toolchain
from bise._core import BiseError, is_first_rank
from bise.activation import bytecode, environment, fortran, granules, ranks
from bise.patches.icon4py import (
    DIFFUSION,
    DRIVER,
    DYCORE,
    default_backend,
    entry_points,
    grid_reading,
    hooks,
    imports,
    on_host,
    set_up,
)

# What `activate` was last told. Until then the environment decides.
_whole_step: bool | None = None


def activate(*, whole_step: bool | None = None) -> None:
    """Register `bise_cpu` and `bise_gpu` with ICON4Py, and make its `cpu` and `gpu` select them.

    An explicit choice of DaCe or GTFN is left alone, as are granules that exist already.
    Calling it again changes nothing.

    With `whole_step`, a driver that is built on Bise from now on runs each time step as a whole,
    and a dycore or a diffusion each of its calls, with their scratch fields declared. Without the
    argument an earlier choice stands, or else that of `BISE_WHOLE_STEP`.
    """
    global _whole_step
    if whole_step not in (None, False, True):
        raise BiseError(f"whole_step must be True or False, not {whole_step!r}")
    try:
        default_backend.require_release()
        importlib.import_module(default_backend.OPTIONS)
    except ModuleNotFoundError as error:
        raise BiseError(
            f"cannot activate Bise: the Python module {error.name} is missing; "
            "install Bise with its 'icon4py' extra"
        ) from error
    if whole_step is not None:
        _whole_step = whole_step
    activate_on_import()


def activate_on_import() -> None:
    """The same, without importing ICON4Py: each module is changed once the program imports it."""
    _compile_bytecode()
    _default.install()
    imports.parse_on_demand()
    imports.defer_plotting()
    set_up.install(_engine_of)
    grid_reading.install(_is_ours_on_gpu)
    on_host.install(_is_ours_on_gpu)
    ranks.install()
    fortran.install()
    if _wants_whole_steps():
        for module in (DYCORE, DIFFUSION, DRIVER):
            hooks.after_import(module, _wrap_granules)


@functools.cache
def _compile_bytecode() -> None:
    if is_first_rank():
        modules = ("gt4py.next", "icon4py.model.common.model_options", DRIVER, "bise.backend")
        bytecode.compile_ahead(modules, without=imports.DEFERRED)


def make_backend(device: Any, **_options_of_other_backends: Any) -> Any:
    """Bise's backend for one of ICON4Py's devices. Its GPU is `None` where CuPy is missing."""
    releases.gt4py_version()
    from bise import backend
    from bise.activation import login

    if device != importlib.import_module(default_backend.BACKENDS).CPU:
        toolchain.cupy()
        return backend.gpu
    if capability := os.environ.get("BISE_COMPILE_FOR"):
        return login.compiling_for(capability)
    return backend.cpu


_default = default_backend.DefaultBackend(make_backend)


def _engine_of(backend: Any) -> str | None:
    """`cpu` or `gpu`, if it is Bise's own backend for that."""
    ours = sys.modules.get("bise.backend")
    if ours is None or getattr(backend, "transforms", None) is not ours.TRANSFORMS:
        return None
    is_plain = backend.executor in (ours.Compiler("cpu"), ours.Compiler("gpu"))
    return backend.executor.engine if is_plain else None


def _is_ours_on_gpu(allocator: Any) -> bool:
    ours = sys.modules.get("bise.backend")
    return ours is not None and getattr(allocator, "allocator", allocator) is ours.gpu.allocator


def _wants_whole_steps() -> bool:
    return environment.asks_for_whole_steps() if _whole_step is None else _whole_step


def _wrap_granules(module: ModuleType) -> None:
    releases.gt4py_version()
    from bise.backend import TRANSFORMS

    as_whole_step = {
        DYCORE: granules.wrap_dycore,
        DIFFUSION: granules.wrap_diffusion,
        DRIVER: granules.wrap_time_step,
    }[module.__name__]

    def wrap(granule: Any, method: Any, backend: Any) -> Any:
        is_made_here = getattr(backend, "transforms", None) is TRANSFORMS
        is_ours = is_made_here or _default.selected_by(backend) is not None
        return as_whole_step(granule) if is_ours and _wants_whole_steps() else method

    entry_points.wrap_when_built(module.__name__, wrap)
