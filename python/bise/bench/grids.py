"""From what `--grid` says to a checked ICON grid file."""

import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import bise
from bise import _core, files
from bise.bench.imports import icon4py_extra
from bise.experiments import text
from bise.experiments.experiment import Subdivision

_SPHERE = 1  # The value of ICON's `grid_geometry` attribute.

# Each neighbour table: whose neighbours it lists, what they are, and whether one may be missing.
_TABLES = {
    "edge_of_cell": ("cell", "edge", False),
    "vertex_of_cell": ("cell", "vertex", False),
    "neighbor_cell_index": ("cell", "cell", True),
    "edge_vertices": ("edge", "vertex", False),
    "adjacent_cell_of_edge": ("edge", "cell", True),
    "cells_of_vertex": ("vertex", "cell", True),
    "edges_of_vertex": ("vertex", "edge", True),
    "vertices_of_vertex": ("vertex", "vertex", True),
}

# The other variables that ICON4Py reads, by the last of their dimensions.
_VARIABLES = {
    "cell": ("clon", "clat", "cell_area", "orientation_of_normal", "refin_c_ctrl"),
    "edge": (
        "elon",
        "elat",
        "edge_length",
        "dual_edge_length",
        "edge_cell_distance",
        "edge_vert_distance",
        "edge_system_orientation",
        "refin_e_ctrl",
    ),
    "vertex": ("vlon", "vlat", "dual_area", "edge_orientation", "refin_v_ctrl"),
}
VARIABLES = (*_TABLES, *(name for names in _VARIABLES.values() for name in names))

# The static fields alone take more than this on the host, for each cell and level.
_LEAST_BYTES = 400


@dataclasses.dataclass(frozen=True)
class Description:
    cells: int
    edges: int
    vertices: int
    limited_area: bool
    #: The root of the mean cell area, in metres.
    spacing: float
    uuid: str


def locate(grid: str, levels: int) -> Path:
    """The file that `grid` names: a path, or `R<n>B<k>`, which is generated once and cached."""
    path = text.path_of(grid)
    if text.is_file(path):
        _require_memory(grid, check(path), levels)
        return path
    name = Subdivision.parse(grid)
    if name is None:
        raise bise.BiseError(f"the grid '{grid}' is neither a file nor a name such as R2B4")
    _require_memory(grid, name.cells, levels)
    return generated(name)


def generated(name: Subdivision) -> Path:
    def generate(path: Path) -> None:
        with icon4py_extra():
            import grid_generator
        grid_generator.generate_grid_to_netcdf(str(name), path)

    return cached(str(name), generate)


def cache_path(name: str) -> Path:
    return Path(_core.cache_directory()) / "grids" / f"{name}.nc"


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """The grid `name` in the cache folder. `write` makes it if it is missing or damaged."""
    path = cache_path(name)
    if fault(path):
        _generate(path, write)
    return path


def check(path: Path) -> int:
    """Return the number of cells, or name what keeps `path` from being an ICON grid on a sphere."""
    if found := fault(path):
        raise unusable(path, found)
    return describe(path).cells


def fault(path: Path) -> str | None:
    """What is wrong with a grid file. ICON4Py indexes with the neighbour tables unchecked."""
    try:
        with _open(path) as file:
            return truncation(path) or _fault(file)
    except (OSError, RuntimeError) as error:
        if isinstance(error, bise.BiseError):
            raise
        return f"it does not read as NetCDF ({getattr(error, 'strerror', None) or error})"


def truncation(path: Path) -> str | None:
    """In the classic formats, the library reads zeros where a file has been cut short."""
    with _open(path) as file:
        classic = file.data_model.startswith("NETCDF3")
        variables = file.variables.values() if classic else ()
        size = sum(int(variable.size) * variable.dtype.itemsize for variable in variables)
    return f"it is cut short of {size:,} bytes" if path.stat().st_size < size else None


