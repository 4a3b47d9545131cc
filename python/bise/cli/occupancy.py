"""`bise occupancy`."""

from pathlib import Path
from typing import Annotated

import typer

import bise
from bise import diagnose
from bise.bench import options

HELP = """Say how registers, calls and spills limit CUDA kernels.

Reads a cubin or a log of 'ptxas -v', or takes --registers. Prints each kernel's and function's
registers, stack and spills, the occupancy with its limiter, and the register counts at which it
steps. For a cubin, nvdisasm adds the live registers at each call. Needs no GPU."""


def command(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A cubin, or a build's log.")
    ] = None,
    registers: Annotated[
        int | None, typer.Option(min=1, max=255, help="In place of a file: a thread's registers.")
    ] = None,
    threads: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, help="Threads in a block. [default: the launch bounds, or 256]"
        ),
    ] = None,
    shared: Annotated[
        int,
        typer.Option(
            min=0,
            metavar="BYTES",
            help="A block's shared memory, beyond the static that the file names.",
        ),
    ] = 0,
    gpu: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Such as H100 or sm_86; name several with commas. "
            "[default: A100, H100 and the one compiled for]",
        ),
    ] = None,
    kernel: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A kernel's name or part of it. May be repeated."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    source = file or registers
    if source is None or (file and registers):
        raise bise.BiseError("give either a file or --registers")
    if registers and kernel:
        raise bise.BiseError("--kernel selects from a file, so it does not go with --registers")
    answer = diagnose.occupancy(
        source, threads=threads, shared=shared, gpus=options.split(gpu), kernels=kernel or []
    )
    answer.show(as_json=json)
