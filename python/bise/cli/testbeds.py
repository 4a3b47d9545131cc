"""`bise testbeds`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bise import _core
from bise.results import bencher, options, runs

HELP = """List Bencher's testbeds, and find those that no experiment uses any more.

Takes them from --from, else from the project at Bencher, else from the local history. Archives
nothing itself."""


def command(
    unused: Annotated[
        bool, typer.Option("--unused", help="Print the commands that archive the unused ones.")
    ] = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE", help="An experiment in use, besides the built-in ones. Repeatable."
        ),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="FILE", help="What `bencher testbed list` printed, or a name a line."
        ),
    ] = None,
    project: options.Project = None,
    history: options.History = None,
) -> None:
    from bise import experiments

    in_use = [experiment.name for experiment in experiments.builtin()]
    in_use += [
        experiments.load(each).name if each.endswith(".toml") else each for each in keep or []
    ]
    project = (project or "").strip()
    if source:
        names = _core.perf.testbeds_in(_core.perf.read_text(source))
    else:
        names = bencher.testbeds(project) if project else runs.find("history", history).testbeds()

    states = {True: "in use", False: "unused", None: "not named after an experiment"}
    for name in sorted(set(names)):
        is_used = _core.perf.is_used(name, in_use)
        if not unused:
            print(f"{name:64}  {states[is_used]}")
        elif is_used is False:
            where = ["--project", project] if project else []
            print(shlex.join(["bencher", "archive", *where, "--testbed", name]))
