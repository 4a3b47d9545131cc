"""The options that choose the benchmark's case."""

from typing import Annotated

import typer

Grid = Annotated[
    str, typer.Option(metavar="FILE|NAME", help="An ICON grid file, or a global grid to generate.")
]
Levels = Annotated[int, typer.Option(min=10, max=1000, help="Vertical levels.")]
Mountains = Annotated[
    bool, typer.Option("--mountains", help="Rough ground, so that the steep-terrain branches run.")
]
