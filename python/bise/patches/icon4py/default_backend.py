"""Makes a factory of backends ICON4Py's default.

ICON4Py describes a backend by a device and, if the user chose one, a factory. The driver, the tests
and the Fortran bindings all pass that description through `model_options.get_options`, which fills
in DaCe where there is no factory. Bise fills in its own first.
"""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from packaging.version import Version

from bise import patches
from bise._core import BiseError
from bise.patches.icon4py import RELEASE, hooks

BACKENDS = "icon4py.model.common.model_backends"
OPTIONS = "icon4py.model.common.model_options"

PATCH = patches.Patch(
    "ICON4Py",
    "become the default backend",
    expects={
        BACKENDS: "BACKENDS CPU GPU DeviceType get_allocator",
        OPTIONS: "get_options",
        f"{OPTIONS}:get_options": "program_name",
    },
)


def require_release() -> None:
    """Another release may choose its backends in a way that leaves DaCe in place, unnoticed."""
    if Version(version := patches.version("ICON4Py")).base_version != RELEASE:
        raise BiseError(f"ICON4Py {version} is not supported; Bise works with ICON4Py {RELEASE}")


class DefaultBackend:
    def __init__(self, factory: Callable[..., Any]) -> None:
        self._factory = factory

    def install(self) -> None:
        """Each module is changed once, when the program has imported it."""
        hooks.after_import(BACKENDS, self._register)
        hooks.after_import(OPTIONS, self._become_default)

    def selected_by(self, backend: Any) -> dict[str, Any] | None:
        """`backend` as a dictionary, if it is a description that selects the factory."""
        is_device = isinstance(backend, importlib.import_module(BACKENDS).DeviceType)
        description = {"device": backend} if is_device else backend
        is_ours = isinstance(description, dict) and self._factory_of(description) is self._factory
        return description if is_ours else None

    def _factory_of(self, description: dict[str, Any]) -> Any:
        return description.get("backend_factory", self._factory)

    def _register(self, backends: ModuleType) -> None:
        require_release()
        PATCH.check(BACKENDS)
        theirs = backends.get_allocator

        @functools.wraps(theirs)
        def get_allocator(backend: Any) -> Any:
            if (description := self.selected_by(backend)) is not None:
                return self._factory(description.get("device", backends.CPU)).allocator
            return theirs(backend)

        vars(backends)["get_allocator"] = get_allocator
        for name, device in (("bise_cpu", backends.CPU), ("bise_gpu", backends.GPU)):
            backends.BACKENDS[name] = {"backend_factory": self._factory, "device": device}

    def _become_default(self, options: ModuleType) -> None:
        PATCH.check(OPTIONS)
        theirs = options.get_options

        @functools.wraps(theirs)
        def get_options(program_name: str, **description: Any) -> Any:
            description["backend_factory"] = self._factory_of(description)
            return theirs(program_name, **description)

        vars(options)["get_options"] = get_options
