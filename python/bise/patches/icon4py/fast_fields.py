"""Faster ways to the same bits, for those of ICON4Py's set-up functions that take minutes.

Each stands in only for the very source that it was checked against, so a changed ICON4Py runs its
own, with a warning. They exchange no halos, so they are for one rank.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

from bise.patches import Patch
from bise.patches.icon4py import blocks
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common.interpolation import interpolation_fields
    from icon4py.model.common.metrics import compute_zdiff_gradp, metric_fields

type Function = Callable[..., Any]


PATCH = Patch(
    "ICON4Py",
    "compute the static fields in its faster ways",
    expects={interpolation_fields.__name__: "_create_inverse_neighbor_index"},
    sources={
        f"{interpolation_fields.__name__}:_force_mass_conservation_to_c_bln_avg": (
            "e7f1af44fd135e80"
        ),
        f"{metric_fields.__name__}:compute_flat_max_idx": "21e310e0027132df",
        f"{compute_zdiff_gradp.__name__}:compute_zdiff_gradp": "30bfaabfdfff061e",
    },
)


@contextlib.contextmanager
def taken() -> Iterator[None]:
    """Surround the making and the use of ICON4Py's factories."""
    with contextlib.ExitStack() as stack:
        for module, name, faster in (
            (interpolation_fields, "_force_mass_conservation_to_c_bln_avg", _conserve_mass),
            (metric_fields, "compute_flat_max_idx", _last_flat_level),
            (compute_zdiff_gradp, "compute_zdiff_gradp", _pressure_gradient_levels),
        ):
            if PATCH.fits(module.__name__):
                function = _like(getattr(module, name), faster)
                stack.enter_context(mock.patch.object(module, name, function))
        yield


def _like(original: Function, faster: Function) -> Function:
    def function(**arguments: Any) -> Any:
        return faster(original, **arguments)

    # The factories check the annotations of what this names.
    function.__wrapped__ = original  # type: ignore[attr-defined]
    return function


def _conserve_mass(_original: Function, *, niter: int = 1000, **given: Any) -> Any:
    """Relax the four weights of each cell until every cell counts once in the sum over all."""
    table, areas = given["c2e2c0"], given["cell_areas"]
    centre = given["divergence_averaging_central_cell_weight"]
    cells, start = len(table), int(given["horizontal_start"])
    weights, excess = np.ascontiguousarray(given["c_bln_avg"].T), np.zeros(cells)
    # Where in `weights` each neighbour keeps its weight for this cell.
    slots = interpolation_fields._create_inverse_neighbor_index(table, table) * np.intp(cells)
    parts = [
        (rows, *(each[rows].T.copy() for each in (neighbours, back, their_areas)))
        for neighbours, back, their_areas in [(table.astype(np.intp), slots + table, areas[table])]
        for rows in blocks.split(start, cells, 4)
    ]

    def measure(part: Any) -> None:
        rows, _, back, their_areas = part
        received = weights.take(back, mode="clip")
        received *= their_areas
        excess[rows] = received.sum(axis=0) / areas[rows] - 1.0

    def relax(part: Any) -> None:
        rows, neighbours, _, _ = part
        own = weights[:, rows]
        own -= 0.46 * excess.take(neighbours, mode="clip")
        own -= 0.25 * (own.sum(axis=0) - 1.0)
        own[0].clip(centre - 0.003, centre + 0.003, out=own[0])

    for _ in range(niter - 1):
        blocks.each(measure, parts)
        blocks.each(relax, parts)
    blocks.each(measure, parts)
    weights[0] -= excess
    return weights.T


def _last_flat_level(original: Function, *, e2c: Any, c_lin_e: Any, **given: Any) -> Any:
    return np.concatenate(
        blocks.each(
            lambda rows: original(e2c=e2c[rows], c_lin_e=c_lin_e[rows], **given),
            blocks.split(0, len(e2c), given["z_mc"].shape[1]),
        )
    )


def _pressure_gradient_levels(_original: Function, *, nlev: int, **given: Any) -> Any:
    """For each edge, side and level: the layer of that cell at the edge's height, and how far its
    middle is. ICON4Py searches in Python's loops."""
    e2c, middles, bounds = given["e2c"], given["z_mc"], given["z_ifc"]
    distances = np.zeros((len(e2c), 2, nlev))
    offsets = np.zeros((len(e2c), 2, nlev), np.int32)

    def fill(rows: slice) -> None:
        cells = e2c[rows]
        columns = middles[cells]
        heights = np.sum(columns * given["c_lin_e"][rows, :, None], axis=1)
        distances[rows] = heights[:, None] - columns
        edge, level = np.nonzero(np.arange(nlev) > given["flat_idx"][rows, None])
        height = heights[edge, level]
        # Deeper than 5 m under the higher cell's ground, the pressure is extrapolated.
        floor = given["topography"][cells].max(axis=1)[edge] - 5.0
        inner = edge + rows.start >= given["horizontal_start_1"]
        height = np.where(inner & (height < floor), floor, height)
        for side in range(2):
            cell = cells[edge, side]
            layer = _layers(bounds, cell, height)
            distances[rows][edge, side, level] = height - middles[cell, layer]
            offsets[rows][edge, side, level] = layer - level

    blocks.each(fill, blocks.split(int(given["horizontal_start"]), len(e2c), nlev))
    return distances, offsets


def _layers(bounds: Any, cell: Any, height: Any) -> Any:
    """By bisection, the highest layer whose bottom is not above `height`, else the lowest."""
    upper, lower = np.zeros_like(cell), np.full_like(cell, bounds.shape[1] - 2)
    while (upper < lower).any():
        middle = (upper + lower) // 2
        under = (height < bounds[cell, middle + 1]) & (upper < lower)
        upper, lower = np.where(under, middle + 1, upper), np.where(under, lower, middle)
    return upper
