"""Imports no more of ICON4Py than a case uses.

ICON4Py's driver imports its input and output libraries and the physics whether or not they are
used. Compute nodes often do without the former, and the latter is slower to import than the dycore.
"""

import __future__

import builtins
import contextlib
import functools
import importlib.machinery
import importlib.util
import logging
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from bise import releases
from bise._core import BiseError
from bise.patches import Patch
from bise.patches.icon4py import hooks

_DRIVER_UTILS = "icon4py.model.driver.driver_utils"
_UNUSED = ("cftime", "serialbox", "uxarray", "zarr")
DEFERRED = ("uxarray",)
"""The packages that `defer_plotting` keeps from being imported."""


class Absent(types.ModuleType):
    """A module whose members can be imported and named in annotations, but not called."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__spec__ = importlib.machinery.ModuleSpec(name, None)

    def __getattr__(self, member: str) -> type:
        if member.startswith("__"):
            raise AttributeError(member)

        def refuse(*_args: object, **_kwargs: object) -> NoReturn:
            raise ModuleNotFoundError(f"No module named {self.__name__!r}", name=self.__name__)

        return type(member, (), {"__new__": refuse})


def stand_ins() -> dict[str, types.ModuleType]:
    """Entries of `sys.modules` for those of the libraries that are not installed."""
    # A module that someone else has stood in for may have no spec, which `find_spec` refuses.
    unknown = [name for name in _UNUSED if sys.modules.get(name) is None]
    return {name: Absent(name) for name in unknown if importlib.util.find_spec(name) is None}


def parse_on_demand() -> None:
    """From now on GT4Py parses one of ICON4Py's programs when it is used, and not when imported."""
    hooks.after_import("gt4py.next", _parse_on_demand)


def _parse_on_demand(_gt4py: types.ModuleType) -> None:
    releases.gt4py_version()
    from bise.patches.gt4py import front_end

    front_end.libraries.add("icon4py")
    front_end.install()


def defer_plotting() -> None:
    """ICON4Py takes seconds to import UXarray with its plots, for one check of an output's grid."""
    hooks.around_import("icon4py.model.common.io.ugrid", _without_uxarray)


class _Later(types.ModuleType):
    """A module that is imported when a member is first used."""

    def __getattr__(self, member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        # By now the driver logs at the level DEBUG, at which Numba describes all that it compiles.
        disabled = logging.root.manager.disable
        logging.disable(max(disabled, logging.DEBUG))
        try:
            return getattr(importlib.import_module(self.__name__), member)
        finally:
            logging.disable(disabled)


@contextlib.contextmanager
def _without_uxarray(_importer: types.ModuleType) -> Iterator[None]:
    later = _Later("uxarray")
    sys.modules.setdefault(later.__name__, later)
    try:
        yield
    finally:
        if sys.modules.get(later.__name__) is later:
            del sys.modules[later.__name__]


@contextlib.contextmanager
def icon4py_extra() -> Iterator[None]:
    """Surround imports of the `icon4py` extra's packages; one that is missing is named."""
    parse_on_demand()
    absent = stand_ins()
    sys.modules.update(absent)
    try:
        yield
    except ModuleNotFoundError as error:
        raise BiseError(
            f"the Python module {error.name} is missing; install Bise with its 'icon4py' extra"
        ) from error
    finally:
        for name in absent:
            del sys.modules[name]


class _Deferred:
    """What `from package import name` gives, imported when it is first used."""

    def __init__(self, package: str, name: str) -> None:
        self._origin = package, name

    def __getattr__(self, member: str) -> Any:
        return getattr(self._import(), member)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._import()(*args, **kwargs)

    def _import(self) -> Any:
        package, name = self._origin
        with icon4py_extra():
            return getattr(__import__(package, fromlist=[name]), name)


@functools.cache
def private_instance(module_name: str) -> types.ModuleType:
    """Of one of ICON4Py's modules, with its own imports from ICON4Py deferred."""

    def deferring(name: str, *rest: Any) -> Any:
        members = rest[2] if len(rest) > 2 else None
        if members and name.startswith("icon4py."):
            return types.SimpleNamespace(**{each: _Deferred(name, each) for each in members})
        return __import__(name, *rest)

    with icon4py_extra():
        found = importlib.util.find_spec(module_name)
    if found is None or found.origin is None:
        raise ModuleNotFoundError(f"No module named {module_name!r}", name=module_name)
    module = types.ModuleType(f"{__name__}_{module_name.rpartition('.')[2]}")
    sys.modules[module.__name__] = module  # Dataclasses look for it.
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": deferring}
    # Evaluating the annotations would import all that they name.
    unevaluated = __future__.annotations.compiler_flag
    exec(compile(Path(found.origin).read_bytes(), found.origin, "exec", unevaluated), vars(module))
    return module


PATCH = Patch(
    "ICON4Py",
    "set up the granules without the driver's libraries for output",
    expects={
        _DRIVER_UTILS: "create_static_field_factories create_vertical_grid initialize_granules"
    },
    load=private_instance,
)


@functools.cache
def driver_utils() -> Any:
    """The driver's module that wires factories and granules together."""
    PATCH.check()
    return private_instance(_DRIVER_UTILS)
