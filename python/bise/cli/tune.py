"""`bise tune`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

import bise
from bise import tuning_file
from bise.bench import relaunch
from bise.bench.progress import stage
from bise.bench.request import Request

HELP = """Search for faster schedules for ICON4Py's dynamical core and diffusion.

Times other schedules for each program of `bise bench` on copies of its fields, checks that they
give the same bits, and writes the faster ones to the tuning file. Later runs on the same kind of
machine, with the same grid size and levels, use them.

Given a capture from `bise run --capture`, it tunes those calls instead."""


def command(
    capture: Annotated[
        Path | None, typer.Argument(help="A file of captured calls.", show_default=False)
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Argument(help="Parts of the labels to keep; * matches anything.", show_default=False),
    ] = None,
    *,
    request: Request,
    backend: Annotated[
        str | None,
        typer.Option(metavar="gpu|cpu", help="[default: gpu if there is one, else cpu]"),
    ] = None,
    budget: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="For the search, after the set-up.")
    ] = 120,
    file: Annotated[
        Path | None,
        typer.Option(help="[default: BISE_TUNING, or tuning.json in the cache folder]"),
    ] = None,
) -> None:
    if backend not in (None, "gpu", "cpu"):
        raise bise.BiseError(f"only gpu and cpu can be tuned, not '{backend}'")
    path = file or tuning_file.location()
    tuning_file.read(path)
    if capture and request != Request():
        raise bise.BiseError("a capture has its own grid; pick from it with patterns")
    if not capture:
        relaunch.enter_production()

    from bise import watching
    from bise.bench import columns, devices, setup
    from bise.screening import alone
    from bise.tuning import search

    if capture:
        calls = alone.load(capture, patterns or [])
        subjects = alone.subjects(calls, devices.of_kind(backend or devices.default_kind()).kind)
    else:
        site = setup.prepare(request, [backend] if backend else [])
        model = site.case(site.choices[0], on_demand=True)
        subjects = search.subjects_of(functools.partial(watching.Watcher().census, model.step))
    with stage(f"Searching for {budget:g} s", animated=False):
        outcomes = search.tune_all(subjects, budget, path)

    rows = []
    for each in outcomes:
        times = (f"{1e3 * each.calls * t:.3f}" for t in (each.default_seconds, each.tuned_seconds))
        rows.append((each.program, each.calls, *times, each.candidates, each.schedule or "default"))
    headings = ("program", "calls", "default ms", "tuned ms", "tried", "schedule")
    print(columns.text(headings, rows, figures=range(1, 5)))
    saved = sum(each.calls * (each.default_seconds - each.tuned_seconds) for each in outcomes)
    within = "the captured calls" if capture else "each time step"
    print(f"Tuning saves {1e3 * saved:.3f} ms in {within}. Written to {path}.")
    if path.resolve() != tuning_file.location().resolve():
        print("Name that file in BISE_TUNING to use it.")
