"""ICON4Py's dynamical core and diffusion, stepping the baroclinic wave on one backend."""

from typing import Any

import gt4py.next as gtx
import numpy as np
import numpy.typing as npt

from bise.bench.imports import icon4py_extra
from bise.bench.wave import BaroclinicWave

with icon4py_extra():
    from icon4py.model.atmosphere.diffusion import diffusion, diffusion_states
    from icon4py.model.atmosphere.dycore import dycore_states, solve_nonhydro
    from icon4py.model.common import model_backends, utils
    from icon4py.model.common.states import nonhydro_states

_SUBSTEPS = 5
_PROGNOSTICS = ("vn", "w", "rho", "exner", "theta_v")


class Case:
    """Both granules in ICON4Py's default configuration, compiled in every variant it asks for.

    `backend` is a GT4Py backend or a value of ICON4Py's `BACKENDS`. `nonhydrostatic` changes
    fields of the dycore's configuration.
    """

    def __init__(self, wave: BaroclinicWave, backend: Any, **nonhydrostatic: Any) -> None:
        allocator = model_backends.get_allocator(backend)
        grid = wave.grid(allocator)
        self._time_step = wave.time_step
        self._granules = wave.granules(
            backend,
            grid,
            nonhydrostatic=solve_nonhydro.NonHydrostaticConfig(**nonhydrostatic),
            diffusion=diffusion.DiffusionConfig(),
        )
        self.states = utils.TimeStepPair(wave.prognostics(allocator), wave.prognostics(allocator))
        on_device = {"grid": grid, "allocator": allocator}
        self.diagnostics = nonhydro_states.initialize_solve_nonhydro_diagnostic_state(**on_device)
        self.diagnostics.perturbed_exner_at_cells_on_model_levels = wave.perturbed_exner(allocator)
        self._diffusion = diffusion_states.initialize_diffusion_diagnostic_state(**on_device)
        self._fluxes = dycore_states.initialize_prep_advection(**on_device)
        self._at_start = True
        gtx.wait_for_compilation()

    def step(self) -> None:
        """Advance by one time step. On a GPU this returns before the work is done."""
        self.dycore()
        self.diffusion()

    def dycore(self, **changes: Any) -> None:
        """The five substeps that begin a time step. `changes` go to ICON4Py's `time_step`."""
        options = {"second_order_divdamp_factor": 0.0, "lprep_adv": True} | changes
        for substep in range(_SUBSTEPS):
            first, last = substep == 0, substep == _SUBSTEPS - 1
            # As in ICON, a predictor reuses the tendencies of the corrector before it.
            if not (first and self._at_start):
                self.diagnostics.vertical_wind_advective_tendency.swap()
            if not first:
                self.diagnostics.normal_wind_advective_tendency.swap()
            self._granules.solve_nonhydro.time_step(
                diagnostic_state_nh=self.diagnostics,
                prognostic_states=self.states,
                prep_adv=self._fluxes,
                dtime=self._time_step / _SUBSTEPS,
                ndyn_substeps_var=_SUBSTEPS,
                at_initial_timestep=self._at_start,
                at_first_substep=first,
                at_last_substep=last,
                **options,
            )
            self.states.swap()
        self._at_start = False

    def diffusion(self) -> None:
        """The diffusion that ends a time step."""
        self._granules.diffusion.run(self._diffusion, self.states.current, self._time_step)

    def prognostics(self) -> dict[str, npt.NDArray[np.float64]]:
        """Host copies of `vn`, `w`, `rho`, `exner` and `theta_v`, indexed by point and level."""
        state = self.states.current
        return {name: np.array(getattr(state, name).asnumpy()) for name in _PROGNOSTICS}
