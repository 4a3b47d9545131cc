"""The options of the model in an experiment, as plain values. Nothing here imports ICON4Py."""

import dataclasses
from collections.abc import Mapping

type Value = bool | int | float | str
type Section = Mapping[str, Value]

# Each names the fields of one of ICON4Py's configuration classes.
SECTIONS = ("vertical", "metrics", "interpolation", "initial_state", "dycore", "diffusion")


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


#: Those of a benchmark from a grid alone.
PLAIN = Options(vertical={"model_top_height": 23500.0, "rayleigh_damping_height": 12500.0})
