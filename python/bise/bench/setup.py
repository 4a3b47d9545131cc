"""From what the user asked for to cases that are ready to step."""

import dataclasses
import functools
import importlib
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import bise
from bise import experiments, toolchain
from bise.bench import backends, progress
from bise.bench.backends import Choice
from bise.bench.progress import stage
from bise.bench.request import DEFAULT_GRID, Request

if TYPE_CHECKING:
    from bise.experiments.case import Case

_DEFAULT_LEVELS = 80
_MICROPHYSICS = "icon4py.model.atmosphere.subgrid_scale_physics.muphys.component"


@dataclasses.dataclass
class Site:
    """An experiment that has passed its checks, and the backends to run it on."""

    request: Request
    prepared: experiments.Prepared
    choices: list[Choice]
    factory_compilation: bise.Statistics = dataclasses.field(init=False)
    compile_seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    """For each backend's last case, from ICON4Py's first request for a program until all are."""

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        return dict(self.prepared.facts())

    @functools.cached_property
    def start(self) -> Any:
        with stage("Computing the static fields and the initial state"):
            before = bise.statistics()
            start = self.prepared.start()
            self.factory_compilation = bise.statistics() - before
        return start

    def case(self, choice: Choice, *, on_demand: bool = False) -> "Case":
        """A case that has taken its first time step, which differs from all later ones.

        `on_demand` compiles only the variants that are called, but one after the other.
        """
        from bise.experiments import case
        from bise.patches.icon4py import compiling

        start = self.start
        with stage(f"Compiling for {choice.name} and taking the first step"):
            with compiling.watched(on_demand=on_demand) as requests:
                model = case.Case(start, choice.backend)
            self.compile_seconds[choice.name] = time.monotonic() - min(requests, default=math.inf)
            model.step()
            choice.device.synchronize()
        return model

    def carrier(self) -> Choice:
        """The backend that steps the model for programs that run alone."""
        return backends.choose([carrier_for([choice.device.kind for choice in self.choices])])[0]


def carrier_for(kinds: Sequence[str]) -> str:
    """Bise, since it compiles quickest, and on the GPU if that is where the programs will run."""
    if "gpu" not in kinds:
        return "cpu"
    try:
        toolchain.cupy()
        toolchain.nvrtc_path()
    except bise.BiseError:
        return "cpu"
    return "gpu"


def experiment(request: Request) -> experiments.Experiment:
    """Reads no grid, and imports nothing heavy."""
    if request.experiment is None:
        if request.namelist or request.extpar or request.precision:
            raise bise.BiseError(
                "--namelist, --extpar and --precision change an experiment; name one"
            )
        grid = DEFAULT_GRID if request.grid is None else request.grid
        levels = request.levels or _DEFAULT_LEVELS
        return experiments.from_grid(grid, levels, mountains=request.mountains, moist=request.moist)
    if request.grid is not None or request.mountains:
        raise bise.BiseError(
            "an experiment has its own grid and ground, so it goes without --grid and --mountains"
        )
    if request.moist:
        raise bise.BiseError("--moist goes with --grid; an experiment's file says 'moist = true'")
    return experiments.load(
        request.experiment,
        levels=request.levels,
        precision=request.precision,
        namelist=request.namelist,
        extpar=request.extpar,
    )


def locate(request: Request, held: Sequence[str]) -> experiments.Prepared:
    """Check the experiment and find its grid. `held` has the kind of device for each case."""
    notes: list[str] = []
    try:
        with stage("Checking the case, and finding or generating its grid"):
            prepared = experiments.prepare(
                experiment(request),
                grid_dir=request.grid_dir,
                download=request.download,
                cases=tuple(held),
                notify=notes.append,
            )
    finally:
        for note in notes:
            progress.say(note)
    return dataclasses.replace(prepared, notify=progress.say)


def prepare(
    request: Request,
    backend_names: Sequence[str],
    patterns: Sequence[str] = (),
    *,
    only_carrier: bool = False,
) -> Site:
    """Everything that can be refused before the long wait for the static fields.

    That includes `patterns`. With `only_carrier`, the backends need no room for a case each.
    """
    kinds = backends.device_kinds(backend_names)
    prepared = locate(request, [carrier_for(kinds)] if only_carrier else kinds)
    with stage("Importing GT4Py and ICON4Py"):
        choices = backends.choose(backend_names)
        importlib.import_module("bise.experiments.case")
        if patterns and prepared.experiment.options.moist:
            importlib.import_module("bise.experiments.moisture")
            importlib.import_module(_MICROPHYSICS)
        from bise.bench import calls

        calls.require_known(patterns)
    return Site(request, prepared, choices)
