"""`bise upstream`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bise.upstream import suites

HELP = """Run ICON4Py's or GT4Py's own tests on Bise.

The checkout stays unmodified, and the exit status is pytest's."""


def command(
    checkout: Annotated[
        Path, typer.Argument(help="A source tree of the release that is installed.")
    ],
    pytest_arguments: Annotated[
        list[str] | None, typer.Argument(help="After --, these go to pytest.", show_default=False)
    ] = None,
    backend: Annotated[Literal["cpu", "gpu"], typer.Option(help="Where the tests run.")] = "cpu",
    suite: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Of ICON4Py: dycore, diffusion, advection, muphys, common. Of GT4Py: ffront. "
            "May be repeated. [default: dycore and diffusion, or ffront]",
        ),
    ] = None,
) -> None:
    suites.run(checkout, suite or [], f"bise:{backend}", pytest_arguments or [])
