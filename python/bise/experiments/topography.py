"""The height of the ground in each cell."""

import types
from pathlib import Path

import numpy as np
import numpy.typing as npt

import bise
from bise.experiments import grid_faults, grids
from bise.experiments.experiment import Description
from bise.patches.icon4py.imports import icon4py_extra

type Heights = npt.NDArray[np.float64]

_RANGE_HEIGHT, _VALLEY_DEPTH = 1500.0, 2000.0
_STEEPNESS = 1.5
# Of unequal lengths and in no plane of the grid, so that the pattern does not repeat.
_DIRECTIONS = np.array([[0.1, 1.0, 0.2], [-0.7, 0.4, 0.6], [0.6, 0.6, -0.7], [-0.5, -0.2, 0.6]])


def synthetic(kind: str, grid_file: Path) -> Heights:
    longitude, latitude = grids.read(grid_file, "clon", "clat")
    if kind == "flat":
        return np.zeros_like(latitude)
    if kind == "rough":
        # Wave numbers so high that neighbouring cells differ by hundreds of metres.
        return np.asarray(600.0 * (1 + np.sin(137 * longitude) * np.cos(911 * latitude)))
    if kind == "mountains":
        return _mountains(longitude, latitude, grids.describe(grid_file))
    if kind == "jablonowski_williamson":
        return _under_the_jet(latitude)
    raise bise.BiseError(f"there is no topography '{kind}'")


def _mountains(longitude: Heights, latitude: Heights, grid: Description) -> Heights:
    """Ranges cut by valleys some ten cells wide, steep enough for every terrain branch."""
    points = grid_faults.unit_vectors(longitude, latitude)
    cells_across = grid_faults.EARTH_RADIUS / grid.spacing

    def waves(length: float) -> Heights:
        """From 0 to 1, with wavelengths of about `length` cells."""
        phases = (2 * np.pi * cells_across / length) * points @ _DIRECTIONS.T
        return np.asarray(0.5 + np.sin(phases).mean(axis=1) / 2)

    # On a fine grid, the steepest slope sets the limit.
    relief = min(_VALLEY_DEPTH, _STEEPNESS * grid.spacing)
    heights = _RANGE_HEIGHT * waves(120) + relief * waves(10)
    if grid.limited_area:
        # The boundary holds the initial state, which knows nothing of flow over mountains.
        distance = np.linalg.norm(points - points.mean(axis=0), axis=1)
        heights *= np.clip(4 * (0.85 - distance / distance.max()), 0, 1)
    return np.asarray(heights)


def _under_the_jet(latitude: Heights) -> Heights:
    with icon4py_extra():
        from icon4py.model.common import dimension
        from icon4py.model.common.topography.analytical import jablonowski_williamson as ground

    coordinates = {dimension.CellDim: {"lat": types.SimpleNamespace(ndarray=latitude)}}
    return np.asarray(
        ground.jablonowski_williamson(
            config=ground.JablonowskiWilliamsonConfig(),
            grid_manager=types.SimpleNamespace(coordinates=coordinates),
        )
    )
