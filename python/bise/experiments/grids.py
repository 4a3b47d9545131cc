"""From what `--grid` says to a checked ICON grid file."""

import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt

import bise
from bise import _core, errors, files
from bise.experiments import grid_faults, memory, netcdf, text
from bise.experiments.experiment import Description, Subdivision
from bise.patches.icon4py.imports import icon4py_extra

_ELSEWHERE = "BISE_CACHE_DIR names another folder"


def locate(grid: str, levels: int) -> Path:
    """The file that `grid` names: a path, or `R<n>B<k>`, which is generated once and cached."""
    path = text.path_of(grid)
    if text.is_file(path):
        memory.require(grid, check(path), levels, cases=[])
        return path
    name = Subdivision.parse(grid)
    if name is None:
        raise bise.BiseError(f"the grid '{grid}' is neither a file nor a name such as R2B4")
    memory.require(grid, name.cells, levels, cases=[])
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
    unwritten = errors.reworded(f"cannot write {path}", advice=_ELSEWHERE)
    unmade = errors.reworded(f"cannot generate the grid {name}", ValueError, RuntimeError)
    if fault(path):
        # One job makes it for all. A second one would replace it, under its readers, by one that
        # differs in the last bits.
        with unwritten, unmade, files.locked(path):
            if fault(path):
                with files.replacing(path) as draft:
                    write(draft)
    return path


def check(path: Path) -> int:
    """Return the number of cells, or name what keeps `path` from being an ICON grid on a sphere."""
    if found := fault(path):
        raise unusable(path, found)
    return describe(path).cells


def fault(path: Path) -> str | None:
    """What is wrong with a grid file. A file that stays as it is, is checked once."""
    try:
        status = path.stat()
        return _fault(path.resolve(), status.st_ino, status.st_size, status.st_ctime_ns)
    except MemoryError:
        return "there is not enough memory to check it"
    except (OSError, RuntimeError, UnicodeError) as error:
        if isinstance(error, bise.BiseError):
            raise
        return f"it does not read as NetCDF ({getattr(error, 'strerror', None) or error})"


def describe(path: Path) -> Description:
    """Of a file that has passed `check`."""
    with netcdf.opened(path) as file:
        cells, edges, vertices = (len(file.dimensions[name]) for name in ("cell", "edge", "vertex"))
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
    with netcdf.opened(path) as file:
        return [np.asarray(file[name][:], np.float64) for name in names]


def unusable(path: Path, fault: str) -> Exception:
    return bise.BiseError(f"cannot use {path} as an ICON grid: {fault}")


@functools.lru_cache(maxsize=16)
def _fault(path: Path, *_status: int) -> str | None:
    with netcdf.opened(path) as file:
        return netcdf.truncation(path) or grid_faults.first(file)
