"""Describes what ICON4Py's set-up functions are given and refer to, for the keys of the cache."""

import dataclasses
import functools
import importlib
import logging
import os
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

import gt4py.next as gtx
import numpy as np
from gt4py.next.ffront import decorator

from bise import _core, toolchain, tuning_file
from bise.caches import keys
from bise.patches.gt4py import definitions

_COMMON = "icon4py.model.common"
_LIBRARIES = ("array_api_compat", "builtins", "cupy", "gt4py", "numpy", *sys.stdlib_module_names)
_PLAIN_BASES = (_COMMON, "abc", "typing")
RANKS = "_bise_ranks"
"""Of an exchange or a reduction between ranks: MPI's communicator, and this rank's part."""


def comm_of(value: Any) -> Any:
    """MPI's communicator, if this is an exchange or reduction between ranks, or its method."""
    owner = value.__self__ if isinstance(value, types.MethodType) else value
    return getattr(owner, "__dict__", {}).get(RANKS, [None])[0]


def surroundings(engine: str) -> tuple[Any, ...]:
    """All that may change the bits of a computation with NumPy, CuPy and Bise's own kernels."""
    modules = (importlib.import_module(f"{_COMMON}.{name}") for name in ("constants", "type_alias"))
    # Methods read these too, and only what functions refer to is followed.
    settings = [
        {name: value for name, value in vars(module).items() if _is_setting(name, value)}
        for module in modules
    ]
    schedules = [(each.key, each.schedule) for each in tuning_file.read(tuning_file.location())]
    changed_rounding = [each for each in schedules if "cheap_powers" in each[1]]
    return (
        definitions.software(),
        keys.of_source(_COMMON, __package__),
        settings,
        (os.environ.get("BISE_SCHEDULE"), changed_rounding),
        _host(),
        _gpu() if engine == "gpu" else None,
    )


def _is_setting(name: str, value: Any) -> bool:
    return not name.startswith("_") and isinstance(value, int | float | str | np.number)


@functools.cache
def _host() -> tuple[Any, ...]:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions")
    return toolchain.processor(), extensions, os.confstr("CS_GNU_LIBC_VERSION")


def _gpu() -> tuple[Any, ...]:
    cupy = toolchain.cupy()
    nvrtc = _core.describe_toolchain((toolchain.nvrtc_path(), 0))
    return (
        tuning_file.machine("gpu"),
        cupy.__version__,
        cupy.cuda.runtime.runtimeGetVersion(),
        nvrtc,
    )


def simplifier() -> Callable[[Any], Any]:
    """For one call of `keys.of`. Code from outside ICON4Py's common package is not keyed."""
    met: list[types.FunctionType] = []

    def simplify(value: Any) -> Any:
        if not isinstance(value, types.FunctionType) or not _is_common(value.__globals__):
            return _simplify(value)
        if value in met:
            return met.index(value)
        met.append(value)
        used = keys.references(value, _is_common_module)
        return value.__code__, value.__defaults__, value.__kwdefaults__, used

    return simplify


def _simplify(value: Any) -> Any:
    kind = type(value)
    match value:
        case gtx.Field() if hasattr(value, "ndarray"):
            table = [getattr(value, name, None) for name in ("codomain", "skip_value")]
            return value.domain, table, value.ndarray
        case types.CodeType():
            return value.co_qualname, value.co_code, value.co_consts, value.co_names
        case types.MethodType():
            return value.__func__, value.__self__
        case functools.partial():
            return value.func, value.args, value.keywords
        case types.SimpleNamespace() if kind is types.SimpleNamespace:
            return vars(value)
        case frozenset():
            return sorted(value, key=repr)
        case logging.Logger() | types.EllipsisType() | typing.TypeVar():
            return None
        case types.ModuleType() if _is_common_module(value) or _is_library(value.__name__):
            return value.__name__
        case types.ModuleType() | types.SimpleNamespace():  # Which members matter is not known.
            raise keys.Unkeyable(keys.name_of(kind))
        case type() | types.FunctionType() | types.BuiltinFunctionType() | typing.TypeAliasType():
            module = value.__module__ or ""
            if module.startswith(_COMMON) or _is_library(module):
                return module, value.__name__
            raise keys.Unkeyable(f"{module}.{value.__name__}")
        case decorator.Program():
            definition = definitions.of(value.definition_stage)
            if definition is None or definition.key is None:
                raise keys.Unkeyable(value.__name__)
            return definition.key
    if (origin := typing.get_origin(value)) is not None:
        return origin, typing.get_args(value)
    if comm_of(value) is not None and kind.__module__.startswith((_COMMON, "bise.")):
        return vars(value)[RANKS][1]
    # One that sends messages depends on other ranks, which only `RANKS` tells.
    if kind.__module__.startswith(_COMMON) and "mpi" not in kind.__module__:
        if dataclasses.is_dataclass(kind):
            return [getattr(value, field.name) for field in dataclasses.fields(kind)]
        is_plain = all(base.__module__.startswith(_PLAIN_BASES) for base in kind.__mro__[:-1])
        if is_plain and not getattr(kind, "__slots__", ()):
            return vars(value)
    if kind.__module__ == "functools" and hasattr(value, "__wrapped__"):
        return value.__wrapped__
    return definitions.simplify(value)


def _is_common(variables: dict[str, Any]) -> bool:
    return str(variables.get("__name__")).startswith(_COMMON)


def _is_common_module(value: Any) -> bool:
    return isinstance(value, types.ModuleType) and _is_common(vars(value))


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
