"""What the user asked for. This module imports nothing heavy."""

import dataclasses
from pathlib import Path

from bise.bench import bounds as bound_kinds

DEFAULT_GRID = "R2B4"
GRANULE_SECONDS = 30.0
STENCIL_SECONDS = 2.0


@dataclasses.dataclass(frozen=True)
class Request:
    """An experiment by name or file, or else a grid. `None` leaves a choice to the experiment."""

    experiment: str | None = None
    grid: str | None = None
    levels: int | None = None
    mountains: bool = False
    namelist: Path | None = None
    extpar: Path | None = None
    precision: str | None = None
    grid_dir: Path | None = None
    download: bool | None = None

    def inputs(self) -> list[Path | str | None]:
        """Whatever may name a file."""
        return [self.experiment, self.grid, self.namelist, self.extpar]


@dataclasses.dataclass(frozen=True)
class Agenda:
    """What `bise bench` measures in each case, and how."""

    backends: tuple[str, ...] = ()
    granules: bool = True
    stencils: tuple[str, ...] = ()
    bounds: tuple[str, ...] = bound_kinds.KINDS
    every_variant: bool = False
    via_fortran: bool = False
    whole_step: bool = False
    """The granules also as whole steps, on those of the backends that are Bise's."""
    check_against: str | None = None
    reference: Path | None = None
    save_reference: Path | None = None
    width: float = 0.01
    """Sampling ends when each median is known to within this share of it."""
    seconds: float | None = None
    """Or after this long. `None` is `GRANULE_SECONDS` or `STENCIL_SECONDS`."""
    lock: Path | None = None
