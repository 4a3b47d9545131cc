"""The time step of ICON4Py's driver, on granules that Bise has set up, whole or in parts.

The driver's own set-up is left out, and so are its timers, which keep every sample, and what it
does between time steps: waiting for the device, and adapting the substeps to the CFL number.
"""

import collections
import contextlib
import enum
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from bise.patches import Patch
from bise.patches.icon4py.imports import private_instance

_DRIVER = "icon4py.model.driver.driver"

PATCH = Patch(
    "ICON4Py",
    "run the driver's time step in parts",
    expects={
        _DRIVER: "driver_states",
        f"{_DRIVER}:Icon4pyDriver": (
            "_is_first_substep _is_last_substep _second_order_divdamp_factor"
        ),
        f"{_DRIVER}:Icon4pyDriver._do_dyn_substepping": (
            "solve_nonhydro_diagnostic_state prognostic_states prep_adv"
        ),
        f"{_DRIVER}:Icon4pyDriver._integrate_one_time_step": (
            "diffusion_diagnostic_state solve_nonhydro_diagnostic_state prognostic_states prep_adv "
            "tracer_advection_diagnostic_state tracers tracer_prep_adv"
        ),
    },
    load=private_instance,
)
PATCH.check()

_driver: Any = private_instance(_DRIVER)
# The real module imports the physics, and the loop takes only these names from it.
_driver.driver_states = SimpleNamespace(
    DriverTimers=enum.Enum("Timers", "SOLVE_NH SOLVE_NH_FIRST_STEP DIFFUSION DIFFUSION_FIRST_STEP")
)
_NO_TIMERS = SimpleNamespace(timers=collections.defaultdict(contextlib.nullcontext))
_NO_TRACERS = SimpleNamespace(swap=lambda: None)
# Bise runs the diffusion even where it leaves the wind alone.
_ALWAYS = SimpleNamespace(apply_to_horizontal_wind=True)


class TimeLoop(_driver.Icon4pyDriver):  # type: ignore[misc]
    """Takes the substeps in `part`, of the `substeps` that a time step has.

    `dycore` and `diffusion` stand for the granules' methods. `arguments` go to each call of the
    former, in place of the driver's.
    """

    def __init__(
        self,
        dycore: Callable[..., None],
        diffusion: Callable[..., None],
        arguments: Mapping[str, Any],
        *,
        time_step: float,
        substeps: int,
        part: range,
        at_start: bool,
    ) -> None:
        self._substeps, self._part = substeps, part
        arguments = {"ndyn_substeps_var": substeps, **arguments}
        self.granules = SimpleNamespace(
            solve_nonhydro=SimpleNamespace(time_step=lambda **given: dycore(**given | arguments)),
            diffusion=SimpleNamespace(run=diffusion, config=_ALWAYS),
            tracer_advection=None,
            physics=None,
        )
        self.model_time_variables = SimpleNamespace(
            dtime_in_seconds=time_step,
            substep_timestep=time_step / substeps,
            ndyn_substeps_var=len(part),
            is_first_step_in_simulation=at_start,
        )
        settings = SimpleNamespace(do_prep_adv=None, enable_statistics_logging=False)
        self.config = SimpleNamespace(driver=settings, nonhydrostatic=True)
        self.timer_collection = _NO_TIMERS

    def step(self, states: Any, diagnostics: Any, fluxes: Any, diffusion_diagnostics: Any) -> None:
        self._integrate_one_time_step(
            diffusion_diagnostic_state=diffusion_diagnostics,
            solve_nonhydro_diagnostic_state=diagnostics,
            tracer_advection_diagnostic_state=None,
            prognostic_states=states,
            tracers=_NO_TRACERS,
            prep_adv=fluxes,
            tracer_prep_adv=None,
        )

    def dycore(self, states: Any, diagnostics: Any, fluxes: Any) -> None:
        """Afterwards `states.current` is the newest, as it is after `step`."""
        self._do_dyn_substepping(diagnostics, states, fluxes)
        if self._is_last_substep(-1):
            states.swap()

    def _is_first_substep(self, step_nr: int) -> bool:
        return self._part[step_nr] == 0

    def _is_last_substep(self, step_nr: int) -> bool:
        return self._part[step_nr] == self._substeps - 1

    def _second_order_divdamp_factor(self) -> None:
        """It is among the `arguments`, as `lprep_adv` is. The driver's follows the calendar."""
