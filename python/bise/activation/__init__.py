"""Makes Bise the backend that ICON4Py takes by default, with no file of ICON4Py edited.

ICON4Py describes a backend by a device and, if the user chose one, a factory. The driver, the tests
and the Fortran bindings all pass that description through `model_options.get_options`, which fills
in DaCe where there is no factory. Bise fills in its own first.

For whole steps, each granule wraps its own method when it is built, since its scratch fields and
its plans are its own.
"""

import functools
import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

import bise
from bise import toolchain
from bise.activation import environment, granules
from bise.patches.icon4py import hooks

_BACKENDS = "icon4py.model.common.model_backends"
_OPTIONS = "icon4py.model.common.model_options"

# What `activate` was last told. Until then the environment decides.
_whole_step: bool | None = None


def activate(*, whole_step: bool | None = None) -> None:
    """Register `bise_cpu` and `bise_gpu` with ICON4Py, and make its `cpu` and `gpu` select them.

    An explicit choice of DaCe or GTFN is left alone, as are granules that exist already.
    Calling it again changes nothing.

    With `whole_step`, the dycore and the diffusion that are built on Bise from now on run as whole
    steps, with their scratch fields declared. Without the argument an earlier choice stands, or
    else that of `BISE_WHOLE_STEP`.
    """
    global _whole_step
    if whole_step not in (None, False, True):
        raise bise.BiseError(f"whole_step must be True or False, not {whole_step!r}")
    try:
        importlib.import_module(_OPTIONS)
    except ModuleNotFoundError as error:
        raise bise.BiseError(
            f"cannot activate Bise: the Python module {error.name} is missing; "
            "install Bise with its 'icon4py' extra"
        ) from error
    if whole_step is not None:
        _whole_step = whole_step
    activate_on_import()


def activate_on_import() -> None:
    """The same, without importing ICON4Py: each module is changed once the program imports it."""
    hooks.after_import(_BACKENDS, _register)
    hooks.after_import(_OPTIONS, _become_default)
    if _wants_whole_steps():
        hooks.after_import(granules.DYCORE, _wrap_dycores)
        hooks.after_import(granules.DIFFUSION, _wrap_diffusions)


def make_backend(device: Any, **_options_of_other_backends: Any) -> Any:
    """Bise's backend for one of ICON4Py's devices. Its GPU is `None` where CuPy is missing."""
    if device != importlib.import_module(_BACKENDS).CPU:
        toolchain.cupy()
        return bise.gpu
    if capability := os.environ.get("BISE_COMPILE_FOR"):
        from bise.activation import login

        return login.compiling_for(capability)
    return bise.cpu


def _register(backends: ModuleType) -> None:
    theirs = _original(backends, "get_allocator")

    @functools.wraps(theirs)
    def get_allocator(backend: Any) -> Any:
        if (description := _description_of_ours(backend)) is not None:
            return make_backend(description.get("device", backends.CPU)).allocator
        return theirs(backend)

    vars(backends)["get_allocator"] = get_allocator
    for name, device in (("bise_cpu", backends.CPU), ("bise_gpu", backends.GPU)):
        backends.BACKENDS[name] = {"backend_factory": make_backend, "device": device}


def _become_default(options: ModuleType) -> None:
    theirs = _original(options, "get_options")

    @functools.wraps(theirs)
    def get_options(program_name: str, **description: Any) -> Any:
        return theirs(program_name, **description | {"backend_factory": _factory(description)})

    vars(options)["get_options"] = get_options


def _wants_whole_steps() -> bool:
    return environment.asks_for_whole_steps() if _whole_step is None else _whole_step


def _wrap_dycores(module: ModuleType) -> None:
    _wrap_when_built(_original(module, "SolveNonhydro"), "time_step", granules.wrap_dycore)


def _wrap_diffusions(module: ModuleType) -> None:
    _wrap_when_built(_original(module, "Diffusion"), "run", granules.wrap_diffusion)


def _wrap_when_built(kind: Any, method: str, wrap: Callable[[Any], Any]) -> None:
    def wrap_ours(granule: Any, backend: Any) -> None:
        if _wants_whole_steps() and _is_ours(backend):
            setattr(granule, method, wrap(granule))

    hooks.after_building(kind, wrap_ours)


def _is_ours(backend: Any) -> bool:
    from bise.backend import TRANSFORMS

    is_made_here = getattr(backend, "transforms", None) is TRANSFORMS
    return is_made_here or _description_of_ours(backend) is not None


def _description_of_ours(backend: Any) -> dict[str, Any] | None:
    """`backend` as a dictionary, if it is a description that selects Bise."""
    is_device = isinstance(backend, importlib.import_module(_BACKENDS).DeviceType)
    description = {"device": backend} if is_device else backend
    is_ours = isinstance(description, dict) and _factory(description) is make_backend
    return description if is_ours else None


def _factory(description: dict[str, Any]) -> Any:
    return description.get("backend_factory", make_backend)


def _original(module: ModuleType, name: str) -> Callable[..., Any]:
    function: Callable[..., Any] | None = getattr(module, name, None)
    if function is None:
        raise bise.BiseError(
            f"cannot activate Bise: {module.__name__} has no {name}; Bise works with ICON4Py 0.4.1"
        )
    return function
