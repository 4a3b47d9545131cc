"""The moist model in ICON4Py's driver, set up once to run several times from one state.

`whole_step_identity.py --moist` compares such runs.
"""

import copy
import dataclasses
import itertools
import tempfile
import zlib
from pathlib import Path
from typing import Any

import moist_model
import netCDF4
import numpy as np
import snapshot

import bise
from bise.activation import granules, ranks
from bise.experiments.partition import Partition
from bise.experiments.static_fields import water
from bise.parallel import world
from bise.patches.icon4py import compiling, imports

# More substeps than the experiment's own, in turn for each time step. Each change needs a plan.
EXTRA_SUBSTEPS = (0, 0, 0, 1, 1)
# ICON4Py gives a CFL number only to points that are above 0.65.
_UPDRAFT_CFL = 1.5
_UPDRAFT_SPACING = 97


class MoistCase:
    def __init__(
        self, grid: Path, levels: int, backend: Any, steps: int, among: world.World | None = None
    ) -> None:
        self._grid, self._ranks = grid, among or world.current()
        ranks.install()
        self.writes_output = not imports.stand_ins().keys() & {"cftime", "uxarray", "zarr"}
        with tempfile.TemporaryDirectory() as folder, compiling.watched(on_demand=True):
            options = moist_model.experiment(levels, steps, Path(folder) / "unused")
            # Half of the default, which is unstable on a small limited area within 40 time steps.
            dycore = moist_model.config.solve_nh.NonHydrostaticConfig(
                fourth_order_divdamp_factor=0.00125
            )
            options = dataclasses.replace(options, nonhydrostatic=dycore)
            self.process = Partition(grid, options.vertical_grid, self._ranks).properties
            self.model, self.states = moist_model.set_up(grid, backend, options, self.process)
        extra = itertools.islice(itertools.cycle(EXTRA_SUBSTEPS), steps)
        self.substeps = [options.driver.ndyn_substeps + more for more in extra]

    def scratch(self) -> dict[str, Any]:
        return snapshot.scratch(self.model.granules)

    def fields(self) -> dict[str, Any]:
        """Host copies of every field of the states and the granules."""
        found = snapshot.fields({"states": self.states, "granules": self.model.granules})
        return {path: np.array(field.asnumpy()) for path, field in found.items()}

    def prognostics(self) -> dict[str, Any]:
        found = vars(self.states.prognostics.current) | vars(self.states.tracers.current)
        return {name: np.array(field.asnumpy()) for name, field in found.items()}

    def save(self) -> snapshot.Snapshot:
        model = self.model
        clock = model.model_time_variables
        return snapshot.Snapshot({"states": self.states, "own": model.granules, "clock": clock})

    def run(self, *, whole: bool, updrafts: bool = True) -> tuple[dict[str, Any], int]:
        """The driver's time loop: its fields, output and CFL numbers, and how many kernels ran."""
        model, numbers = copy.copy(self.model), []
        if whole:  # As `bise run --whole-step` does. Restoring a snapshot undoes it.
            own = model.granules
            own.solve_nonhydro.time_step = granules.wrap_dycore(own.solve_nonhydro)
            own.diffusion.run = granules.wrap_diffusion(own.diffusion)
            model._integrate_one_time_step = granules.wrap_time_step(model)
        adjust = model._adjust_ndyn_substeps_var

        def between_steps(diagnostics: Any) -> None:
            numbers.append(float(diagnostics.max_vertical_cfl))
            adjust(diagnostics)
            ahead = self.substeps[len(numbers) :]
            if ahead:
                model.model_time_variables.update_ndyn_substeps(ahead[0])
            if updrafts and len(ahead) == 1:  # So late that it cannot blow up.
                self._add_updrafts(model.model_time_variables.substep_timestep)

        model._adjust_ndyn_substeps_var = between_steps
        with tempfile.TemporaryDirectory() as own_folder:
            folder = Path(self._ranks.gather(own_folder)[0])
            model.io_monitor = self._monitor(folder) if self.writes_output else None
            before = bise.statistics().launches
            model.time_integration(self.states)
            launches = bise.statistics().launches - before
            output = _read(folder) if self.writes_output and not self._ranks.rank else {}
        return self.fields() | output | {"max_vertical_cfl": np.array(numbers)}, launches

    def _add_updrafts(self, substep: float) -> None:
        """On the lowest level for which ICON4Py takes the CFL number."""
        thickness = self.model.static_field_factories.metrics.get(water.metrics.DDQZ_Z_HALF)
        w = self.states.prognostics.current.w
        points = np.s_[::_UPDRAFT_SPACING, w.shape[1] - 5]
        w.ndarray[points] = _UPDRAFT_CFL * thickness.ndarray[points] / substep

    def _monitor(self, folder: Path) -> Any:
        model, io = self.model, moist_model.driver.common_io
        return moist_model.driver.driver_io.create_io_monitor(
            output_path=folder,
            grid_file_path=self._grid,
            grid=model.grid,
            vertical_grid=model.static_field_factories.metrics._vertical_grid,
            dtime=model.config.driver.dtime,
            output_backend=io.OutputBackend.NETCDF,
            output_mode=io.OutputMode.GATHER,
            process_props=self.process,
            decomposition_info=model.decomposition_info,
        )


def _read(folder: Path) -> dict[str, Any]:
    """A checksum for each record of each variable, since the files are large."""
    found = {}
    for path in sorted(folder.glob("*_output_*.nc")):
        with netCDF4.Dataset(path) as file:
            file.set_auto_mask(False)
            for name, variable in file.variables.items():
                sums = [zlib.crc32(record.tobytes()) for record in np.atleast_1d(variable[:])]
                found.setdefault(f"output.{name}", []).extend(sums)
    if not found:
        raise bise.BiseError("the driver wrote no output")
    return {name: np.array(sums) for name, sums in found.items()}
