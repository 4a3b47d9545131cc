"""The Jablonowski-Williamson baroclinic wave on an ICON grid: static fields and initial state.

All of it is computed once, on the host, and kept on disk, so that every backend and every run
starts from the same bits.
"""

import dataclasses
import gc
import os
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gt4py.next as gtx

import bise
from bise.bench import grids
from bise.bench.imports import driver_utils, icon4py_extra
from bise.experiments import configs, identity, store, topography
from bise.experiments.options import PLAIN, SHARED, Options

with icon4py_extra():
    from icon4py.model.common import dimension, exceptions, model_backends, type_alias
    from icon4py.model.common.decomposition import definitions as decomposition
    from icon4py.model.common.grid import grid_manager
    from icon4py.model.common.metrics import metrics_attributes
    from icon4py.model.common.states import prognostic_state

_HOST = model_backends.get_allocator(None)
_DIMENSIONS = {dim.value: dim for dim in vars(dimension).values() if isinstance(dim, gtx.Dimension)}
_REFUSALS = (
    exceptions.InvalidConfigError,
    exceptions.InvalidComputationError,
    ArithmeticError,
    IndexError,
    ValueError,
)


class BaroclinicWave:
    """What a `Case` starts from. ICON4Py's factories run their GT4Py programs on `bise.cpu`.

    `ground` is the height of each cell, in place of the wave's own or of `mountains`.
    """

    def __init__(
        self,
        grid_file: str | os.PathLike[str],
        levels: int = 80,
        *,
        mountains: bool = False,
        ground: topography.Heights | None = None,
        options: Options = PLAIN,
    ) -> None:
        self._grid_file = Path(grid_file)
        self.cells = grids.check(self._grid_file)
        self.levels = levels
        self.options = options
        self.substeps = options.substeps
        self.time_step = options.time_step_for(grids.describe(self._grid_file).spacing)
        self._vertical = configs.make("vertical", options, levels)
        if ground is None:
            kind = "rough" if mountains else "jablonowski_williamson"
            ground = topography.synthetic(kind, self._grid_file)
        key = identity.of_values(
            identity.of_software(),
            identity.of_grid(self._grid_file),
            identity.of_array(ground),
            type_alias.precision,
            levels,
            [options.vertical, options.metrics, options.interpolation, options.initial_state],
            [options.dycore.get(name) for name in SHARED],
        )
        cached = store.load(key)
        self.from_cache = cached is not None
        #: Why the fields could not be stored, if so.
        self.not_cached: str | None = None
        #: The static fields and the initial state, by names such as `metrics/wgtfac_c`.
        self.arrays = cached or self._compute(key, ground)

    def grid(self, allocator: Any) -> Any:
        """The grid as ICON4Py's own benchmarks use it: only pentagons have missing neighbours."""
        return self._read_grid(allocator, keep_skip_values=False).grid

    def granules(self, backend: Any, grid: Any, *, nonhydrostatic: Any, diffusion: Any) -> Any:
        """ICON4Py's granules for these configurations, with their own copy of the static fields."""
        allocator = model_backends.get_allocator(backend)
        factories = {
            source: _StoredFactory(self.arrays, source, allocator)
            for source in ("geometry", "interpolation", "metrics")
        }
        return self._wire(
            types.SimpleNamespace(**factories), backend, grid, nonhydrostatic, diffusion
        )

    def prognostics(self, allocator: Any) -> Any:
        """A copy of the initial prognostic state."""
        state = _StoredFactory(self.arrays, "state", allocator)
        names = [field.name for field in dataclasses.fields(prognostic_state.PrognosticState)]
        return prognostic_state.PrognosticState(**{name: state.get(name) for name in names})

    def perturbed_exner(self, allocator: Any) -> Any:
        """A copy of the initial Exner pressure less the reference atmosphere's."""
        exner = self.arrays["state/exner"]
        reference = self.arrays[f"metrics/{metrics_attributes.EXNER_REF_MC}"]
        return _copy(store.Array(exner.values - reference.values, exner.axes), allocator)

    def _compute(self, key: str, ground: topography.Heights) -> dict[str, store.Array]:
        from bise.experiments import static_fields

        manager = self._read_grid(_HOST, keep_skip_values=True)
        # The factories are lazy. Asking for no granule makes them compute all that granules need.
        try:
            arrays = static_fields.compute(
                manager,
                self._vertical,
                ground,
                self.options,
                lambda factories: self._wire(factories, None, manager.grid, None, None),
            )
        except _REFUSALS as error:
            raise bise.BiseError(
                f"ICON4Py cannot set up the static fields of {self._grid_file.name} with "
                f"{self.levels} levels: {error}"
            ) from error
        gc.collect()  # The factories refer to each other, and hold more than they hand out.
        self.not_cached = store.save(key, arrays)
        # Mapped from the file, they take no memory that the system cannot reclaim.
        return store.load(key) or arrays

    def _wire(
        self, factories: Any, backend: Any, grid: Any, nonhydrostatic: Any, diffusion: Any
    ) -> Any:
        allocator = model_backends.get_allocator(backend)
        owned = gtx.full({dimension.CellDim: self.cells}, True, dtype=bool, allocator=allocator)
        return driver_utils().initialize_granules(
            config=types.SimpleNamespace(
                nonhydrostatic=nonhydrostatic,
                diffusion=diffusion,
                tracer_advection=None,
                muphys=None,
            ),
            grid=grid,
            vertical_grid=driver_utils().create_vertical_grid(self._vertical, allocator),
            static_field_factories=factories,
            model_time_variables=None,  # Only the physics reads them.
            exchange=decomposition.single_node_exchange,
            owner_mask=owned,
            backend=backend,
        )

    def _read_grid(self, allocator: Any, *, keep_skip_values: bool) -> Any:
        manager = grid_manager.GridManager(self._grid_file.absolute(), self._vertical)
        try:
            manager(allocator=allocator, keep_skip_values=keep_skip_values)
        except (exceptions.IconGridError, ValueError, IndexError) as error:
            raise grids.unusable(self._grid_file, str(error)) from error
        return manager


class _StoredFactory:
    """In place of one of ICON4Py's field factories. It copies each field once."""

    def __init__(self, arrays: Mapping[str, store.Array], source: str, allocator: Any) -> None:
        self._arrays, self._source, self._allocator = arrays, source, allocator
        self._copies: dict[str, Any] = {}

    def get(self, name: str, _kind: Any = None) -> Any:
        if name not in self._copies:
            self._copies[name] = _copy(self._arrays[f"{self._source}/{name}"], self._allocator)
        return self._copies[name]

    get_int32 = get


def _copy(array: store.Array, allocator: Any) -> Any:
    if not array.axes:
        return array.values[()]
    spans = zip(array.axes, array.values.shape, strict=True)
    domain = {_DIMENSIONS[name]: (start, start + size) for (name, start), size in spans}
    return gtx.as_field(gtx.domain(domain), array.values, allocator=allocator)
