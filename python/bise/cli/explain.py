"""`bise explain`."""

from pathlib import Path
from typing import Annotated

import typer

import bise
from bise import _core, files
from bise.bench.request import Request
from bise.cli import options

HELP = """Say what the compiler does with a program of the benchmark. Needs no GPU.

For each kernel: its source lines and regions, what is inlined, what is stored and why, its bytes
against the floor, and its registers, spills, shared memory and occupancy."""


@options.with_case
def command(
    program: Annotated[
        str,
        typer.Argument(
            metavar="PATTERN",
            help="A program's name, part of one, a glob, 'all', or an old name such as "
            "dy_39_to_60. [flag=value] after it picks variants.",
        ),
    ],
    request: Request,
    target: Annotated[
        str, typer.Option(metavar="NAME", help="cpu, or a GPU: H100, A100, sm_86, ...")
    ] = "H100",
    schedule: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=N,...", help="Changes to the schedule. [default: BISE_SCHEDULE]"
        ),
    ] = None,
    stage: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"Print this instead: one of {', '.join(_core.explain_stages())}."
        ),
    ] = None,
    svg: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the data flow. Further variants go to FILE-2, ..."),
    ] = None,
) -> None:
    _core.check_target(target)
    _core.normal_schedule(schedule or "")
    if stage not in (None, *(stages := _core.explain_stages())):
        raise bise.BiseError(f"'{stage}' is not a stage; they are {', '.join(stages)}")
    if svg and not svg.absolute().parent.is_dir():
        raise bise.BiseError(f"cannot write {svg}: its folder does not exist")
    options.enter_production()

    from bise import explanation, inspection
    from bise.bench import calls, setup

    site = setup.prepare(request, ["cpu"], patterns=[program])
    step = calls.of_step(site.case(site.choices[0], on_demand=True))
    chosen = calls.distinct(calls.select(step, [program]))
    for number, call in enumerate(chosen, start=1):
        lowered = inspection.lower_call(call.program, [], call.arguments, call.offset_provider)
        found = explanation.of_call(lowered, call.offset_provider, target, schedule)
        if len(chosen) > 1 or (call.flags and not stage):
            print(f"{'//' if stage == 'source' else '#'} {call.label}")
        print(found.stages[stage] if stage else found.text)
        if svg:
            files.write(svg if number == 1 else svg.with_stem(f"{svg.stem}-{number}"), found.svg)
