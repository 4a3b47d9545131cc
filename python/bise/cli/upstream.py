"""`bise upstream`."""

import os
from pathlib import Path
from typing import Annotated

import typer

import bise
from bise import results
from bise.bench.keeping import Keeping
from bise.bench.request import Request
from bise.upstream import suites

HELP = """Run ICON4Py's or GT4Py's own tests on Bise.

With an experiment or a grid, runs ICON4Py's stencil benchmarks on it, and adds a record to the
history. The checkout stays unmodified, and the exit status is pytest's."""


def command(
    checkout: Annotated[
        Path, typer.Argument(help="A source tree of the release that is installed.")
    ],
    pytest_arguments: Annotated[
        list[str] | None, typer.Argument(help="After --, these go to pytest.", show_default=False)
    ] = None,
    *,
    backend: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="cpu, gpu, one of ICON4Py's (dace_gpu, ...) or module:symbol."
        ),
    ] = "cpu",
    suite: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Of ICON4Py: dycore, diffusion, advection, muphys, common. Of GT4Py: ffront. "
            "May be repeated. [default: dycore and diffusion, or ffront]",
        ),
    ] = None,
    request: Request,
    keeping: Keeping,
) -> None:
    if request.experiment is None and request.grid is None:
        if request != Request() or keeping != Keeping():
            raise bise.BiseError("the options for benchmarks go with --experiment or --grid")
        pytest, environment = suites.invocation(checkout, suite or [], backend)
        os.execve(pytest[0], [*pytest, *(pytest_arguments or [])], environment)

    from bise.upstream import benchmarks

    keeping = keeping.checked(request.inputs())
    status, record = benchmarks.run(checkout, suite or [], backend, pytest_arguments or [], request)
    if record is not None:
        record = keeping.save(record)
        print(f"\n{results.table(record)}", flush=True)
        keeping.announce(record)
    elif not status:
        raise bise.BiseError("no benchmark ran; pytest-benchmark times nothing with -n")
    raise typer.Exit(status)
