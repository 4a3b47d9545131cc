"""`bise import`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bise import _core, results
from bise.results import options, runs

HELP = """Read other programs' results into the history, and print them.

Takes the timer report of an ICON log, pytest-benchmark's JSON, Bencher's JSON, and Bise's records
from another machine. Importing a file again adds nothing."""


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Of any of those kinds.")],
    testbed: options.Testbed,
    label: Annotated[str | None, typer.Option(help="A name by which to select the runs.")] = None,
    commit: options.Commit = None,
    branch: Annotated[str | None, typer.Option(help="The branch of --commit.")] = None,
    date: Annotated[
        str | None, typer.Option(help="When it ran, in ISO form. [default: the file's, or now]")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write the records here."),
    ] = None,
    history: options.History = None,
    no_history: Annotated[
        bool, typer.Option("--no-history", help="Leave the history as it is.")
    ] = False,
) -> None:
    if branch and not commit:
        raise typer.BadParameter("--branch needs --commit")
    found = runs.find([runs.existing(file) for file in files])
    runs.refuse_overwriting(output, found.files)
    runs.relabel(found, label=label, commit=commit, branch=branch, date=date, **vars(testbed))
    folder = history or results.history_folder()
    if not no_history:
        found.add_to(folder)
    records = [json.loads(text) for text in found.to_json()]
    if output:
        _core.perf.write(output, json.dumps(records[0] if len(records) == 1 else records) + "\n")
    print(found.table(), end="")
    if not no_history:
        ids = ", ".join(record["id"] for record in records)
        typer.echo(f"In the history {folder}: {ids}", err=True)
