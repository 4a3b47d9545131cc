"""A rank's part of a grid: all of it, or what ICON4Py's METIS decomposition gives it."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import bise
from bise.experiments import grids
from bise.parallel.world import World
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common import dimension, exceptions, model_backends
    from icon4py.model.common.decomposition import decomposer, definitions
    from icon4py.model.common.grid import grid_manager

type Values = npt.NDArray[Any]

_HOST = model_backends.get_allocator(None)


class Partition:
    """With several ranks, every method that makes or moves something is collective."""

    def __init__(self, grid_file: Path, vertical: Any, ranks: World) -> None:
        self._grid_file, self._vertical, self.ranks = grid_file, vertical, ranks
        self._cells = grids.describe(grid_file).cells
        self._labels: Values | None = None
        self.properties = definitions.SingleNodeProcessProperties()
        if ranks.size > 1:
            grids.require_divisible(grid_file, ranks.size)
            from icon4py.model.common.decomposition import mpi_decomposition

            self.properties = mpi_decomposition.MPICommProcessProperties(ranks.comm)

    def read(self, *, keep_skip_values: bool) -> Any:
        """ICON4Py's `GridManager` for this part, on the host."""
        manager = grid_manager.GridManager(self._grid_file.absolute(), self._vertical)
        shared = {"decomposer": self._decompose, "process_props": self.properties}
        try:
            manager(_HOST, keep_skip_values, **shared if self.ranks.size > 1 else {})
        except (exceptions.IconGridError, ValueError, IndexError) as error:
            raise grids.unusable(self._grid_file, str(error)) from error
        return manager

    @functools.cached_property
    def layout(self) -> Any:
        """ICON4Py's `DecompositionInfo`, on the host."""
        return self.read(keep_skip_values=True).decomposition_info

    def own_cells(self, values: Values) -> Values:
        """Of a value for each cell of the grid, those of this part and its halo."""
        if self.ranks.size == 1:
            return values
        return np.asarray(values[self.layout.global_index(dimension.CellDim)])

    def owner_mask(self) -> Values:
        if self.ranks.size == 1:
            return np.ones(self._cells, bool)
        return np.asarray(self.layout.owner_mask(dimension.CellDim))

    def exchange(self) -> Any:
        """A new one for each user, since only one of its exchanges can be under way."""
        if self.ranks.size == 1:
            return definitions.single_node_exchange
        from bise.parallel import halos

        return halos.Exchange(self.properties, self.layout)

    def reductions(self) -> Any:
        if self.ranks.size == 1:
            return definitions.single_node_reductions
        from bise.parallel import halos

        return halos.Reductions(self.properties, self.layout)

    def whole(self, field: Any) -> Values:
        """A host copy of a field over the whole grid, from its owners, on every rank."""
        values = np.array(field.asnumpy())
        if self.ranks.size == 1:
            return values
        dim = field.domain.dims[0]
        owned = self.layout.owner_mask(dim)
        places = self.ranks.gather(self.layout.global_index(dim)[owned])
        whole = np.full((sum(map(len, places)), *values.shape[1:]), np.nan, values.dtype)
        for rank, rows in enumerate(places):
            part = values[owned] if rank == self.ranks.rank else whole[rows]
            self.ranks.comm.Bcast(part := np.ascontiguousarray(part), rank)
            whole[rows] = part
        return whole

    def _decompose(self, neighbours: Any, parts: int) -> Any:
        """METIS runs once, though the grid is read for each backend."""
        if self._labels is None:
            self._labels = decomposer.MetisDecomposer()(neighbours, parts)
            if len(np.unique(self._labels)) < parts:
                raise bise.BiseError(f"{self._grid_file.name} is too small for {parts} ranks")
        return self._labels