def describe(path: Path) -> Description:
    """Of a file that has passed `check`."""
    with _open(path) as file:
        cells, edges, vertices = (len(file.dimensions[name]) for name in _VARIABLES)
        return Description(
            cells,
            edges,
            vertices,
            limited_area=bool((file["refin_c_ctrl"][:] > 0).any()),
            spacing=math.sqrt(np.asarray(file["cell_area"][:], np.float64).mean()),
            uuid=str(file.uuidOfHGrid),
        )


def require_divisible(path: Path, ranks: int) -> None:
    if ranks > 1 and describe(path).limited_area:
        raise undivided(path.name, ranks)


def undivided(name: str, ranks: int) -> Exception:
    return bise.BiseError(
        f"{name} is a limited area, and ICON4Py 0.4.1 does not decompose limited-area grids; "
        f"run it on one rank, not {ranks}"
    )


def read(path: Path, *names: str) -> list[npt.NDArray[np.float64]]:
    """Variables of a file that has passed `check`."""
    with _open(path) as file:
        return [np.asarray(file[name][:], np.float64) for name in names]


def unusable(path: Path, fault: str) -> Exception:
    return bise.BiseError(f"cannot use {path} as an ICON grid: {fault}")


def _open(path: Path) -> Any:
    with icon4py_extra():
        import netCDF4

    # An absolute path, because the library takes some relative ones for addresses.
    file = netCDF4.Dataset(path.absolute())
    file.set_auto_mask(False)
    return file


def _fault(file: Any) -> str | None:
    for dimension in ("cell", "edge", "vertex"):
        if not len(file.dimensions.get(dimension, ())):
            return f"it has no dimension '{dimension}'"
    for attribute in ("uuidOfHGrid", "grid_root", "grid_level"):
        if attribute not in file.ncattrs():
            return f"it has no attribute '{attribute}'"
    if getattr(file, "grid_geometry", _SPHERE) != _SPHERE:
        return f"the wave needs a sphere, and its grid_geometry is {file.grid_geometry}"
    for name, (owner, neighbour, may_be_missing) in _TABLES.items():
        if name not in file.variables:
            return f"it has no variable '{name}'"
        table = np.asarray(file[name][:])
        if table.shape[1:] != (len(file.dimensions[owner]),):
            return f"'{name}' has the shape {table.shape}, not (neighbours, {owner})"
        lowest, highest = -1 if may_be_missing else 1, len(file.dimensions[neighbour])
        wrong = table[~((table >= lowest) & (table <= highest))]
        if wrong.size:
            return f"'{name}' holds {wrong[0]}, but {neighbour} indices run from 1 to {highest}"
    for owner, names in _VARIABLES.items():
        for name in names:
            if name not in file.variables:
                return f"{name} is not among its variables"
            if file[name].shape[-1:] != (len(file.dimensions[owner]),):
                return f"'{name}' has the shape {file[name].shape}, not one value for each {owner}"
    if not (np.asarray(file["cell_area"][:]) > 0).all():
        return "'cell_area' is not above 0 in every cell"
    return None


def _require_memory(grid: str, cells: int, levels: int) -> None:
    needed = cells * levels * _LEAST_BYTES
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > present:
        raise bise.BiseError(
            f"the grid '{grid}' ({cells:,} cells) with {levels} levels needs more than "
            f"{needed / 1e9:,.0f} GB of memory, and this machine has {present / 1e9:,.0f} GB"
        )


def _generate(path: Path, write: Callable[[Path], None]) -> None:
    try:
        # An interrupted or concurrent run never leaves half a grid.
        with files.replacing(path) as draft:
            write(draft)
    except bise.BiseError:
        raise
    except OSError as error:
        raise bise.BiseError(
            f"cannot write {path} ({error.strerror or error}); BISE_CACHE_DIR names another folder"
        ) from error
    except (ValueError, RuntimeError) as error:
        raise bise.BiseError(f"cannot generate the grid {path.stem}: {error}") from error
