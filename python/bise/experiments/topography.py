"""The height of the ground in each cell."""

import types
from pathlib import Path

import numpy as np
import numpy.typing as npt

import bise
from bise.bench import grids
from bise.bench.imports import icon4py_extra

type Heights = npt.NDArray[np.float64]


def analytic(kind: str, grid_file: Path) -> Heights:
    longitude, latitude = grids.read(grid_file, "clon", "clat")
    if kind == "flat":
        return np.zeros_like(latitude)
    if kind == "rough":
        # Wave numbers so high that neighbouring cells differ by hundreds of metres.
        return np.asarray(600.0 * (1 + np.sin(137 * longitude) * np.cos(911 * latitude)))
    if kind == "jablonowski_williamson":
        return _under_the_jet(latitude)
    raise bise.BiseError(f"there is no topography '{kind}'")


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
