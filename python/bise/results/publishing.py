"""Uploads each testbed's metrics, and makes sure that Bencher could have raised an alert."""

import contextlib
import dataclasses
import json
import math
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from bise import _core
from bise.files import locked
from bise.results import bencher, options, runs, verdict

type Upload = dict[str, Any]

_USUAL_THRESHOLD = 10


@dataclasses.dataclass
class Destination:
    project: options.Project = None
    branch: Annotated[
        str | None, typer.Option(envvar="BENCHER_BRANCH", help="[default: the run's own]")
    ] = None
    commit: options.Commit = None
    start_point: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="Start from this branch's history and thresholds."),
    ] = None
    start_point_hash: Annotated[
        str | None, typer.Option(metavar="HASH", help="Start from this commit of it.")
    ] = None
    reset: Annotated[
        bool, typer.Option(help="With --start-point: drop the branch's earlier reports.")
    ] = True
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="PERCENT",
            help="A slowdown beyond this raises an alert. [default: the start point's, or 10]",
        ),
    ] = None
    err: Annotated[
        bool, typer.Option(help="Fail on an alert, or a start point that could raise none.")
    ] = True
    client_option: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ARGUMENT", help="For the client, as in --client-option=--timeout=60."
        ),
    ] = None

    def __post_init__(self) -> None:
        self.project, self.branch = (self.project or "").strip(), (self.branch or "").strip()
        self.start_point = self.start_point and self.start_point.strip()
        # A variable that CI leaves empty would otherwise switch the comparison off.
        if self.start_point == "":
            raise typer.BadParameter("--start-point is empty")
        if self.start_point_hash and not self.start_point:
            raise typer.BadParameter("--start-point-hash needs --start-point")
        for name, given in ("--commit", self.commit), ("--start-point-hash", self.start_point_hash):
            if given and not re.fullmatch("[0-9a-fA-F]{40}", given):
                raise typer.BadParameter(f"Bencher needs all 40 digits of {name}")
        if not math.isfinite(self.threshold or 0):
            raise typer.BadParameter(f"no time could exceed a --threshold of {self.threshold}")
        bencher.refuse_secrets(self.client_option or [])

    def call(self, upload: Upload, file: Path, is_first: bool) -> list[str]:
        values = {
            "--project": self.project,
            "--branch": self.branch,
            "--hash": self.commit or upload["hash"],
            "--testbed": upload["testbed"],
            "--adapter": "json",
            "--file": str(file),
            "--start-point": self.start_point,
            "--start-point-hash": self.start_point and self.start_point_hash,
        }
        call = ["run", *(word for pair in values.items() if pair[1] for word in pair)]
        if self.start_point:
            call += ["--start-point-clone-thresholds"]
            # A second reset would drop the report that the first call made.
            call += ["--start-point-reset"] if self.reset and is_first else []
        if self.threshold is not None or not self.start_point:
            percent = _USUAL_THRESHOLD if self.threshold is None else self.threshold
            call += bencher.thresholds(percent, _judged(upload))
        call += ["--err"] if self.err else []
        # The client refuses an option that is given twice.
        given = {option.split("=")[0] for option in self.client_option or []}
        call += [] if "--format" in given else ["--format", "json"]
        call += [] if {"--format", "--quiet", "-q", "--dry-run"} & given else ["--quiet"]
        return [*call, *(self.client_option or [])]


def _judged(upload: Upload) -> list[str]:
    """On a GPU, the host's share of the wall time can hide a slower kernel."""
    has_device = any("device-latency" in measures for measures in upload["metrics"].values())
    return ["latency", "device-latency"] if has_device else ["latency"]


def files_for(uploads: Sequence[Upload], output: Path) -> list[Path]:
    testbeds = [upload["testbed"] for upload in uploads]
    if output.suffix != ".json":
        names = [re.sub(r"[^\w+~-]", "_", testbed) for testbed in testbeds]
        return [
            output / f"{name}{f'-{at}' if name in names[:at] else ''}.json"
            for at, name in enumerate(names)
        ]
    if len(uploads) > 1:
        raise _core.BiseError(
            f"each of the testbeds {', '.join(testbeds)} needs a file of its own; "
            "give --output a folder, or select one with RUN@BACKEND"
        )
    return [output]


@contextlib.contextmanager
def written(uploads: Sequence[Upload], files: Sequence[Path]) -> Iterator[None]:
    """Jobs that share a file take turns, or one would upload the other's numbers."""
    with contextlib.ExitStack() as stack:
        # `write` names a folder that is unusable.
        with contextlib.suppress(OSError):
            for file in sorted(files):
                stack.enter_context(locked(file))
        for upload, file in zip(uploads, files, strict=True):
            _core.perf.write(file, json.dumps(upload["metrics"], indent=2) + "\n")
        yield


def send(uploads: Sequence[Upload], files: Sequence[Path], to: Destination, dry_run: bool) -> None:
    failed, ungated = [], []
    for upload, file in zip(uploads, files, strict=True):
        call, testbed = to.call(upload, file, upload is uploads[0]), upload["testbed"]
        print(bencher.redacted(shlex.join(["bencher", *call])), flush=True)
        if dry_run:
            continue
        status, said, errors = bencher.call(call)
        found = verdict.read(said)
        print(said if found is None else _summary(testbed, found), end="", flush=True)
        print(errors, end="", file=sys.stderr)
        if status != 0:
            failed.append(testbed)
        elif found is None:
            runs.warn(
                [f"{testbed}: the client printed no report, so nothing is known to be judged"]
            )
        elif to.start_point and not (found.has_start_point and found.judged):
            why = (
                "has no threshold or no such results" if found.has_start_point else "has no report"
            )
            ungated.append(f"{testbed}: the start point '{to.start_point}' {why} at Bencher")
        elif found.unjudged:
            some = ", ".join(found.unjudged[:3]) + (" and more" if found.unjudged[3:] else "")
            runs.warn([f"{testbed}: Bencher had nothing to compare with for {some}"])
    faults = [f"{each}, so no alert could be raised" for each in ungated]
    if not to.err:
        runs.warn(faults)
        faults = []
    if failed:
        faults.append(f"Bencher raised an alert or the upload failed for {', '.join(failed)}")
    if faults:
        raise _core.BiseError("\n".join(faults))


def _summary(testbed: str, found: verdict.Verdict) -> str:
    lines = [f"{testbed}: {found.judged} of {found.judged + len(found.unjudged)} results judged"]
    return "\n".join([*lines, *(f"  ALERT {alert}" for alert in found.alerts), ""])
