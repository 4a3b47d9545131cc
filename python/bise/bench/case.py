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

    `backend` is a GT4Py backend or a value of ICON4Py's `BACKENDS`.
    """

    def __init__(self, wave: BaroclinicWave, backend: Any) -> None:
        allocator = model_backends.get_allocator(backend)
        grid = wave.grid(allocator)
        self._time_step = wave.time_step
        self._granules = wave.granules(
            backend,
            grid,
            nonhydrostatic=solve_nonhydro.NonHydrostaticConfig(),
            diffusion=diffusion.DiffusionConfig(),
        )
        self._states = utils.TimeStepPair(wave.prognostics(allocator), wave.prognostics(allocator))
        on_device = {"grid": grid, "allocator": allocator}
        self._dycore = nonhydro_states.initialize_solve_nonhydro_diagnostic_state(**on_device)
        self._dycore.perturbed_exner_at_cells_on_model_levels = wave.perturbed_exner(allocator)
        self._diffusion = diffusion_states.initialize_diffusion_diagnostic_state(**on_device)
        self._fluxes = dycore_states.initialize_prep_advection(**on_device)
        self._at_start = True
        gtx.wait_for_compilation()

    def step(self) -> None:
        """Advance by one time step. On a GPU this returns before the work is done."""
        self.dycore()
        self.diffusion()

    def dycore(self) -> None:
        """The five substeps that begin a time step."""
        for substep in range(_SUBSTEPS):
            first, last = substep == 0, substep == _SUBSTEPS - 1
            # As in ICON, a predictor reuses the tendencies of the corrector before it.
            if not (first and self._at_start):
                self._dycore.vertical_wind_advective_tendency.swap()
            if not first:
                self._dycore.normal_wind_advective_tendency.swap()
            self._granules.solve_nonhydro.time_step(
                diagnostic_state_nh=self._dycore,
                prognostic_states=self._states,
                prep_adv=self._fluxes,
                second_order_divdamp_factor=0.0,
                dtime=self._time_step / _SUBSTEPS,
                ndyn_substeps_var=_SUBSTEPS,
                at_initial_timestep=self._at_start,
                lprep_adv=True,
                at_first_substep=first,
                at_last_substep=last,
            )
            self._states.swap()
        self._at_start = False

    def diffusion(self) -> None:
        """The diffusion that ends a time step."""
        self._granules.diffusion.run(self._diffusion, self._states.current, self._time_step)

    def prognostics(self) -> dict[str, npt.NDArray[np.float64]]:
        """Host copies of `vn`, `w`, `rho`, `exner` and `theta_v`, indexed by point and level."""
        state = self._states.current
        return {name: np.array(getattr(state, name).asnumpy()) for name in _PROGNOSTICS}
