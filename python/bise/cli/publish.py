"""`bise publish`."""

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import bise
from bise import _core
from bise.results import bencher, options, runs

HELP = """Write results in Bencher Metric Format, and upload them with Bencher's client.

Makes one call of `bencher run` for each testbed, named runner:system:backend:experiment. The client
takes BENCHER_API_KEY or BENCHER_API_TOKEN, and BENCHER_HOST, from the environment."""


def command(
    selectors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUNS]...", help=f"{options.RUNS} [default: latest]"),
    ] = None,
    project: options.Project = None,
    branch: Annotated[
        str | None, typer.Option(envvar="BENCHER_BRANCH", help="[default: the run's own]")
    ] = None,
    commit: options.Commit = None,
    start_point: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="Start from this branch's history and thresholds."),
    ] = None,
    start_point_hash: Annotated[
        str | None, typer.Option(metavar="HASH", help="Start from this commit of it.")
    ] = None,
    reset: Annotated[
        bool, typer.Option(help="With --start-point: drop the branch's earlier reports.")
    ] = True,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="PERCENT",
            help="A slowdown beyond this raises an alert. [default: the start point's, or 10]",
        ),
    ] = None,
    err: Annotated[bool, typer.Option(help="Fail if Bencher raises an alert.")] = True,
    only: options.Only = None,
    runner: options.Runner = None,
    system: options.System = None,
    backend: options.Backend = None,
    experiment: options.Experiment = None,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A folder, or a .json file for one testbed."
        ),
    ] = Path("bencher-metrics"),
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write the files, and only print the calls.")
    ] = False,
    client_option: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ARGUMENT", help="For the client, as in --client-option=--timeout=60."
        ),
    ] = None,
    history: options.History = None,
) -> None:
    project, branch = (project or "").strip(), (branch or "").strip()
    if start_point_hash and not start_point:
        raise typer.BadParameter("--start-point-hash needs --start-point")
    if commit and not re.fullmatch("[0-9a-fA-F]{40}", commit):
        raise typer.BadParameter("Bencher needs all 40 digits of --commit")
    bencher.refuse_secrets(client_option or [])
    runs.refuse_overwriting(output, selectors or [])

    found = runs.find(selectors or "latest", history)
    runs.relabel(found, **runs.testbed_from_environment())
    runs.relabel(found, runner=runner, system=system, backend=backend, experiment=experiment)
    text, warnings = found.uploads(json.dumps({"only": only or []}))
    runs.warn(warnings)
    uploads = json.loads(text)
    files = _write(uploads, output)
    if not project and not dry_run:
        raise bise.BiseError(f"wrote {output}, but the upload needs --project or BENCHER_PROJECT")

    failed = []
    for upload, file in zip(uploads, files, strict=True):
        values = {
            "--project": project,
            "--branch": branch or upload["branch"],
            "--hash": commit or upload["hash"],
            "--testbed": upload["testbed"],
            "--adapter": "json",
            "--file": str(file),
            "--start-point": start_point,
            "--start-point-hash": start_point_hash,
        }
        call = ["run", *(word for pair in values.items() if pair[1] for word in pair)]
        if start_point:
            call += ["--start-point-clone-thresholds"]
            # A second reset would drop the report that the first call made.
            call += ["--start-point-reset"] if reset and upload is uploads[0] else []
        if threshold is not None or not start_point:
            call += bencher.thresholds(10 if threshold is None else threshold, _judged(upload))
        call += [*(["--err"] if err else []), *(client_option or [])]
        print(bencher.redacted(shlex.join(["bencher", *call])), flush=True)
        if not dry_run:
            status, said, errors = bencher.call(call)
            print(said, end="", flush=True)
            print(errors, end="", file=sys.stderr)
            failed += [upload["testbed"]] if status != 0 else []
    if failed:
        raise bise.BiseError(
            f"Bencher raised an alert or the upload failed for {', '.join(failed)}"
        )


def _write(uploads: list[dict[str, Any]], output: Path) -> list[Path]:
    testbeds = [upload["testbed"] for upload in uploads]
    if output.suffix != ".json":
        names = [re.sub(r"[^\w+~-]", "_", testbed) for testbed in testbeds]
        files = [
            output / f"{name}{f'-{at}' if name in names[:at] else ''}.json"
            for at, name in enumerate(names)
        ]
    elif len(uploads) == 1:
        files = [output]
    else:
        raise bise.BiseError(
            f"each of the testbeds {', '.join(testbeds)} needs a file of its own; "
            "give --output a folder, or select one with RUN@BACKEND"
        )
    for upload, file in zip(uploads, files, strict=True):
        _core.perf.write(file, json.dumps(upload["metrics"], indent=2) + "\n")
    return files


def _judged(upload: dict[str, Any]) -> list[str]:
    """On a GPU, the host's share of the wall time can hide a slower kernel."""
    has_device = any("device-latency" in measures for measures in upload["metrics"].values())
    return ["latency", "device-latency"] if has_device else ["latency"]
