"""Reads the ground's height from ICON's external parameters, and checks whose they are."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import bise
from bise.experiments import grid_faults, grids, netcdf
from bise.experiments.topography import Heights

_FILE_NAME = re.compile(r".*(extpar|external_parameter).*\.nc4?", re.IGNORECASE)
_VARIABLE = "topography_c"
_METRES = {"": 1.0, "m": 1.0, "meter": 1.0, "metre": 1.0, "km": 1000.0}
_LOWEST, _HIGHEST = -1000.0, 9000.0


class OfAnotherGrid(bise.BiseError):
    pass


def candidates(*folders: Path | None) -> Iterator[Path]:
    """The files in `folders` that are named as extpar files are."""
    for folder in dict.fromkeys(each.resolve() for each in folders if each):
        yield from sorted(path for path in folder.glob("*") if _FILE_NAME.fullmatch(path.name))


def read(path: Path, grid_file: Path) -> Heights:
    import netCDF4

    def unusable(fault: str) -> Exception:
        return bise.BiseError(f"cannot use {path} as an extpar file: {fault}")

    try:
        if fault := netcdf.truncation(path):
            raise unusable(fault)
        with netCDF4.Dataset(path.absolute()) as file:
            variables = {name.lower(): variable for name, variable in file.variables.items()}
            if (variable := variables.get(_VARIABLE)) is None:
                raise unusable(f"it has no variable '{_VARIABLE}'")
            if sum(size > 1 for size in variable.shape) != 1:
                raise unusable(f"'{_VARIABLE}' has the shape {variable.shape}, not (cell)")
            if difference := _difference(file, variables, grid_file):
                raise OfAnotherGrid(
                    f"{path} is the extpar file of another grid than {grid_file.name}: {difference}"
                )
            unit = str(getattr(variable, "units", "")).strip().lower()
            scale = _METRES.get(unit.partition(" ")[0].removesuffix("s"))
            if scale is None:
                raise unusable(f"'{_VARIABLE}' is in '{unit}', not in metres")
            heights = scale * np.ma.filled(variable[:].astype(np.float64), np.nan).ravel()
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, bise.BiseError):
            raise
        reason = getattr(error, "strerror", None) or error
        raise unusable(f"it does not read as NetCDF ({reason})") from error
    if (wrong := np.flatnonzero(~((heights >= _LOWEST) & (heights <= _HIGHEST)))).size:
        value = "missing" if np.isnan(heights[wrong[0]]) else f"{heights[wrong[0]]:g} m"
        raise unusable(f"the height of cell {wrong[0] + 1} is {value}")
    return np.asarray(heights)


def _difference(file: Any, variables: dict[str, Any], grid_file: Path) -> str | None:
    grid = grids.describe(grid_file)
    if (cells := variables[_VARIABLE].size) != grid.cells:
        return f"it has {cells:,} cells, and the grid has {grid.cells:,}"
    own = str(getattr(file, "uuidOfHGrid", ""))
    if _digits(own).strip("0") and _digits(own) != _digits(grid.uuid):
        return f"its uuidOfHGrid is {own}, and the grid's is {grid.uuid}"
    if all(name in variables and variables[name].size == cells for name in ("clon", "clat")):
        angles = [np.ma.filled(variables[name][:], 0).ravel() for name in ("clon", "clat")]
        angles = [np.nan_to_num(each.astype(np.float64), posinf=0, neginf=0) for each in angles]
        centres = grid_faults.unit_vectors(*grids.read(grid_file, "clon", "clat"))
        # Files have them in radians or in degrees, and often in single precision.
        if all(
            np.abs(grid_faults.unit_vectors(*np.multiply(angles, unit)) - centres).max() > 1e-5
            for unit in (1, np.pi / 180)
        ):
            return "its cells lie elsewhere"
    return None


def _digits(uuid: str) -> str:
    return re.sub("[^0-9a-f]", "", uuid.lower())
