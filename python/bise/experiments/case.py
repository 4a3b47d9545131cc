"""ICON4Py's granules, stepping the baroclinic wave on one backend."""

import copy
import dataclasses
import functools
import operator
import re
import types
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import gt4py.next as gtx
import numpy as np
import numpy.typing as npt

import bise
from bise.activation import granules
from bise.experiments import configs
from bise.experiments.wave import BaroclinicWave
from bise.patches.icon4py import exchanges
from bise.patches.icon4py.imports import icon4py_extra
from bise.patches.icon4py.time_loop import TimeLoop

with icon4py_extra():
    from icon4py.model.atmosphere.diffusion import diffusion_states
    from icon4py.model.atmosphere.dycore import dycore_states
    from icon4py.model.common import dimension, model_backends, utils
    from icon4py.model.common.states import nonhydro_states

if TYPE_CHECKING:
    from bise.experiments.moisture import Moisture

_PROGNOSTICS = ("vn", "w", "rho", "exner", "theta_v")
_METHODS = {
    "dycore": "solve_nonhydro.time_step",
    "diffusion": "diffusion.run",
    "tracer": "tracer_advection.run",
    "microphysics": "physics.run",
}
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
    """The granules with the options of `wave`, compiled in every variant it asks for.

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
        on_device = {"grid": grid, "allocator": allocator}
        self._fluxes = dycore_states.initialize_prep_advection(**on_device)
        self.parts: tuple[str, ...] = ("dycore", "diffusion")
        """The methods that take a time step between them, a granule each."""
        self.moisture: Moisture | None = None
        moist_configs = {}
        # Kernels do not depend on the size of a part, so the other ranks find them in the cache.
        with wave.partition.ranks.first_rank_first():
            if wave.options.moist:
                from bise.experiments import moisture

                self.parts += ("tracers", "microphysics")
                self.moisture = moisture.Moisture(wave, backend, grid, self._fluxes)
                moist_configs = moisture.configs(wave.time_step)
            self.granules = wave.granules(
                backend,
                grid,
                nonhydrostatic=configs.make("dycore", wave.options, wave.levels, **nonhydrostatic),
                diffusion=configs.make("diffusion", wave.options, wave.levels),
                exchange=self.exchange,
                **moist_configs,
            )
            gtx.wait_for_compilation()
        self.states = utils.TimeStepPair(wave.prognostics(allocator), wave.prognostics(allocator))
        self.diagnostics = nonhydro_states.initialize_solve_nonhydro_diagnostic_state(**on_device)
        self.diagnostics.perturbed_exner_at_cells_on_model_levels = wave.perturbed_exner(allocator)
        self._diffusion = diffusion_states.initialize_diffusion_diagnostic_state(**on_device)
        self._clock = types.SimpleNamespace(at_start=True)
        self._whole_steps: dict[str, Any] = {}

    def as_whole_steps(self) -> Self:
        """The same granules and state, stepped through `bise.whole_step` with scratch declared.

        This case stays plain, and the two may take turns.
        """
        whole, own = copy.copy(self), self.granules
        whole._whole_steps = {
            "dycore": granules.wrap_dycore(own.solve_nonhydro),
            "diffusion": granules.wrap_diffusion(own.diffusion),
            "substeps": bise.whole_step(_run),
        }
        if self.moisture:
            whole._whole_steps |= {
                "tracer": granules.wrap_tracers(own.tracer_advection),
                "microphysics": granules.wrap_physics(own.physics),
                "tracers": bise.whole_step(_run),
                "step": bise.whole_step(_run),
            }
        return whole

    def entry_point(self, granule: str) -> Any:
        """What takes a substep of the `dycore`, or runs another of the `parts`."""
        if granule in self._whole_steps:
            return self._whole_steps[granule]
        return operator.attrgetter(_METHODS[granule])(self.granules)

    def step(self) -> None:
        """Advance by one time step. On a GPU this returns before the work is done."""
        if self.moisture:
            self._as_one("step", self._each_part)
            return
        loop = self._loop(range(self.substeps), {})
        loop.step(self.states, self.diagnostics, self._fluxes, self._diffusion)
        self._clock.at_start = False
        self._exchange_for_physics()

    def dycore(self, **changes: Any) -> None:
        """The substeps that begin a time step. `changes` go to ICON4Py's `time_step`."""
        self._as_one("substeps", functools.partial(self._take, range(self.substeps), changes))

    def substep(self, index: int, **changes: Any) -> None:
        """One substep of the dycore, counted from 0."""
        self._take(range(index, index + 1), changes)

    def diffusion(self) -> None:
        """The diffusion that follows the substeps."""
        self.entry_point("diffusion")(self._diffusion, self.states.current, self.time_step)
        self._exchange_for_physics()

    def tracers(self) -> None:
        """The advection of all six, in a moist experiment."""
        advect = self._moist().advect
        self._as_one("tracers", functools.partial(advect, self.entry_point("tracer")))

    def microphysics(self) -> None:
        """What ends the time step of a moist experiment."""
        moist, state = self._moist(), self.states.current
        moist.precipitate(self.entry_point("microphysics"), state)
        exchanges.after_physics(self.exchange, state, moist.tracers.current)

    def _moist(self) -> "Moisture":
        if self.moisture is None:
            raise bise.BiseError("this experiment is dry; give it 'moist = true'")
        return self.moisture

    def _as_one(self, name: str, work: Callable[[], None]) -> None:
        self._whole_steps.get(name, _run)(work)

    def _each_part(self) -> None:
        for part in self.parts:
            getattr(self, part)()

    def _take(self, part: range, changes: dict[str, Any]) -> None:
        """The tracers need the mass of the air before and after the substeps."""
        moist = self.moisture
        if moist and part.start == 0:
            before = moist.diagnostics.airmass_now
            moist.air_mass(rho_in=self.states.current.rho, airmass_out=before)
        self._loop(part, changes).dycore(self.states, self.diagnostics, self._fluxes)
        if moist and part.stop == self.substeps:
            after = moist.diagnostics.airmass_new
            moist.air_mass(rho_in=self.states.current.rho, airmass_out=after)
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
            # Diffusion then leaves these halos to the physics, which makes no exchange here.
            state = self.states.current
            self.exchange.exchange(dimension.CellDim, state.theta_v, state.exner, state.w)

    def prognostics(self) -> dict[str, npt.NDArray[np.float64]]:
        """Host copies of `vn`, `w`, `rho`, `exner`, `theta_v` and any tracers.

        They are indexed by point and level. Every rank gets those of the whole grid.
        """
        fields = {name: getattr(self.states.current, name) for name in _PROGNOSTICS}
        if self.moisture:
            fields |= dict(self.moisture.tracers.current.active_fields())
        return {name: self._partition.whole(field) for name, field in fields.items()}

    def changing(self) -> dict[str, Any]:
        """Every field of the states, the dycore and diffusion that a step may write.

        Each has a path such as `states.0.vn`.
        """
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
            *([self.moisture.tracers] if self.moisture else []),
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
        if self.moisture:
            owners |= {"tracers": self.moisture.tracers, "advection": self.moisture.diagnostics}
        return {path: field for path, field in _fields(owners) if not _INPUTS.search(path)}


def _run(work: Callable[[], None]) -> None:
    work()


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
