"""A case that has not stepped yet, in the form and under the names that ICON gives the bindings.

This undoes what the bindings do on the way in. The values come from the standalone granules
themselves, so both runs start from the same bits.
"""

import enum
from collections.abc import Iterator
from typing import Any

import numpy as np

from bise.experiments.case import Case
from bise.experiments.wave import BaroclinicWave
from bise.fortran import names
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common import dimension
    from icon4py.model.common.grid import horizontal

type Named = Iterator[tuple[str, Any]]


class Arguments:
    """Iterates over names and values. It makes one array at a time, to spare memory."""

    def __init__(self, start: BaroclinicWave, case: Case, nproma: int | None = None) -> None:
        self._start, self._case = start, case
        self._dycore, self._diffusion = case.granules.solve_nonhydro, case.granules.diffusion
        self._grid = self._dycore._grid
        # One block holds all the edges, as when ICON uses the granules. The odd row more keeps the
        # columns from starting on round addresses.
        self.nproma: int = nproma or self._grid.num_edges + 1

    def __iter__(self) -> Named:
        yield from self._horizontal_grid()
        yield from self._geometry()
        yield from self._dycore_fields()
        yield from self._diffusion_fields()
        yield from self._named(self._dycore._config, names.DYCORE_OPTIONS)
        yield from self._named(self._diffusion.config, names.DIFFUSION_OPTIONS)
        yield from self._named(self._case.states.current, names.PROGNOSTICS)
        exner_pr = self._case.diagnostics.perturbed_exner_at_cells_on_model_levels
        yield "exner_pr", self._converted(exner_pr)
        yield "dtime", float(self._start.time_step)
        yield "ndyn_substeps_var", self._start.substeps
        yield "divdamp_fac_o2", float(self._start.options.second_order_divdamp_factor)
        yield "lprep_adv", bool(self._start.options.prepare_advection)

    def _horizontal_grid(self) -> Named:
        grid = self._grid
        for word, dim in (
            ("cell", dimension.CellDim),
            ("edge", dimension.EdgeDim),
            ("vertex", dimension.VertexDim),
        ):
            zones = horizontal._ICON_CONSTANTS_BOUNDS[dim][1] + 1
            starts, ends = np.zeros((2, zones), np.int32)
            for domain in horizontal.get_domains_for_dim(dim):
                zone = horizontal._map_zone_to_icon_array_index(dim, domain.zone)
                starts[zone], ends[zone] = grid.start_index(domain) + 1, grid.end_index(domain)
            yield f"{word}_starts", starts
            yield f"{word}_ends", ends
            yield f"{word[0]}_owner_mask", self._block(np.ones(grid.size[dim], bool))
            yield f"{word[0]}_glb_index", np.arange(1, grid.size[dim] + 1)
        for table in names.TABLES:
            yield table, self._block(grid.get_connectivity(table.upper()).asnumpy() + 1)
        yield from self._named(grid, names.GRID)

    def _geometry(self) -> Named:
        edges, vertical = self._dycore._edge_geometry, self._dycore._vertical_params
        yield from self._named(edges, names.EDGES)
        for pair, components in names.EDGE_PAIRS.items():
            for name, field in zip(components, getattr(edges, pair), strict=True):
                yield name, self._converted(field)
        yield from self._named(self._dycore._cell_params, names.CELLS)
        yield from self._named(vertical.config, names.VERTICAL)
        yield "vct_a", self._converted(vertical.interface_physical_height)

    def _dycore_fields(self) -> Named:
        weights, metrics = self._dycore._interpolation_state, self._dycore._metric_state_nonhydro
        yield from self._named(weights, names.INTERPOLATION)
        yield from self._named(metrics, names.METRICS)
        # ICON stores these with the points last.
        yield "rbf_vec_coeff_e", self._converted(weights.rbf_vec_coeff_e).T
        components = [self._converted(weights.rbf_coeff_1), self._converted(weights.rbf_coeff_2)]
        yield "rbf_vec_coeff_v", np.stack(components, axis=1).T
        # ICON counts these three levels up from the ground.
        yield "wgtfacq_c", self._converted(metrics.wgtfacq_c)[:, ::-1]
        yield "wgtfacq_e", self._converted(metrics.wgtfacq_e)[:, ::-1]
        levels = np.arange(1, self._grid.num_levels + 1, dtype=np.int32)
        yield "vertidx_gradp", self._block(metrics.vertoffset_gradp.asnumpy() + levels)
        yield "nflat_gradp", int(metrics.nflat_gradp) + 1

        distances = metrics.pg_exdist.asnumpy()
        edge, level = np.nonzero(distances)
        if edge.size:
            yield "pg_edgeidx", edge + 1
            yield "pg_vertidx", level + 1
            yield "pg_exdist", distances[edge, level]

    def _diffusion_fields(self) -> Named:
        metrics = self._diffusion._metric_state
        coefficients = metrics.zd_diffcoef.asnumpy()
        cell, level = np.nonzero(coefficients)
        if cell.size:
            # The first row is the point itself, and the other three are its neighbours.
            neighbours = self._grid.get_connectivity("C2E2C").asnumpy()[cell]
            offsets = metrics.zd_vertoffset.asnumpy()[cell, :, level]
            yield "zd_cellidx", np.vstack([cell, neighbours.T]) + 1
            yield "zd_vertidx", np.vstack([level, level + offsets.T]) + 1
            yield "zd_intcoef", metrics.zd_intcoef.asnumpy()[cell, :, level].T
            yield "zd_diffcoef", coefficients[cell, level]

    def _named(self, source: Any, attributes: dict[str, str]) -> Named:
        for name, attribute in attributes.items():
            value = self._converted(getattr(source, attribute))
            # An option that is real in Fortran may have been written as a whole number.
            yield name, float(value) if name in names.REAL_OPTIONS else value

    def _converted(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return value.value
        if not hasattr(value, "domain"):
            return value
        on_levels = value.domain.dims[0] == dimension.KDim
        return value.asnumpy() if on_levels else self._block(value.asnumpy())

    def _block(self, array: Any) -> Any:
        """With `nproma` rows. Reals past the points are NaN, so that a read of one shows."""
        filler = np.nan if array.dtype.kind == "f" else 0
        block = np.full((self.nproma, *array.shape[1:]), filler, array.dtype, order="F")
        block[: len(array)] = array
        return block
