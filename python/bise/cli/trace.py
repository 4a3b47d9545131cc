"""`bise trace`."""

import itertools
import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import bise
from bise import tracing
from bise.bench import bounds as bound_kinds
from bise.bench import options, relaunch
from bise.bench.request import Request
from bise.files import require_writable
from bise.parallel import world

HELP = """Say where a time step's time goes, and why one backend is slower than another.

With no file, records a time step or some programs on each backend, and writes timelines that
Perfetto opens. With files, reads such timelines or SQLite exports of Nsight Systems. One trace is
summed up. Of several, each is compared with the first."""


def command(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...")] = None,
    *,
    request: Request,
    backend: options.Backends = (),
    stencil: options.Stencils = (),
    bounds: options.StencilBounds = None,
    whole_step: options.WholeStepFlag = False,
    steps: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Steps to record. [default: 5]")
    ] = None,
    method: Annotated[
        Literal["auto", "cupti", "events"],
        typer.Option(help="On a GPU, auto is CUPTI where it loads, and events otherwise."),
    ] = "auto",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Where the timeline goes. With several, each one's label is added. "
            "[default when recording: trace-BACKEND.json]",
        ),
    ] = None,
    step_range: Annotated[
        str | None,
        typer.Option("--range", metavar="GLOB", help="In an export: the NVTX ranges of the steps."),
    ] = None,
    skip: Annotated[
        int, typer.Option(min=0, max=2**31, help="In an export: leave out so many first steps.")
    ] = 0,
    process: Annotated[
        int | None, typer.Option(metavar="PID", help="In an export. [default: the busiest]")
    ] = None,
    device: Annotated[
        int | None, typer.Option(metavar="N", help="In an export. [default: the busiest GPU]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    if files:
        recording = backend, stencil, bounds, whole_step, steps, method != "auto"
        if request != Request() or any(recording):
            raise typer.BadParameter("the options for recording do not go with files")
        if output and len(files) > 1:
            raise typer.BadParameter("--output converts one file at a time")
        traces = [
            tracing.read(
                file, output, step_range=step_range, skip=skip, process=process, device=device
            )
            for file in files
        ]
    else:
        if step_range or skip or process is not None or device is not None:
            raise typer.BadParameter("--range, --skip, --process and --device need an export")
        if bounds and not stencil:
            raise typer.BadParameter("--bounds needs --stencil")
        if whole_step and stencil:
            raise typer.BadParameter(
                "--whole-step traces the granules, so it goes without --stencil"
            )
        relaunch.enter_production()
        from bise.bench import backends, setup
        from bise.tracing import benchmark

        kind, names = bound_kinds.named(bounds or bound_kinds.DOMAIN), options.split(backend)
        require_writable(output or Path("trace.json"))
        if whole_step:
            backends.require_bise(names)
        how: dict[str, Any] = {"steps": steps or 5, "method": method, "whole_step": whole_step}
        with world.as_one() as ranks:
            if ranks.size > 1 and stencil:
                raise bise.BiseError("several ranks trace the granules, without --stencil")
            site = setup.prepare(request, names, stencil, only_carrier=bool(stencil))
            traces = list(benchmark.traces(site, stencil, kind, output, **how))
        if ranks.rank:
            return

    comparisons = [tracing.compare(traces[0], other) for other in traces[1:]]
    if whole_step:  # Also against its own plain run, where that is not the first.
        for plain, whole in itertools.pairwise(traces[1:]):
            if whole.data["label"].endswith(f"+{backends.WHOLE_STEP}"):
                comparisons.append(tracing.compare(plain, whole))
    if as_json:
        found = {
            "traces": [each.data for each in traces],
            "comparisons": [each.data for each in comparisons],
        }
        print(json.dumps({"format": "bise-trace-report", "version": 1} | found, indent=1))
    else:
        # A comparison leaves out the ranks and their exchanges.
        shown = [*comparisons, *(t for t in traces if "ranks" in t.data or not comparisons)]
        print(f"\n{'─' * 80}\n\n".join(map(str, shown)), end="")
