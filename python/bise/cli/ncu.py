"""`bise ncu`."""

from pathlib import Path
from typing import Annotated

import typer

from bise import diagnose

HELP = """Say what limits a CUDA kernel, or why one is slower than another.

Reads Nsight Compute's raw CSV, details CSV, text or .ncu-rep. One kernel gets its bottleneck and
the evidence. Two get the causes of their difference, the time ratio factored, and the break-even.
Needs no GPU."""


def command(
    first: Annotated[Path, typer.Argument(metavar="A", help="A profile.")],
    second: Annotated[
        Path | None, typer.Argument(metavar="[B]", help="A profile to compare with A.")
    ] = None,
    kernel: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A kernel's name or part of it; NAME@ID or @ID is one launch. Give it twice to "
            "compare two kernels of A, or one of A with one of B.",
        ),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    diagnose.ncu(first, second, kernels=kernel or []).show(as_json=json)
