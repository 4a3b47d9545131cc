"""What a moist experiment adds to a case: six tracers, their advection and the microphysics."""

import datetime
import types
from collections.abc import Callable
from typing import Any

import gt4py.next as gtx

from bise.experiments.wave import BaroclinicWave
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.atmosphere.dycore.stencils import compute_airmass
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys import config as muphys
    from icon4py.model.atmosphere.tracer_advection import tracer_advection as advection
    from icon4py.model.atmosphere.tracer_advection import tracer_advection_states
    from icon4py.model.common import dimension, model_backends, model_options, utils
    from icon4py.model.common.metrics import metrics_attributes
    from icon4py.model.common.states import tracer_states
    from icon4py.model.common.utils import data_allocation

_START = datetime.datetime(2000, 1, 1)


def configs(time_step: float) -> dict[str, Any]:
    """Members of the driver's configuration. The microphysics runs in every time step."""
    length = datetime.timedelta(seconds=time_step)
    return {
        "tracer_advection": advection.AdvectionConfig(
            advection.HorizontalAdvectionType.LINEAR_2ND_ORDER,
            advection.HorizontalAdvectionLimiter.POSITIVE_DEFINITE,
            advection.VerticalAdvectionType.PPM_3RD_ORDER,
            advection.VerticalAdvectionLimiter.SEMI_MONOTONIC,
        ),
        "muphys": muphys.MuphysConfig(),
        "driver": types.SimpleNamespace(dtime=length, start_of_simulation=_START),
    }


class Moisture:
    """`fluxes` are those that the dycore sums up."""

    def __init__(self, wave: BaroclinicWave, backend: Any, grid: Any, fluxes: Any) -> None:
        allocator = model_backends.get_allocator(backend)

        def initial() -> Any:
            names = tracer_states.TracerConfig.all().active_names
            return tracer_states.TracerState(
                **{name: wave.field(f"tracers/{name}", allocator) for name in names}
            )

        self.tracers = utils.TimeStepPair(initial(), initial())
        self.diagnostics = tracer_advection_states.initialize_advection_diagnostic_state(
            grid=grid, allocator=allocator
        )
        self.fluxes = tracer_advection_states.AdvectionPrepAdvState(
            vn_traj=fluxes.vn_traj,
            mass_flx_me=fluxes.mass_flx_me,
            mass_flx_ic=fluxes.dynamical_vertical_mass_flux_at_cells_on_half_levels,
        )
        self.length = datetime.timedelta(seconds=wave.time_step)
        self.end = _START + self.length
        shallow = data_allocation.constant_field(grid, 1.0, dimension.KDim, allocator=allocator)
        thickness = wave.field(f"metrics/{metrics_attributes.DDQZ_Z_FULL}", allocator)
        cells, levels = gtx.int32(grid.num_cells), gtx.int32(grid.num_levels)
        self.air_mass = model_options.setup_program(
            program=compute_airmass.compute_airmass,
            backend=backend,
            constant_args={"ddqz_z_full_in": thickness, "deepatmo_t1mc_in": shallow},
            horizontal_sizes={"horizontal_start": gtx.int32(0), "horizontal_end": cells},
            vertical_sizes={"vertical_start": gtx.int32(0), "vertical_end": levels},
            offset_provider={},
        )

    def advect(self, run: Callable[..., None]) -> None:
        """`run` stands for the granule's method. Afterwards `tracers.current` is the newest."""
        for now in self.tracers.current.active_fields():
            run(
                diagnostic_state=self.diagnostics,
                prep_adv=self.fluxes,
                p_tracer_now=now.field,
                p_tracer_new=getattr(self.tracers.next, now.name),
                dtime=self.length.total_seconds(),
            )
        self.tracers.swap()

    def precipitate(self, run: Callable[..., None], state: Any) -> None:
        run(
            prognostic=state,
            tracers=self.tracers.current,
            dtime=self.length,
            simulation_current_datetime=self.end,
        )
