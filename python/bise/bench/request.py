"""What the user asked for, as groups of options. This module imports nothing heavy."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Literal

import typer

import bise
from bise.bench import bounds as bound_kinds
from bise.bench import options

DEFAULT_GRID = "R2B4"
GRANULE_SECONDS = 30.0
STENCIL_SECONDS = 2.0


@dataclasses.dataclass(frozen=True)
class Request:
    """An experiment by name or file, or else a grid. `None` leaves a choice to the experiment."""

    experiment: Annotated[
        str | None,
        typer.Option(
            "--experiment", "-e", metavar="NAME|FILE", help="One of 'bise bench --list', or TOML."
        ),
    ] = None
    grid: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|NAME",
            help="In place of an experiment: an ICON grid file, or a global grid to generate. "
            "[default: R2B4]",
        ),
    ] = None
    levels: Annotated[
        int | None,
        typer.Option(min=10, max=1000, help="Vertical levels. [default: the experiment's, or 80]"),
    ] = None
    mountains: Annotated[
        bool,
        typer.Option(
            "--mountains", help="With --grid: rough ground, so that the steep-terrain branches run."
        ),
    ] = False
    namelist: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An ICON namelist with options for the experiment."),
    ] = None
    extpar: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An extpar file with the grid's topography.")
    ] = None
    precision: Annotated[
        Literal["double", "mixed"] | None, typer.Option(help="[default: the experiment's]")
    ] = None
    grid_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Where the experiments' grid files are. [default: BISE_GRID_DIR]"
        ),
    ] = None
    download: Annotated[
        bool | None,
        typer.Option(
            "--download/--no-download",
            help="Whether a missing grid is fetched. [default: BISE_DOWNLOAD, or yes]",
            show_default=False,
        ),
    ] = None
    moist: Annotated[
        bool, typer.Option("--moist", help="With --grid: six tracers and the microphysics too.")
    ] = False

    def inputs(self) -> list[Path | str | None]:
        """Whatever may name a file."""
        return [self.experiment, self.grid, self.namelist, self.extpar]


@dataclasses.dataclass
class Agenda:
    """What `bise bench` measures in each case, and how. Once made, no list has commas."""

    backends: options.Backends = ()
    stencils: options.Stencils = ()
    bounds: Annotated[
        options.Texts,
        typer.Option(
            metavar="KIND",
            help="What a program that runs alone knows when it is compiled: run-time, "
            "static-vertical or static-domain. Name several with commas.",
        ),
    ] = ()
    every_variant: Annotated[
        bool, typer.Option("--every-variant", help="Also the variants that no time step calls.")
    ] = False
    granules: Annotated[
        bool, typer.Option("--granules", help="With --stencil: time the granules too.")
    ] = False
    whole_step: options.WholeStepFlag = False
    via: Annotated[
        Literal["fortran"] | None,
        typer.Option(help="Also call the granules from a Fortran program; with OpenACC for 'gpu'."),
    ] = None
    check_against: Annotated[
        str | None,
        typer.Option(metavar="BACKEND", help="A backend that is trusted, and not timed."),
    ] = None
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check against a stored reference.")
    ] = None
    save_reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add this run's results to a reference.")
    ] = None
    tolerance: options.Tolerance = None
    interval: Annotated[
        float,
        typer.Option(metavar="PERCENT", help="Sample until each median is known to within this."),
    ] = 1.0
    seconds: Annotated[
        float | None,
        typer.Option(
            "--sampling-time",
            metavar="SECONDS",
            help="But for no longer. [default: 30 for the granules, 2 for each stencil]",
        ),
    ] = None
    lock: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Runs that name the same file take turns to sample."),
    ] = None

    def __post_init__(self) -> None:
        for name, value in (("--interval", self.interval), ("--sampling-time", self.seconds)):
            if value is not None and not 0 < value < math.inf:
                raise typer.BadParameter("it must be a positive number", param_hint=f"'{name}'")
        options.require_tolerance(self.tolerance)
        if (self.bounds or self.every_variant) and not self.stencils:
            raise bise.BiseError("--bounds and --every-variant go with --stencil")
        self.backends = options.split(self.backends) or (["cpu"] if self.via else [])
        self.granules |= not self.stencils
        kinds = map(bound_kinds.named, options.split(self.bounds or bound_kinds.KINDS))
        self.bounds = list(dict.fromkeys(kinds))
        if self.whole_step and not self.granules:
            raise bise.BiseError(
                "--whole-step times the granules, so with --stencil it needs --granules"
            )
        if self.via and not (self.fortran_devices() and self.granules):
            raise bise.BiseError(
                "--via fortran sets the granules beside those of --backend cpu or gpu"
            )

    def fortran_devices(self) -> list[str]:
        return [name for name in self.backends if name in ("cpu", "gpu")]
