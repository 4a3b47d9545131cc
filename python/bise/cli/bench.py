"""`bise bench`."""

import dataclasses
import math
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import bise
from bise import files, results
from bise.bench import bounds as bound_kinds
from bise.bench import failures, plain_words, progress, relaunch
from bise.bench.keeping import Keeping
from bise.bench.request import Agenda, Request
from bise.cli import options
from bise.fortran import build
from bise.parallel import world

HELP = """Time ICON4Py's dynamical core and diffusion.

Runs each experiment on each backend, checks the results, prints the times of the granules or of
single programs, and adds a record to the history. Fails if a case does or a result is wrong."""


@options.with_case
@options.with_keeping
def command(
    *,
    experiments: Annotated[
        list[str] | None,
        typer.Argument(help="Names from --list, or TOML files.", show_default=False),
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="Show the built-in experiments.")] = False,
    request: Request,
    backend: options.Backends = None,
    stencil: options.Stencils = None,
    bounds: options.Bounds = None,
    every_variant: Annotated[
        bool, typer.Option("--every-variant", help="Also the variants that no time step calls.")
    ] = False,
    granules: Annotated[
        bool, typer.Option("--granules", help="With --stencil: time the granules too.")
    ] = False,
    whole_step: options.WholeStepFlag = False,
    via: Annotated[
        Literal["fortran"] | None,
        typer.Option(help="Also call the granules from a Fortran program, on the CPU."),
    ] = None,
    check_against: Annotated[
        str | None,
        typer.Option(metavar="BACKEND", help="A backend that is trusted, and not timed."),
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check against a stored reference.")
    ] = None,
    save_reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add this run's results to a reference.")
    ] = None,
    interval: Annotated[
        float,
        typer.Option(metavar="PERCENT", help="Sample until each median is known to within this."),
    ] = 1.0,
    sampling_time: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="But for no longer. [default: 30 for the granules, 2 for each stencil]",
        ),
    ] = None,
    lock: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Runs that name the same file take turns to sample."),
    ] = None,
    keeping: Keeping,
) -> None:
    if list_:
        _list()
        return
    for name, value in (("--interval", interval), ("--sampling-time", sampling_time)):
        if value is not None and not 0 < value < math.inf:
            raise typer.BadParameter("it must be a positive number", param_hint=f"'{name}'")
    if (bounds or every_variant) and not stencil:
        raise bise.BiseError("--bounds and --every-variant go with --stencil")
    if whole_step and stencil and not granules:
        raise bise.BiseError(
            "--whole-step times the granules, so with --stencil it needs --granules"
        )
    kinds = dict.fromkeys(map(bound_kinds.named, options.split(bounds)))
    agenda = Agenda(
        backends=tuple(options.split(backend)) or (("cpu",) if via else ()),
        granules=granules or not stencil,
        stencils=tuple(stencil or ()),
        bounds=tuple(kinds) or bound_kinds.KINDS,
        every_variant=every_variant,
        via_fortran=via is not None,
        whole_step=whole_step,
        check_against=check_against,
        reference=reference,
        save_reference=save_reference,
        width=interval / 100,
        seconds=sampling_time,
        lock=lock,
    )
    if via:
        _require_fortran(agenda)
    if whole_step:
        from bise.bench import backends

        backends.require_bise_by_name(agenda.backends)
    launched = relaunch.enter_production()
    names = [*(experiments or []), *([request.experiment] if request.experiment else [])]
    requests = [dataclasses.replace(request, experiment=name) for name in dict.fromkeys(names)]
    keeping = keeping.checked([*names, *request.inputs(), reference, save_reference])
    if save_reference:
        files.require_writable(save_reference)
    with world.as_one() as ranks:
        if ranks.size > 1 and (len(requests) > 1 or stencil or via):
            raise bise.BiseError(
                "several ranks time the granules of one experiment, without --stencil and --via"
            )
        requests = requests or [request]
        if ranks.rank == 0:
            progress.say(plain_words.opening(requests, agenda))
        kept = keeping if ranks.rank == 0 else Keeping(no_history=True)
        record = _measure(requests, agenda, kept, launched)
    if ranks.rank:
        return

    print(f"\n{results.table(record)}", flush=True)
    keeping.announce(record)
    for lines in plain_words.closing(record):
        print(lines, flush=True)
    if faults := failures.of_record(record):
        sys.exit("\n".join(f"bise: error: {fault}" for fault in faults))


def _require_fortran(agenda: Agenda) -> None:

    if "cpu" not in agenda.backends or not agenda.granules:
        raise bise.BiseError("--via fortran sets the granules beside those of --backend cpu")
    build.require_tools()


def _measure(
    requests: list[Request], agenda: Agenda, keeping: Keeping, launched: float
) -> results.Record:
    from bise.bench import run, setup, several

    if len(requests) == 1:
        os.environ.update(setup.experiment(requests[0]).environment())
        return keeping.save(run.run(requests[0], agenda, launched))
    record: results.Record = {}
    for each in several.records(requests, agenda):
        # Saved as it grows, so that a job which runs out of time keeps what it has.
        record = keeping.save(several.merged(record, each))
    return record


def _list() -> None:
    from bise import experiments

    rows = [("name", "grid file", "cells", "levels", "")]
    for each in experiments.builtin():
        cells = f"{each.grid.cells:,}" if each.grid.cells else ""
        rows.append((each.name, each.grid.file, cells, str(each.levels), each.description))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, file, cells, levels, description in rows:
        figures = f"{cells:>{widths[2]}}  {levels:>{widths[3]}}"
        print(f"{name:{widths[0]}}  {file:{widths[1]}}  {figures}  {description}".rstrip())
