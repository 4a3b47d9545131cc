"""`bise bench`."""

import dataclasses
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import bise
from bise import files, results
from bise.bench import failures, options, plain_words, progress, relaunch
from bise.bench.keeping import Keeping
from bise.bench.request import Agenda, Request
from bise.fortran import build
from bise.parallel import world

HELP = """Time ICON4Py's dynamical core and diffusion.

Runs each experiment on each backend, checks the results, prints the times of the granules or of
single programs, and adds a record to the history. Fails if a case does or a result is wrong.

Given a capture from `bise run --capture`, it times those calls; --stencil picks among them."""


def command(
    *,
    experiments: Annotated[
        list[str] | None,
        typer.Argument(
            help="Names from --list, TOML files, or captures (.npz).", show_default=False
        ),
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="Show the built-in experiments.")] = False,
    request: Request,
    agenda: Agenda,
    keeping: Keeping,
) -> None:
    if list_:
        _list()
        return
    if any(map(options.is_capture, experiments or [])):
        _captures(experiments or [], request, agenda, keeping)
        return
    if agenda.via:
        build.require_tools()
    if agenda.whole_step:
        from bise.bench import backends

        backends.require_bise(agenda.backends)
    launched = relaunch.enter_production()
    names = [*(experiments or []), *([request.experiment] if request.experiment else [])]
    requests = [dataclasses.replace(request, experiment=name) for name in dict.fromkeys(names)]
    keeping = keeping.checked([*names, *request.inputs(), agenda.reference, agenda.save_reference])
    if agenda.save_reference:
        files.require_writable(agenda.save_reference)
    with world.as_one() as ranks:
        if ranks.size > 1 and (len(requests) > 1 or agenda.stencils or agenda.via):
            raise bise.BiseError(
                "several ranks time the granules of one experiment, without --stencil and --via"
            )
        requests = requests or [request]
        if ranks.rank == 0:
            progress.say(plain_words.opening(requests, agenda))
        kept = keeping if ranks.rank == 0 else Keeping(no_history=True)
        record = _measure(requests, agenda, kept, launched)
    if ranks.rank:
        return
    _report(record, keeping)


def _captures(names: list[str], request: Request, agenda: Agenda, keeping: Keeping) -> None:
    plain = Agenda(backends=agenda.backends, stencils=agenda.stencils)
    if request != Request() or agenda != plain or not all(map(options.is_capture, names)):
        raise bise.BiseError("captures go only with --backend, --stencil and the record's options")
    if not {"cpu", "gpu"}.issuperset(agenda.backends):
        raise bise.BiseError("captured calls run only on Bise's backends, gpu and cpu")
    if len({Path(name).stem for name in names}) < len(names):
        raise bise.BiseError(
            "a record names its cases after the captures, so their names must differ"
        )
    keeping = keeping.checked(names)
    from bise.bench import devices
    from bise.screening import alone

    patterns = [each for each in agenda.stencils if each != "all"]
    found = {Path(name).stem: alone.load(Path(name), patterns) for name in names}
    backends = list(dict.fromkeys(agenda.backends)) or [devices.default_kind()]
    with progress.stage("Compiling and timing the calls", animated=False):
        record = keeping.save(alone.record(found, backends))
    _report(record, keeping)


def _report(record: results.Record, keeping: Keeping) -> None:
    print(f"\n{results.table(record)}", flush=True)
    keeping.announce(record)
    for lines in plain_words.closing(record):
        print(lines, flush=True)
    if faults := failures.of_record(record):
        sys.exit("\n".join(f"bise: error: {fault}" for fault in faults))


def _measure(
    requests: list[Request], agenda: Agenda, keeping: Keeping, launched: float
) -> results.Record:
    from bise.bench import run, setup, several

    if len(requests) == 1:
        os.environ.update(setup.experiment(requests[0]).environment())
        return keeping.save(run.run(requests[0], agenda, launched))
    record: results.Record = {}
    for each in several.records(requests, agenda):
        # Saved as it grows, so that a job which runs out of time keeps what it has.
        record = keeping.save(several.merged(record, each))
    return record


def _list() -> None:
    from bise import experiments
    from bise.bench import columns

    rows = []
    for each in experiments.builtin():
        cells = f"{each.grid.cells:,}" if each.grid.cells else ""
        rows.append((each.name, each.grid.file, cells, str(each.levels), each.description))
    print(columns.text(("name", "grid file", "cells", "levels", ""), rows, figures=range(2, 4)))
