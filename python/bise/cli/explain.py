"""`bise explain`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bise
from bise import _core, files
from bise.bench import options, patterns, progress, relaunch
from bise.bench.request import Request

if TYPE_CHECKING:
    from bise.experiments.case import Case
    from bise.explanation import Explanation

HELP = """Say what the compiler does with a program of the benchmark. Needs no GPU.

For each kernel: its source lines and regions, what is inlined, what is stored and why, its bytes
against the floor, and its registers, spills, shared memory and occupancy.

With --whole-step: the granules' calls, kernels and bytes, plain and as whole steps, and what was
fused, computed again or dropped. A PATTERN then adds the kernels that hold those programs."""


def command(
    *,
    program: Annotated[
        str | None,
        typer.Argument(
            metavar="PATTERN",
            help="A program's name, part of one, a glob, 'all', or an old name such as "
            "dy_39_to_60. [flag=value] after it picks variants.",
        ),
    ] = None,
    request: Request,
    whole_step: options.WholeStepFlag = False,
    target: Annotated[
        str, typer.Option(metavar="NAME", help="cpu, or a GPU: H100, A100, sm_86, ...")
    ] = "H100",
    schedule: options.Schedule = None,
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
    if program is None and (not whole_step or stage or svg):
        raise typer.BadParameter(
            "name a program; only --whole-step's summary needs none", param_hint="'PATTERN'"
        )
    texts = [] if program is None else [program]
    if whole_step and any(pattern.flags for pattern in patterns.parse(texts)):
        raise bise.BiseError("with --whole-step, PATTERN picks programs, and takes no [flag=value]")
    if whole_step and stage == "gtir":
        raise bise.BiseError("the programs of a whole step begin at the stage 'ir'")
    _core.check_target(target)
    _core.normal_schedule(schedule or "")
    if stage not in (None, *(stages := _core.explain_stages())):
        raise bise.BiseError(f"'{stage}' is not a stage; they are {', '.join(stages)}")
    if svg and not svg.absolute().parent.is_dir():
        raise bise.BiseError(f"cannot write {svg}: its folder does not exist")
    relaunch.enter_production()

    from bise.bench import setup

    site = setup.prepare(request, ["cpu"], patterns=texts)
    case = site.case(site.choices[0], on_demand=True)
    explain = _whole_steps if whole_step else _programs
    for number, (label, found) in enumerate(explain(case, texts, target, schedule, stage), start=1):
        if label:
            print(f"{'//' if stage == 'source' else '#'} {label}")
        print(found.stages[stage] if stage else found.text)
        if svg:
            files.write(svg if number == 1 else svg.with_stem(f"{svg.stem}-{number}"), found.svg)


def _programs(
    case: "Case", texts: list[str], target: str, schedule: str | None, stage: str | None
) -> Iterator[tuple[str, "Explanation"]]:
    from bise import explanation
    from bise.bench import calls

    chosen = calls.distinct(calls.select(calls.of_step(case), texts))
    for call in chosen:
        found = explanation.of_call(call.lower(), call.offset_provider, target, schedule)
        yield call.label if len(chosen) > 1 or (call.flags and not stage) else "", found


def _whole_steps(
    case: "Case", texts: list[str], target: str, schedule: str | None, stage: str | None
) -> Iterator[tuple[str, "Explanation"]]:
    """Prints each granule's summary for one time step, unless a stage is asked for."""
    from bise import explanation
    from bise.bench import calls

    step = calls.of_step(case) if texts else []
    chosen = calls.select(step, texts)
    # A chosen call may be fused with any other.
    gtirs = [call.lower().gtir for call in {call.name: call for call in step}.values()]
    with progress.stage("Recording a time step as whole steps"):
        whole = case.as_whole_steps()
        whole.step()
    for granule in calls.GRANULES:
        names = {call.name for call in chosen if call.granule == granule}
        if texts and not names:
            continue
        found = explanation.of_step(whole.entry_point(granule), target, schedule, gtirs)
        if not stage:
            print(found.text)
        for place, program in found.programs(names.__contains__):
            yield f"{granule}, {place}", program
