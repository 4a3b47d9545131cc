"""What the user asked for when choosing a case. This module imports nothing heavy."""

import dataclasses
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Request:
    """An experiment by name or file, or else a grid. `None` leaves a choice to the experiment."""

    experiment: str | None = None
    grid: str | None = None
    levels: int | None = None
    mountains: bool = False
    namelist: Path | None = None
    precision: str | None = None
    grid_dir: Path | None = None
    download: bool | None = None
