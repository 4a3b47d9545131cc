"""Where an experiment's grid comes from: a folder, a download, or else a generated stand-in."""

import os
from collections.abc import Callable
from pathlib import Path

import bise
from bise.experiments import download, grids, stand_ins, text
from bise.experiments.experiment import Grid, Subdivision

type Notify = Callable[[str], object]


def grid_folder(given: str | os.PathLike[str] | None) -> Path | None:
    name = os.fspath(given) if given is not None else os.environ.get("BISE_GRID_DIR", "")
    if not name:
        return None
    if not os.path.isdir(folder := text.path_of(name)):  # noqa: PTH112
        raise bise.BiseError(f"the grid folder {name} is not a folder")
    return folder


def find(file: str, *folders: Path | None) -> Path | None:
    path = text.path_of(file)
    places = [path] if path.is_absolute() else [each / path for each in folders if each]
    return next(filter(text.is_file, places), None)


def present(grid: Grid, folder: Path | None) -> Path | None:
    """The real grid, if it is on this machine."""
    found = find(grid.file, grid.folder, folder) or find(Path(grid.file).name or ".", folder)
    if found or not grid.archive:
        return found
    # As ICON4Py's tests lay them out.
    name = f"{grid.archive}.nc"
    for place in (name, f"{grid.archive}/{name}", f"grids/{grid.archive}/{name}"):
        found = found or find(place, folder)
    downloaded = grids.cache_path(grid.archive)
    return found or (downloaded if grids.fault(downloaded) is None else None)


def expected_cells(grid: Grid) -> int | None:
    named = Subdivision.parse(grid.file)
    return named.cells if named else grid.cells


def obtain(
    grid: Grid, folder: Path | None, may_download: bool, notify: Notify
) -> tuple[Path, bool]:
    """A grid that is not `present`, and whether it is a stand-in."""
    if named := Subdivision.parse(grid.file):
        return grids.generated(named), False
    reasons = [f"it is not in {folder}" if folder else "no grid folder is named"]
    if grid.archive and may_download:
        notify(f"Downloading {download.address(grid.archive, shown=True)}")
        try:
            return download.grid(grid.archive), False
        except bise.BiseError as error:
            reasons.append(f"the download failed ({error})")
    elif grid.archive:
        reasons.append("downloading is off")
    if grid.stand_in is None:
        because = f": {', and '.join(reasons)}" if folder or grid.archive else ""
        raise bise.BiseError(
            f"the grid '{grid.file}' is neither a file nor a name such as R2B4{because}"
        )
    notify(f"Using a generated stand-in for {grid.file}: {', and '.join(reasons)}")
    whole = grid.cells in (None, grid.stand_in.cells)
    return stand_ins.provide(grid.stand_in, None if whole else grid.cells), True
