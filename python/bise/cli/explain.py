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

First what bounds it, and which source lines cost most.
Then for each kernel: its regions, what is inlined, what is stored and why, its bytes against the
floor, and its registers, spills, shared memory and occupancy.

With --whole-step: the granules' calls, kernels and bytes, plain and as whole steps, and what was
fused, computed again or dropped. A PATTERN then adds the kernels that hold those programs.

`bise explain FILE.npz` sums up the calls that `bise run --capture` saved. A LABEL after the file
gives the kernels of those that it matches."""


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
    within: Annotated[
        list[str] | None,
        typer.Argument(metavar="[LABEL]...", help="After a capture: parts of its calls' labels."),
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
    is_capture = options.is_capture(program)
    if within and not is_capture:
        raise typer.BadParameter("only a capture (.npz) takes labels", param_hint="'LABEL'")
    if is_capture and (whole_step or request != Request() or stage == "gtir"):
        raise bise.BiseError("a capture has its own grid, and plain calls from the stage 'ir' on")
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
    if is_capture:
        explained = _captured(Path(texts[0]), within or [], target, schedule, stage, bool(svg))
    else:
        relaunch.enter_production()

        from bise.bench import setup

        site = setup.prepare(request, ["cpu"], patterns=texts)
        case = site.case(site.choices[0], on_demand=True)
        explain = _whole_steps if whole_step else _programs
        explained = explain(case, texts, target, schedule, stage)
    for number, (label, found) in enumerate(explained, start=1):
        if label:
            print(f"{'//' if stage == 'source' else '#'} {label}")
        print(found.stages[stage] if stage else found.text)
        if svg:
            files.write(svg if number == 1 else svg.with_stem(f"{svg.stem}-{number}"), found.svg)


def _captured(
    path: Path, labels: list[str], target: str, schedule: str | None, stage: str | None, draws: bool
) -> Iterator[tuple[str, "Explanation"]]:
    """Prints the calls' sum, unless labels pick among them or a stage is asked for."""
    from bise.screening import alone

    found = alone.explain(path.stem, alone.load(path, labels), target, schedule)
    if not (labels or stage):
        print(found.text)
    if labels or stage or draws:
        is_alone = len(found.programs) == 1
        yield from (("" if is_alone else label, each) for label, each in found.programs.items())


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
    programs = [call.program for call in step]
    with progress.stage("Recording a time step as whole steps"):
        whole = case.as_whole_steps()
        # The substeps are shown one by one, since the plan for all repeats most of itself.
        for index in range(whole.substeps):
            whole.substep(index)
        for granule in whole.parts[1:]:
            getattr(whole, granule)()
    for granule in whole.parts:
        names = {call.name for call in chosen if call.granule == granule}
        if texts and not names:
            continue
        found = explanation.of_step(whole.entry_point(granule), target, schedule, programs)
        if not stage:
            print(found.text)
        for place, program in found.programs(names.__contains__):
            yield f"{granule}, {place}", program
