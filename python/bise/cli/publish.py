"""`bise publish`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import bise
from bise.results import bencher, options, publishing, runs

HELP = """Write results in Bencher Metric Format, and upload them with Bencher's client.

Makes one call of `bencher run` for each testbed, named runner:system:backend:experiment. The client
takes BENCHER_API_KEY or BENCHER_API_TOKEN, and BENCHER_HOST, from the environment. With
--start-point, the command fails if Bencher had nothing there to compare with."""


def command(
    *,
    selectors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUNS]...", help=f"{options.RUNS} [default: latest]"),
    ] = None,
    to: publishing.Destination,
    only: options.Only = None,
    testbed: options.Testbed,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A folder, or a .json file for one testbed."
        ),
    ] = Path("bencher-metrics"),
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write the files, and only print the calls.")
    ] = False,
    history: options.History = None,
) -> None:
    found = runs.find(selectors or "latest", history)
    runs.relabel(found, **runs.testbed_from_environment())
    runs.relabel(found, **vars(testbed))
    text, warnings = found.uploads(json.dumps({"only": only or []}))
    runs.warn(warnings)
    uploads = json.loads(text)
    files = publishing.files_for(uploads, output)
    for file in files:
        runs.refuse_overwriting(file, found.files)

    to.branch = to.branch or _own_branch(uploads)
    if to.start_point == to.branch:
        runs.warn([f"{to.branch} is not its own start point, which would reset its history"])
        to.start_point = None
    if to.start_point and not to.reset:
        runs.warn([f"with --no-reset, earlier reports of {to.branch} count towards its baseline"])
    with publishing.written(uploads, files):
        # Given no branch, the client takes that of the working folder, or else main.
        needed = {
            "--project or BENCHER_PROJECT": to.project,
            "--branch or BENCHER_BRANCH": to.branch,
        }
        if lacking := " and ".join(what for what, value in needed.items() if not value):
            if not dry_run:
                raise bise.BiseError(f"wrote {output}, but the upload needs {lacking}")
            runs.warn([f"the upload needs {lacking}"])
        if not dry_run:
            bencher.require_credential()
        publishing.send(uploads, files, to, dry_run)


def _own_branch(uploads: list[publishing.Upload]) -> str:
    """Empty unless the runs agree on one. Git calls a detached checkout HEAD."""
    branches = {(upload["branch"] or "").strip() for upload in uploads}
    return "" if len(branches) > 1 or "HEAD" in branches else branches.pop()
