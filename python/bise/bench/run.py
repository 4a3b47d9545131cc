"""One experiment from start to end, in this process."""

import gc
import time
from typing import Any

import bise
from bise import results
from bise.bench import backends, failures, provenance, setup
from bise.bench.request import Agenda, Request


def run(request: Request, agenda: Agenda, launched: float) -> results.Record:
    """Prints the programs' tables. `launched` is when the command started, by `time.monotonic`."""
    site = setup.prepare(
        request, agenda.backends, agenda.stencils, only_carrier=not agenda.granules
    )
    if agenda.via and site.prepared.experiment.options.moist:
        raise bise.BiseError("ICON4Py's Fortran bindings have no moist model; leave out --via")
    if agenda.whole_step:
        backends.require_bise(agenda.backends, site.choices)
    from bise.bench import granules, programs, sampling, session

    paused = time.monotonic()
    shared = session.Session(site, agenda)
    launched += time.monotonic() - paused
    _ = site.start

    if agenda.granules:
        granules.run(shared, time.monotonic() - launched)
    whole: dict[str, Any] = {}
    with failures.noted_in(whole):
        if agenda.stencils:
            gc.collect()  # The granules' cases hold most of the memory, in cycles.
            programs.run(shared)
        shared.save_reference()
    for case in shared.cases.values():
        case |= whole | case
    record = shared.record()
    if agenda.via:
        modes = (False, True) if agenda.whole_step else (False,)
        for device in agenda.fortran_devices():
            with sampling.exclusively(agenda.lock):
                record["cases"] += [_from_fortran(site, device, whole_step=mode) for mode in modes]
    return record


def _from_fortran(site: setup.Site, device: str, *, whole_step: bool = False) -> dict[str, Any]:
    from bise.bench import via_fortran

    case = provenance.case_facts(site.facts)
    with failures.noted_in(case):
        case |= via_fortran.measure(site.start, whole_step=whole_step, device=device)
    case.update(backend=device, mode=f"fortran-{backends.WHOLE_STEP}" if whole_step else "fortran")
    if report := case.get("extra", {}).get("timer_report"):
        print(f"\n{report}")
    return case
