"""Traces the benchmark's time step, or programs from it, on each of some backends."""

import gc
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bise.bench import backends, setup
from bise.bench.backends import Choice
from bise.bench.progress import stage
from bise.tracing.ranks import record
from bise.tracing.results import Trace


def timeline_path(output: Path | None, backend: str, is_alone: bool) -> Path:
    if output and is_alone:
        return output
    output = output or Path("trace.json")
    return output.with_stem(f"{output.stem}-{re.sub(r'[^\w.+-]', '_', backend)}")


def traces(
    site: setup.Site,
    patterns: Sequence[str],
    bounds: str,
    output: Path | None,
    *,
    whole_step: bool = False,
    **options: Any,
) -> Iterator[Trace]:
    """One backend at a time has its fields on the device. `options` go to `record`.

    With `whole_step`, each trace of one of Bise's backends is followed by one of whole steps.
    """
    if whole_step:
        backends.require_bise([choice.name for choice in site.choices], site.choices)
    for choice in site.choices:
        works = (
            _programs(site, choice, patterns, bounds)
            if patterns
            else _time_steps(site, choice, whole_step and choice.is_bise)
        )
        for work in works:
            path = timeline_path(output, work["label"], len(site.choices) == 1 and not whole_step)
            with stage(f"Recording {path}", animated=False):
                trace = record(output=path, device=choice.device.kind, **work, **options)
            del work
            yield trace
        gc.collect()


def _describe(what: str, site: setup.Site) -> str:
    grid = " (a stand-in grid)" if site.facts["stand_in"] else ""
    return "{} on {experiment}{}, {cells:,} cells, {levels} levels".format(what, grid, **site.facts)


def _time_steps(site: setup.Site, choice: Choice, whole_step: bool) -> Iterator[dict[str, Any]]:
    # Bise compiles faster than GT4Py's workers start.
    case = site.case(choice, on_demand=choice.name in ("cpu", "gpu"))
    what = _describe("the moist model" if case.moisture else "dycore and diffusion", site)
    # The work depends a little on the state, so both modes take the same steps.
    saved = case.save(on_host=True) if whole_step else None
    yield {"function": case.step, "label": choice.name, "case": what}
    if saved is not None:
        with stage(f"Planning whole steps for {choice.name}"):
            whole = case.as_whole_steps()
            whole.step()
            case.restore(saved)
        yield {
            "function": whole.step,
            "label": f"{choice.name}+{backends.WHOLE_STEP}",
            "case": what,
        }


def _programs(
    site: setup.Site, choice: Choice, patterns: Sequence[str], bounds: str
) -> Iterator[dict[str, Any]]:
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
    yield {"function": run, "before": before, "label": choice.name, "case": _describe(what, site)}
