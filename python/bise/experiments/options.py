"""The options of the model in an experiment, as plain values. Nothing here imports ICON4Py."""

import dataclasses
from collections.abc import Mapping

type Value = bool | int | float | str
type Section = Mapping[str, Value]

# Each names the fields of one of ICON4Py's configuration classes.
SECTIONS = ("vertical", "metrics", "interpolation", "initial_state", "dycore", "diffusion")
# Options of the dycore that other sections have too. They must agree, so only `dycore` holds them.
SHARED = {
    "max_nudging_coefficient": ("interpolation", "diffusion"),
    "divdamp_type": ("metrics",),
    "igradp_method": ("metrics",),
    "rayleigh_type": ("metrics",),
}
SUBSTEPS = range(1, 101)

# Sound crosses about a quarter of a cell in a substep. On coarse grids the vertical sets the limit.
_SECONDS_PER_METRE = 4e-3
_LONGEST_TIME_STEP = 60.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What a section leaves out has ICON4Py's default."""

    vertical: Section = dataclasses.field(default_factory=dict)
    metrics: Section = dataclasses.field(default_factory=dict)
    interpolation: Section = dataclasses.field(default_factory=dict)
    initial_state: Section = dataclasses.field(default_factory=dict)
    dycore: Section = dataclasses.field(default_factory=dict)
    diffusion: Section = dataclasses.field(default_factory=dict)
    #: In seconds. Without one, it follows from the grid's spacing.
    time_step: float | None = None
    substeps: int = 5
    second_order_divdamp_factor: float = 0.0
    prepare_advection: bool = True
    #: Whether six tracers are advected, and the microphysics runs.
    moist: bool = False

    def as_values(self) -> dict[str, object]:
        """What identifies them. A dry experiment's are those that stored references know."""
        return {k: v for k, v in dataclasses.asdict(self).items() if k != "moist" or v}

    def time_step_for(self, spacing: float) -> float:
        return self.time_step or min(_LONGEST_TIME_STEP, _SECONDS_PER_METRE * spacing)


#: Those of a benchmark from a grid alone.
PLAIN = Options(vertical={"model_top_height": 23500.0, "rayleigh_damping_height": 12500.0})
