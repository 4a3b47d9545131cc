"""What an experiment and a grid file say, before anything is computed."""

import dataclasses
import re
from pathlib import Path

from bise.experiments.options import Options

VERSION = 2
PRECISIONS = ("double", "mixed", "single")
TOPOGRAPHIES = ("flat", "jablonowski_williamson", "mountains", "rough", "extpar")
LEVELS = range(10, 1001)

_GRID_NAME = re.compile(r"R([0-9]{1,9})B([0-9]{1,2})", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Subdivision:
    """The icosahedral grid R`root`B`bisections`."""

    root: int
    bisections: int

    @classmethod
    def parse(cls, text: str) -> "Subdivision | None":
        name = _GRID_NAME.fullmatch(text.strip())
        return cls(int(name[1]), int(name[2])) if name and int(name[1]) else None

    @property
    def cells(self) -> int:
        return int(20 * self.root**2 * 4**self.bisections)

    def __str__(self) -> str:
        return f"R{self.root}B{self.bisections}"


@dataclasses.dataclass(frozen=True)
class Grid:
    #: A path, or the name of a global grid to generate.
    file: str
    #: Where a relative path is looked for first: the folder of the file that names it.
    folder: Path | None = None
    #: The name under which ICON4Py publishes it.
    archive: str | None = None
    cells: int | None = None
    #: What is generated without the file. With fewer `cells` than it has, a limited area.
    stand_in: Subdivision | None = None


@dataclasses.dataclass(frozen=True)
class Description:
    """Of a grid file."""

    cells: int
    edges: int
    vertices: int
    limited_area: bool
    #: The root of the mean cell area, in metres.
    spacing: float
    uuid: str


@dataclasses.dataclass(frozen=True)
class Topography:
    kind: str = "jablonowski_williamson"
    #: The extpar file, if it is named and not searched for.
    file: str | None = None
    folder: Path | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Experiment:
    name: str
    grid: Grid
    description: str = ""
    topography: Topography = Topography()
    levels: int = 80
    precision: str = "double"
    ranks: int = 1
    options: Options = dataclasses.field(default_factory=Options)
    #: The entries that its namelist lacks, with the values taken for them.
    defaulted: tuple[str, ...] = ()
    #: The oldest version of the format that its file or a base of that names.
    version: int = VERSION

    def environment(self) -> dict[str, str]:
        """What must be set before ICON4Py is imported."""
        return {"FLOAT_PRECISION": self.precision}
