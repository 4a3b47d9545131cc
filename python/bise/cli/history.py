"""`bise history`."""

from typing import Annotated

import typer

from bise import results
from bise.results import options, runs

HELP = """List the runs in the history, or print the results of some."""


def command(
    selectors: Annotated[
        list[str] | None, typer.Argument(metavar="[RUNS]...", help=options.RUNS)
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, help="Only the newest so many. [default: all]")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the records, one on each line.")
    ] = False,
    history: options.History = None,
) -> None:
    found = runs.find(selectors or "history", history, last)
    if as_json:
        print(*found.to_json(), sep="", end="")
    elif not found:
        print(f"The history {history or results.history_folder()} has no runs.")
    else:
        print(found.table() if selectors else found.listing(), end="")
