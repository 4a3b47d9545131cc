"""The Jablonowski-Williamson baroclinic wave on an ICON grid: static fields and initial state.

All of it is computed once, on the host, so that every backend starts from the same bits.
"""

import dataclasses
import math
import os
import types
from pathlib import Path
from typing import Any

import gt4py.next as gtx
import numpy as np

import bise
from bise.bench import grids
from bise.bench.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.common import (
        dimension,
        exceptions,
        initial_condition,
        model_backends,
        topography,
    )
    from icon4py.model.common.decomposition import definitions as decomposition
    from icon4py.model.common.grid import geometry_config, grid_manager, gridfile, vertical
    from icon4py.model.common.initial_condition.analytical import jablonowski_williamson as jw_state
    from icon4py.model.common.interpolation import interpolation_factory
    from icon4py.model.common.metrics import metrics_factory
    from icon4py.model.common.states import nonhydro_states, prognostic_state, tracer_states
    from icon4py.model.common.topography.analytical import jablonowski_williamson as jw_ground
    from icon4py.model.driver import driver_utils

_HOST = model_backends.get_allocator(None)

# Sound crosses about a quarter of a cell in a substep. On coarse grids the vertical sets the limit.
_SECONDS_PER_METRE = 4e-3
_LONGEST_TIME_STEP = 60.0


class BaroclinicWave:
    """What a `Case` starts from. ICON4Py's factories run their GT4Py programs on `bise.cpu`."""

    def __init__(
        self, grid_file: str | os.PathLike[str], levels: int = 80, *, mountains: bool = False
    ) -> None:
        self._grid_file = Path(grid_file)
        self.cells = grids.check(self._grid_file)
        self._vertical = vertical.VerticalGridConfig(
            levels, model_top_height=23500.0, rayleigh_damping_height=12500.0
        )
        self._manager = self._read_grid(_HOST, keep_skip_values=True)
        areas = self._manager.geometry_fields[gridfile.GeometryName.CELL_AREA].asnumpy()
        self.time_step: float = min(
            _LONGEST_TIME_STEP, _SECONDS_PER_METRE * math.sqrt(areas.mean())
        )
        self._factories = self._create_factories(self._ground(mountains))
        # The factories are lazy. Asking for no granule makes them compute all that granules need.
        self.granules(None, self._manager.grid, nonhydrostatic=None, diffusion=None)
        self._prognostics, self._perturbed_exner = self._initial_state()

    def grid(self, allocator: Any) -> Any:
        """The grid as ICON4Py's own benchmarks use it: only pentagons have missing neighbours."""
        return self._read_grid(allocator, keep_skip_values=False).grid

    def granules(self, backend: Any, grid: Any, *, nonhydrostatic: Any, diffusion: Any) -> Any:
        """ICON4Py's granules for these configurations, with their own copy of the static fields."""
        allocator = model_backends.get_allocator(backend)
        owned = self._manager.decomposition_info.owner_mask(dimension.CellDim)
        return driver_utils.initialize_granules(
            config=types.SimpleNamespace(
                nonhydrostatic=nonhydrostatic,
                diffusion=diffusion,
                tracer_advection=None,
                muphys=None,
            ),
            grid=grid,
            vertical_grid=driver_utils.create_vertical_grid(self._vertical, allocator),
            static_field_factories=types.SimpleNamespace(
                geometry=_CopyingFactory(self._factories.geometry, allocator),
                interpolation=_CopyingFactory(self._factories.interpolation, allocator),
                metrics=_CopyingFactory(self._factories.metrics, allocator),
            ),
            model_time_variables=None,  # Only the physics reads them.
            exchange=decomposition.single_node_exchange,
            owner_mask=gtx.as_field((dimension.CellDim,), owned, allocator=allocator),
            backend=backend,
        )

    def prognostics(self, allocator: Any) -> Any:
        """A copy of the initial prognostic state."""
        state = self._prognostics
        fields = {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
        return type(state)(**{name: _copy(value, allocator) for name, value in fields.items()})

    def perturbed_exner(self, allocator: Any) -> Any:
        """A copy of the initial Exner pressure less the reference atmosphere's."""
        return _copy(self._perturbed_exner, allocator)

    def _read_grid(self, allocator: Any, *, keep_skip_values: bool) -> Any:
        manager = grid_manager.GridManager(self._grid_file.absolute(), self._vertical)
        try:
            manager(allocator=allocator, keep_skip_values=keep_skip_values)
        except (exceptions.IconGridError, ValueError, IndexError) as error:
            raise grids.unusable(self._grid_file, str(error)) from error
        return manager

    def _ground(self, mountains: bool) -> Any:
        if mountains:
            # Wave numbers so high that neighbouring cells differ by hundreds of metres.
            centres = self._manager.coordinates[dimension.CellDim]
            longitude, latitude = centres["lon"].asnumpy(), centres["lat"].asnumpy()
            return 600.0 * (1 + np.sin(137 * longitude) * np.cos(911 * latitude))
        return topography.create(
            config=topography.TopographyConfig(config=jw_ground.JablonowskiWilliamsonConfig()),
            grid_manager=self._manager,
            backend=bise.cpu,
            exchange=decomposition.single_node_exchange,
        )

    def _create_factories(self, ground: Any) -> Any:
        return driver_utils.create_static_field_factories(
            grid_manager=self._manager,
            decomposition_info=self._manager.decomposition_info,
            vertical_grid=driver_utils.create_vertical_grid(self._vertical, _HOST),
            cell_topography=gtx.as_field((dimension.CellDim,), ground),
            backend=bise.cpu,
            process_props=decomposition.SingleNodeProcessProperties(),
            exchange=decomposition.single_node_exchange,
            global_reductions=decomposition.single_node_reductions,
            geometry_config=geometry_config.GeometryConfig(),
            interpolation_config=interpolation_factory.InterpolationConfig(),
            metrics_config=metrics_factory.MetricsConfig(),
        )

    def _initial_state(self) -> tuple[Any, Any]:
        on_host = {"grid": self._manager.grid, "allocator": _HOST}
        prognostics = prognostic_state.initialize_prognostic_state(**on_host)
        diagnostics = nonhydro_states.initialize_solve_nonhydro_diagnostic_state(**on_host)
        initial_condition.create(
            config=initial_condition.InitialConditionConfig(
                config=jw_state.JablonowskiWilliamsonConfig(baroclinic_amplitude=1.0)
            ),
            vertical_config=self._vertical,
            grid=self._manager.grid,
            static_fields=self._factories,
            prognostic_state_now=prognostics,
            tracer_state_now=tracer_states.initialize_tracer_state(**on_host, tracer_config=None),
            solve_nonhydro_diagnostic_state=diagnostics,
            backend=bise.cpu,
            exchange=decomposition.single_node_exchange,
            global_reductions=decomposition.single_node_reductions,
        )
        return prognostics, diagnostics.perturbed_exner_at_cells_on_model_levels


@dataclasses.dataclass(frozen=True)
class _CopyingFactory:
    """One of ICON4Py's field factories, handing out copies made by another allocator."""

    factory: Any
    allocator: Any

    def get(self, *query: Any) -> Any:
        return _copy(self.factory.get(*query), self.allocator)

    def get_int32(self, name: str) -> Any:
        return self.factory.get_int32(name)


def _copy(value: Any, allocator: Any) -> Any:
    if isinstance(value, gtx.Field):
        return gtx.as_field(value.domain, value.asnumpy(), allocator=allocator)
    return value
