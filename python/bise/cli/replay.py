"""`bise replay`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bise import releases
from bise.bench import options

HELP = """Run a call that bise.cross_check saved.

Compares the fields with what the reference computed then, and fails if they still differ. Neither
the program's Python source nor the reference is needed."""


def command(
    file: Annotated[Path, typer.Argument(help="The .npz file that the mismatch named.")],
    backend: Annotated[
        Literal["cpu", "gpu", "interpreter", "emulated_gpu"] | None,
        typer.Option(help="Where the call runs. [default: where it ran before]"),
    ] = None,
    tolerance: options.Tolerance = None,
) -> None:
    releases.gt4py_version()
    from bise.checking import replay

    fields: list[object] = []
    agrees, verdict = replay.replay(file, backend, tolerance, fields.append)
    print(verdict, *fields, sep="\n  ")
    raise typer.Exit(0 if agrees else 1)
