"""The options that the commands on results share."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import typer

RUNS = (
    "A file, folder or pattern; latest or latest~N; a label, branch, commit or run in the history. "
    "Add @BACKEND or @EXPERIMENT to narrow it, and join several with commas."
)

History = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="[default: BISE_HISTORY, or ~/.local/share/bise/history]"),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Only results with this in their name; * is any text."),
]
Commit = Annotated[str | None, typer.Option(metavar="HASH", help="The commit that was measured.")]
Project = Annotated[
    str | None,
    typer.Option(envvar="BENCHER_PROJECT", metavar="SLUG", help="The project at Bencher."),
]


@dataclasses.dataclass(frozen=True)
class Testbed:
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The experiment that ran.")
    ] = None
    backend: Annotated[
        str | None, typer.Option(metavar="NAME", help="The backend that ran it.")
    ] = None
    runner: Annotated[
        str | None, typer.Option(metavar="NAME", help="The first part of the testbed's name.")
    ] = None
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="The second part of the testbed's name.")
    ] = None


@dataclasses.dataclass(frozen=True)
class Rules:
    threshold: Annotated[
        float,
        typer.Option(min=0, metavar="PERCENT", help="A slowdown beyond this is a regression."),
    ] = 5
    measure: Annotated[
        Literal["auto", "wall", "device", "host"],
        typer.Option(help="auto is device time for stencils that have it, and else wall time."),
    ] = "auto"
    noise: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="PERCENT",
            help="The standard deviation between processes, where the runs are too few to "
            "measure it. Gives bare means an interval too. [default: 2]",
        ),
    ] = None
    only: Only = None
