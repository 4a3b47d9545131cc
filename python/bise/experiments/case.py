"""ICON4Py's dynamical core and diffusion, stepping the baroclinic wave on one backend."""

import copy
import dataclasses
import re
import types
from collections.abc import Iterator, Mapping
from typing import Any, Self

import gt4py.next as gtx
import numpy as np
import numpy.typing as npt

from bise.activation import granules
from bise.experiments import configs
from bise.experiments.wave import BaroclinicWave
from bise.patches.icon4py.imports import icon4py_extra
from bise.patches.icon4py.time_loop import TimeLoop

with icon4py_extra():
    from icon4py.model.atmosphere.diffusion import diffusion_states
    from icon4py.model.atmosphere.dycore import dycore_states
    from icon4py.model.common import dimension, model_backends, utils
    from icon4py.model.common.states import nonhydro_states

_PROGNOSTICS = ("vn", "w", "rho", "exner", "theta_v")
# Tendencies and increments that the granules only read.
_INPUTS = re.compile("grf_tend_|_iau_increment|_due_to_slow_physics")


@dataclasses.dataclass(frozen=True)
class Saved:
    """What `Case.restore` needs."""

    copies: tuple[tuple[Any, Any], ...]
    pairs: tuple[tuple[Any, Any], ...]
    max_vertical_cfl: Any
    at_start: bool

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for _, values in self.copies)


