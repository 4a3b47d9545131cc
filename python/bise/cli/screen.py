"""`bise screen`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

import bise
from bise import _core, files
from bise.bench import options, relaunch
from bise.bench.progress import say, stage
from bise.bench.request import Request

HELP = """Time many programs against their floors, worst first.

From a checkout of ICON4Py it captures the calls of every stencil test and of the microphysics, at
the size of a grid. --save keeps the capture, which a machine without ICON4Py can then time. The
exit status is 1 if a program fails."""


def command(
    source: Annotated[Path, typer.Argument(help="A checkout of ICON4Py, or a saved capture.")],
    patterns: Annotated[
        list[str] | None,
        typer.Argument(help="Parts of the labels to keep; * matches anything.", show_default=False),
    ] = None,
    *,
    suite: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="dycore, diffusion, advection, muphys, common, microphysics, or step for a time "
            "step of the granules. Name several with commas. [default: all but step]",
        ),
    ] = None,
    request: Request,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the capture, and time nothing.")
    ] = None,
    backend: Annotated[
        Literal["cpu", "gpu"] | None, typer.Option(help="[default: gpu if there is one, else cpu]")
    ] = None,
    schedule: options.Schedule = None,
    samples: Annotated[int, typer.Option(min=1, help="A time is the median of so many.")] = 7,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table here too, as JSON.")
    ] = None,
) -> None:
    from bise.bench import setup
    from bise.screening import captures, report, timing

    if save and (backend or schedule or output):
        raise bise.BiseError("--save times nothing, so it goes without options for timing")
    for path in filter(None, (save, output)):
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise bise.BiseError(f"cannot write {path}: it is a folder, or its own does not exist")
        if path.resolve() == source.resolve():
            raise bise.BiseError(f"{path} is the source; name another file to write")
    schedule = _core.normal_schedule(
        os.environ.get("BISE_SCHEDULE", "") if schedule is None else schedule
    )
    if source.is_dir():
        relaunch.enter_production()
        from bise.upstream import capture

        found = capture.of_suites(source, options.split(suite) or capture.DEFAULT, request)
    elif suite or request != Request():
        raise bise.BiseError("a capture has its own suites and grid; pick from it with patterns")
    else:
        found = captures.load(source)
    found = found.selected(patterns or [])

    if save:
        found.save(save)
        for label, cause in found.failures.items():
            say(f"Not captured: {label}: {cause}")
        say(f"Wrote {len(found.calls)} calls to {save}, {save.stat().st_size / 1e6:.1f} MB")
        raise typer.Exit(1 if found.failures else 0)

    chosen = backend or setup.carrier_for(["gpu"])
    with stage(f"Compiling and timing {len(found.calls)} calls on bise.{chosen}", animated=False):
        machine, outcomes = timing.time_all(found.calls, timing.Options(chosen, schedule, samples))
    outcome = report.Report(found, machine, outcomes, schedule)
    print(outcome.table(), flush=True)
    if output:
        files.write(output, outcome.json())
    raise typer.Exit(1 if outcome.failures else 0)
