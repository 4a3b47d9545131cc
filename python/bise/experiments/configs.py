"""From plain options to ICON4Py's configuration objects, with each value checked."""

import dataclasses
import enum
import importlib
import os
import sys
from typing import Any

import bise
from bise import errors
from bise.experiments import tables, text
from bise.experiments.options import SECTIONS, SHARED, Options, Value
from bise.patches.icon4py.imports import icon4py_extra

_ALIASES = "icon4py.model.common.type_alias"
_CLASSES = {
    "vertical": ("common.grid.vertical", "VerticalGridConfig"),
    "metrics": ("common.metrics.metrics_factory", "MetricsConfig"),
    "interpolation": ("common.interpolation.interpolation_factory", "InterpolationConfig"),
    "initial_state": (
        "common.initial_condition.analytical.jablonowski_williamson",
        "JablonowskiWilliamsonConfig",
    ),
    "dycore": ("atmosphere.dycore.solve_nonhydro", "NonHydrostaticConfig"),
    "diffusion": ("atmosphere.diffusion.diffusion", "DiffusionConfig"),
}
# Keys that belong at the top of the file, above the first table.
_AT_THE_TOP = {
    "num_levels": "levels",
    "ndyn_substeps": "substeps",
    **{
        key: key
        for key in ("levels", "precision", "ranks", "time_step", "substeps", "namelist", "moist")
    },
}


def precision_in_force() -> str:
    default = os.environ.get("FLOAT_PRECISION", "double").lower()
    return str(getattr(sys.modules.get(_ALIASES), "precision", default))


def require_precision(precision: str) -> None:
    """Import the granules in `precision`, or say why ICON4Py cannot."""
    aliases = sys.modules.get(_ALIASES)
    if aliases is None:
        os.environ["FLOAT_PRECISION"] = precision
    elif aliases.precision != precision:
        raise bise.BiseError(
            f"{precision} precision needs a process of its own: this one has imported ICON4Py in "
            f"{aliases.precision} precision"
        )
    from gt4py.next.errors import DSLError

    for granule in ("dycore", "diffusion"):
        try:
            module = class_of(granule).__module__
            if precision != "double":
                _check_programs(module.rpartition(".")[0])
        except DSLError as error:
            lines = [line.strip(" -") for line in error.message.splitlines()]
            causes = [line for line in lines[1:] if line.startswith("Expected")]
            place = getattr(error.location, "filename", "").rpartition("/")[2]
            raise bise.BiseError(
                f"this ICON4Py cannot run its {granule} in {precision} precision, on any backend: "
                f"GT4Py refuses {place}. {' '.join([lines[0], *causes[:1]])}"
            ) from error


def _check_programs(package: str) -> None:
    """They are otherwise checked only when first used, which is after the static fields."""
    from gt4py.next.ffront.decorator import Program

    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith(package) else ():
            if isinstance(value, Program):
                value.__gt_type__()


def class_of(section: str) -> Any:
    module, name = _CLASSES[section]
    with icon4py_extra():
        return getattr(importlib.import_module(f"icon4py.model.{module}"), name)


def defaults(section: str) -> dict[str, Any]:
    """The options of a section that hold a number, a switch or a choice."""
    found = {
        field.name: field.default
        for field in dataclasses.fields(class_of(section))
        if isinstance(field.default, bool | int | float | enum.Enum)
    }
    return {name: value for name, value in found.items() if name not in _AT_THE_TOP}


def check(options: Options, levels: int) -> None:
    if options.moist and not options.prepare_advection:
        raise bise.BiseError("'moist' needs the fluxes that 'prepare_advection' sums up")
    for section in SECTIONS:
        # Without options of their own, the factories' modules need not be imported.
        if getattr(options, section):
            make(section, options, levels)


def make(section: str, options: Options, levels: int, **changes: Any) -> Any:
    values = _typed(section, options)
    for key, value in _typed("dycore", options).items():
        if section in SHARED.get(key, ()):
            values[key] = converted(plain(value), defaults(section).get(key, 0.0))
    values |= {
        "vertical": {"num_levels": levels},
        "diffusion": {"ndyn_substeps": options.substeps},
    }.get(section, {})
    refusal = f"ICON4Py refuses the options of [{section}]"
    with errors.reworded(refusal, NotImplementedError, ValueError):
        return class_of(section)(**values | changes)


def plain(value: Any) -> Any:
    return int(value.value) if isinstance(value, enum.Enum) else value


def converted(value: Value, like: Any) -> Any:
    """`value` in the type of `like`. A `ValueError` says what it must be."""
    if isinstance(like, enum.Enum):
        for member in type(like):
            named = isinstance(value, str) and tables.normal(value) == member.name.lower()
            if named or (tables.is_number(value) and value == member.value):
                return member
        choices = ", ".join(f"{member.name.lower()} ({member.value})" for member in type(like))
        raise ValueError(f"one of {choices}")
    if isinstance(like, bool):
        if isinstance(value, bool):
            return value
        raise ValueError("true or false")
    if tables.is_number(value) and (isinstance(like, float) or value == int(value)):
        return float(value) if isinstance(like, float) else int(value)
    raise ValueError("a number" if isinstance(like, float) else "a whole number")


def _typed(section: str, options: Options) -> dict[str, Any]:
    if not getattr(options, section):
        return {}
    known = defaults(section)
    names = {name.lower(): name for name in known if not name.startswith("_")}
    values = {}
    for key, value in getattr(options, section).items():
        if key in _AT_THE_TOP:
            raise bise.BiseError(
                f"'{key}' is under [{section}]; give '{_AT_THE_TOP[key]}' above the first table"
            )
        if (name := names.get(key.lower())) is None:
            raise bise.BiseError(f"[{section}] has no option '{key}'; {text.advice(key, names)}")
        try:
            values[name] = converted(value, known[name])
        except ValueError as error:
            raise bise.BiseError(f"'{section}.{key}' is {value!r}, but must be {error}") from None
    return values
