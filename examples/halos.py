"""Counts each rank's own and halo points, and the bytes that it receives in a time step.

    python halos.py GRID.nc --ranks 4 --levels 80

The parts come from METIS and the halos from ICON4Py, as in an MPI run. It needs no MPI. ICON4Py
runs no limited-area grid on several ranks, but ICON does, and this counts them by the same rule.
"""

import argparse
import types
from collections.abc import Iterator
from typing import Any

import netCDF4
import numpy as np
import pymetis
from icon4py.model.common import dimension
from icon4py.model.common.decomposition import halo

TABLES = {
    "C2E2C": "neighbor_cell_index",
    "C2E": "edge_of_cell",
    "C2V": "vertex_of_cell",
    "E2C": "adjacent_cell_of_edge",
    "V2C": "cells_of_vertex",
    "V2E": "edges_of_vertex",
}
POINTS = {"cells": dimension.CellDim, "edges": dimension.EdgeDim, "vertices": dimension.VertexDim}

# The most fields that ICON4Py 0.4.1 exchanges in five substeps and one diffusion, by points: those
# on full levels, and those on half levels.
FIELDS = {"cells": (5 * 3 + 2, 5 * 2 + 1), "edges": (5 * 3 + 2, 0), "vertices": (4, 0)}


def divide(grid: str, ranks: int) -> Iterator[Any]:
    """ICON4Py's `DecompositionInfo` of each rank."""
    with netCDF4.Dataset(grid) as file:
        file.set_auto_mask(False)
        tables = {name: np.maximum(file[stored][:].T - 1, -1) for name, stored in TABLES.items()}
    exists = tables["C2E2C"] >= 0
    starts = np.concatenate([[0], np.cumsum(exists.sum(axis=1))])
    _, parts = pymetis.part_graph(ranks, pymetis.CSRAdjacency(starts, tables["C2E2C"][exists]))
    for rank in range(ranks):
        process = types.SimpleNamespace(rank=rank, comm_size=ranks)
        yield halo.IconLikeHaloConstructor(process, tables)(np.array(parts))


def count(grid: str, ranks: int, levels: int) -> None:
    print(f"rank {'own cells':>10}", *(f"{'halo ' + name:>14}" for name in POINTS), " MB received")
    for rank, part in enumerate(divide(grid, ranks)):
        halos = {name: np.count_nonzero(~part.owner_mask(dim)) for name, dim in POINTS.items()}
        values = sum(
            halos[name] * (full * levels + half * (levels + 1))
            for name, (full, half) in FIELDS.items()
        )
        own = np.count_nonzero(part.owner_mask(dimension.CellDim))
        print(f"{rank:4} {own:10}", *(f"{n:14}" for n in halos.values()), f"{values * 8e-6:12.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Halo sizes of a grid on several ranks.")
    parser.add_argument("grid", help="an ICON grid file")
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--levels", type=int, default=80)
    options = parser.parse_args()
    count(options.grid, options.ranks, options.levels)
