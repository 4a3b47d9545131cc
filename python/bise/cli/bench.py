"""`bise bench`."""

import sys
import warnings
from typing import Annotated

import typer

from bise.cli import options, relaunch

HELP = """Time ICON4Py's dynamical core and diffusion.

Steps a baroclinic wave from a grid alone, then prints each program's time, the bytes that it must
move, its share of the copy bandwidth and its launches. Fails if the state does not stay finite or
the backends disagree."""


def command(
    grid: options.Grid = "R2B4",
    levels: options.Levels = 80,
    backend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="gpu, cpu, one of ICON4Py's (dace_gpu, gtfn_cpu, ...) or module:symbol. "
            "Name several, with commas or by repeating the option, to run them side by side. "
            "[default: gpu if there is one, else cpu]",
        ),
    ] = None,
    mountains: options.Mountains = False,
) -> None:
    launched = relaunch.optimized()
    if not sys.warnoptions:
        # ICON4Py's factories divide by zero in boundary rows that nothing reads, and say so.
        warnings.simplefilter("ignore")

    from bise.bench import report, run

    names = [name.strip() for option in backend or [] for name in option.split(",")]
    result = run.run(grid, levels, names, mountains=mountains, launched=launched)
    report.show(result)