class Case:
    """Both granules with the options of `wave`, compiled in every variant it asks for.

    `backend` is a GT4Py backend or a value of ICON4Py's `BACKENDS`. `nonhydrostatic` changes
    fields of the dycore's configuration.
    """

    def __init__(self, wave: BaroclinicWave, backend: Any, **nonhydrostatic: Any) -> None:
        allocator = model_backends.get_allocator(backend)
        grid = wave.grid(allocator)
        self.time_step, self._options = wave.time_step, wave.options
        self.substeps = wave.substeps
        self._partition = wave.partition
        self.exchange = wave.partition.exchange()
        # Kernels do not depend on the size of a part, so the other ranks find them in the cache.
        with wave.partition.ranks.first_rank_first():
            self.granules = wave.granules(
                backend,
                grid,
                nonhydrostatic=configs.make("dycore", wave.options, wave.levels, **nonhydrostatic),
                diffusion=configs.make("diffusion", wave.options, wave.levels),
                exchange=self.exchange,
            )
            gtx.wait_for_compilation()
        self.states = utils.TimeStepPair(wave.prognostics(allocator), wave.prognostics(allocator))
        on_device = {"grid": grid, "allocator": allocator}
        self.diagnostics = nonhydro_states.initialize_solve_nonhydro_diagnostic_state(**on_device)
        self.diagnostics.perturbed_exner_at_cells_on_model_levels = wave.perturbed_exner(allocator)
        self._diffusion = diffusion_states.initialize_diffusion_diagnostic_state(**on_device)
        self._fluxes = dycore_states.initialize_prep_advection(**on_device)
        self._clock = types.SimpleNamespace(at_start=True)
        self._whole_steps: dict[str, Any] = {}

    def as_whole_steps(self) -> Self:
        """The same granules and state, stepped through `bise.whole_step` with scratch declared.

        This case stays plain, and the two may take turns.
        """
        whole = copy.copy(self)
        whole._whole_steps = {
            "dycore": granules.wrap_dycore(self.granules.solve_nonhydro),
            "diffusion": granules.wrap_diffusion(self.granules.diffusion),
        }
        return whole

    def entry_point(self, granule: str) -> Any:
        """What takes a substep of the `dycore`, or runs the `diffusion`."""
        if self._whole_steps:
            return self._whole_steps[granule]
        own = self.granules
        return own.solve_nonhydro.time_step if granule == "dycore" else own.diffusion.run

    def step(self) -> None:
        """Advance by one time step. On a GPU this returns before the work is done."""
        loop = self._loop(range(self.substeps), {})
        loop.step(self.states, self.diagnostics, self._fluxes, self._diffusion)
        self._clock.at_start = False
        self._exchange_for_physics()

    def dycore(self, **changes: Any) -> None:
        """The substeps that begin a time step. `changes` go to ICON4Py's `time_step`."""
        self._take(range(self.substeps), changes)

    def substep(self, index: int, **changes: Any) -> None:
        """One substep of the dycore, counted from 0."""
        self._take(range(index, index + 1), changes)

    def diffusion(self) -> None:
        """The diffusion that ends a time step."""
        self.entry_point("diffusion")(self._diffusion, self.states.current, self.time_step)
        self._exchange_for_physics()

    def _take(self, part: range, changes: dict[str, Any]) -> None:
        self._loop(part, changes).dycore(self.states, self.diagnostics, self._fluxes)
        self._clock.at_start &= part.stop != self.substeps

    def _loop(self, part: range, changes: dict[str, Any]) -> TimeLoop:
        options = {
            "second_order_divdamp_factor": self._options.second_order_divdamp_factor,
            "lprep_adv": self._options.prepare_advection,
        }
        return TimeLoop(
            self.entry_point("dycore"),
            self.entry_point("diffusion"),
            options | changes,
            time_step=self.time_step,
            substeps=self.substeps,
            part=part,
            at_start=self._clock.at_start,
        )

    def _exchange_for_physics(self) -> None:
        if self.granules.diffusion.config.iforcing:
            # Diffusion then leaves these halos to the physics, which does not run here.
            state = self.states.current
            self.exchange.exchange(dimension.CellDim, state.theta_v, state.exner, state.w)

    def prognostics(self) -> dict[str, npt.NDArray[np.float64]]:
        """Host copies of `vn`, `w`, `rho`, `exner` and `theta_v`, indexed by point and level.

        Every rank gets those of the whole grid.
        """
        state = self.states.current
        return {name: self._partition.whole(getattr(state, name)) for name in _PROGNOSTICS}

    def changing(self) -> dict[str, Any]:
        """Every field that a step may write, by a path such as `states.0.vn`."""
        dycore = self.granules.solve_nonhydro
        scratch = {
            "diffusion_diagnostics": self._diffusion,
            "dycore": dycore,
            "dycore.intermediate_fields": dycore.intermediate_fields,
            "dycore.velocity_advection": dycore.velocity_advection,
            "diffusion": self.granules.diffusion,
        }
        return self._carried() | dict(_fields(scratch))

    def lasting(self) -> dict[str, Any]:
        """The arrays of the changing fields that are not scratch, and of the CFL number."""
        scratch = (
            *granules.dycore_scratch(self.granules.solve_nonhydro).values(),
            *granules.diffusion_scratch(self.granules.diffusion).values(),
        )
        return {
            path: field.ndarray
            for path, field in self.changing().items()
            if not any(field is each for each in scratch)
        } | {"diagnostics.max_vertical_cfl": self.diagnostics.max_vertical_cfl}

    def save(self, *, on_host: bool = False) -> Saved:
        """Copy what one substep leaves for the next. The rest is written before it is read."""
        pairs = (
            self.states,
            self.diagnostics.normal_wind_advective_tendency,
            self.diagnostics.vertical_wind_advective_tendency,
        )
        return Saved(
            copies=tuple(
                (field, np.array(field.asnumpy()) if on_host else field.ndarray.copy(order="K"))
                for field in self._carried().values()
            ),
            pairs=tuple((pair, pair.first) for pair in pairs),
            max_vertical_cfl=self.diagnostics.max_vertical_cfl.copy(),
            at_start=self._clock.at_start,
        )

    def restore(self, saved: Saved) -> None:
        """Return to where `save` was called. Fields keep their addresses."""
        for field, values in saved.copies:
            field.ndarray[...] = field.array_ns.asarray(values)
        for pair, first in saved.pairs:
            if pair.first is not first:
                pair.swap()
        self.diagnostics.max_vertical_cfl = saved.max_vertical_cfl.copy()
        self._clock.at_start = saved.at_start

    def _carried(self) -> dict[str, Any]:
        owners = {"states": self.states, "diagnostics": self.diagnostics, "fluxes": self._fluxes}
        return {path: field for path, field in _fields(owners) if not _INPUTS.search(path)}


def _fields(owners: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The fields that the named `owners` are or hold, directly or in pairs."""
    for name, owner in owners.items():
        if isinstance(owner, gtx.Field):
            yield f"{prefix}{name}", owner
        elif isinstance(owner, utils.Pair):
            yield from _fields(dict(enumerate(owner)), f"{prefix}{name}.")
        else:
            members = vars(owner).items()
            held = {key: each for key, each in members if isinstance(each, gtx.Field | utils.Pair)}
            yield from _fields(held, f"{prefix}{name}.")
