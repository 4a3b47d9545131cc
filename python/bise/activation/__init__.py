"""Makes Bise the backend that ICON4Py takes by default, with no file of ICON4Py edited.

ICON4Py describes a backend by a device and, if the user chose one, a factory. The driver, the tests
and the Fortran bindings all pass that description through `model_options.get_options`, which fills
in DaCe where there is no factory. Bise fills in its own first.
"""

import functools
import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

import bise
from bise import toolchain
from bise.activation import hooks

_BACKENDS = "icon4py.model.common.model_backends"
_OPTIONS = "icon4py.model.common.model_options"


def activate() -> None:
    """Register `bise_cpu` and `bise_gpu` with ICON4Py, and make its `cpu` and `gpu` select them.

    An explicit choice of DaCe or GTFN is left alone, as are granules that exist already.
    Calling it again changes nothing.
    """
    try:
        importlib.import_module(_OPTIONS)
    except ModuleNotFoundError as error:
        raise bise.BiseError(
            f"cannot activate Bise: the Python module {error.name} is missing; "
            "install Bise with its 'icon4py' extra"
        ) from error
    activate_on_import()


def activate_on_import() -> None:
    """The same, without importing ICON4Py: each module is changed once the program imports it."""
    hooks.after_import(_BACKENDS, _register)
    hooks.after_import(_OPTIONS, _become_default)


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
        description = {"device": backend} if isinstance(backend, backends.DeviceType) else backend
        if isinstance(description, dict) and _factory(description) is make_backend:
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


def _factory(description: dict[str, Any]) -> Any:
    return description.get("backend_factory", make_backend)


def _original(module: ModuleType, name: str) -> Callable[..., Any]:
    function: Callable[..., Any] | None = getattr(module, name, None)
    if function is None:
        raise bise.BiseError(
            f"cannot activate Bise: {module.__name__} has no {name}; Bise works with ICON4Py 0.4.1"
        )
    return function
