"""Traces the benchmark's time step, or programs from it, on each of some backends."""

import gc
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bise.bench import setup
from bise.bench.backends import Choice
from bise.bench.progress import stage
from bise.tracing.recording import record
from bise.tracing.results import Trace


def timeline_path(output: Path | None, backend: str, is_alone: bool) -> Path:
    if output and is_alone:
        return output
    output = output or Path("trace.json")
    return output.with_stem(f"{output.stem}-{re.sub(r'[^\w.-]', '_', backend)}")


def traces(
    site: setup.Site, patterns: Sequence[str], bounds: str, output: Path | None, **options: Any
) -> Iterator[Trace]:
    """One backend at a time has its fields on the device. `options` go to `record`."""
    for choice in site.choices:
        path = timeline_path(output, choice.name, len(site.choices) == 1)
        work = _programs(site, choice, patterns, bounds) if patterns else _time_step(site, choice)
        with stage(f"Recording {path}", animated=False):
            trace = record(
                output=path, label=choice.name, device=choice.device.kind, **work, **options
            )
        del work
        gc.collect()
        yield trace


def _describe(what: str, site: setup.Site) -> str:
    grid = " (a stand-in grid)" if site.facts["stand_in"] else ""
    return "{} on {experiment}{}, {cells:,} cells, {levels} levels".format(what, grid, **site.facts)


def _time_step(site: setup.Site, choice: Choice) -> dict[str, Any]:
    # Bise compiles faster than GT4Py's workers start.
    case = site.case(choice, on_demand=choice.name in ("cpu", "gpu"))
    return {"function": case.step, "case": _describe("dycore and diffusion", site)}


def _programs(
    site: setup.Site, choice: Choice, patterns: Sequence[str], bounds: str
) -> dict[str, Any]:
    from bise.bench import stencils

    selected = stencils.alone(site, choice, patterns, bounds)

    def run() -> None:
        for stencil in selected:
            stencil.run()

    def before() -> None:
        for stencil in selected:
            stencil.restore()
        choice.device.flush_caches()

    what = f"{', '.join(each.call.label for each in selected)} ({selected[0].bounds})"
    return {"function": run, "before": before, "case": _describe(what, site)}
