"""`bise profile`."""

from pathlib import Path
from typing import Annotated

import typer

import bise
from bise import diagnose
from bise.bench import bounds as bound_kinds
from bise.bench import options
from bise.bench.request import Request
from bise.diagnose import profiling

HELP = """Profile the benchmark's kernels with Nsight Compute, and say what limits them.

Profiles the programs that --stencil selects, or else the first call of each program in a time step,
and none of the set-up. Saves a report and its export for each backend, which 'bise ncu' compares.
Arguments after -- go to ncu."""


def command(
    request: Request,
    ncu_options: Annotated[list[str] | None, typer.Argument(metavar="[-- NCU_OPTIONS]")] = None,
    backend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="gpu, dace_gpu, gtfn_gpu or module:symbol; name several with commas. "
            "[default: gpu]",
        ),
    ] = None,
    stencil: options.Stencils = (),
    bounds: options.StencilBounds = None,
    output: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Gets BACKEND.ncu-rep and BACKEND.csv.")
    ] = Path("profile"),
    force: Annotated[bool, typer.Option("--force", help="Replace earlier files.")] = False,
    lock: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Runs that name the same file take turns on the GPU."),
    ] = None,
) -> None:
    if bounds and not stencil:
        raise bise.BiseError("--bounds applies to programs that run alone; add --stencil")
    if ncu_options and not ncu_options[0].startswith("-"):
        raise bise.BiseError(f"'{ncu_options[0]}' is no option of ncu; --stencil selects programs")
    kind = bound_kinds.named(bounds or "static-domain")
    names = dict.fromkeys(options.split(backend) or ["gpu"])
    jobs = [profiling.Job(request, name, stencil, kind, lock) for name in names]
    for file in (file for job in jobs for file in job.files(output)):
        if file.exists() and not force:
            raise bise.BiseError(f"{file} exists; give another --output, or --force")
    for job in jobs:
        export = profiling.profile(job, output, ncu_options or [])
        print(f"Backend {job.backend}, saved as {export} and {export.with_suffix('.ncu-rep')}\n")
        diagnose.ncu(export).show()
