"""`bise latency`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bise import _core, results
from bise.tracing import latency

HELP = """Time empty launches, small copies and graph replays on a GPU.

Gives the host's call and the device's time apart, cold and warm, with intervals. To learn whether
latency has changed, run it with --label before and after, and then 'bise compare' the labels."""


def command(
    processes: Annotated[int, typer.Option(min=1, max=1000, help="One after the other.")] = 6,
    samples: Annotated[
        int, typer.Option(min=16, max=100_000, help="Warm samples in each process.")
    ] = 400,
    device: Annotated[int, typer.Option(min=0, max=1023, metavar="N", help="The GPU.")] = 0,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep the samples in the history, so named.")
    ] = None,
    history: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keep them in this history. [default: BISE_HISTORY]"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    runs = [latency.measure(device, samples) for _ in range(processes)]
    table, rows = _core.trace.report_latency(json.dumps(runs))
    if as_json:
        about = {"format": "bise-latency", "version": 1, "processes": processes}
        machine = {key: runs[0][key] for key in ("gpu", "driver")}
        print(json.dumps(about | machine | {"rows": json.loads(rows)}, indent=1))
    else:
        print(table, end="")
    if label or history:
        for run in runs:
            results.save(latency.as_record(run, label), history=history or True)
