"""Whether whole steps give the bits of plain execution.

One set-up of ICON4Py's dycore and diffusion takes the same time steps from one initial state:
plain, as whole steps with the granules' scratch fields declared, and as whole steps with none
declared. The number of substeps changes on the way. Then every field of the state, of the
diagnostics and of the granules is compared, halos included, unless it is declared scratch.

    python -OO benchmarks/whole_step_identity.py --grid R2B2 --levels 20 --backend cpu
    mpirun -n 2 python -OO benchmarks/whole_step_identity.py tests/mpi/global.toml --backend cpu

With `--moist` it is ICON4Py's own driver, with six tracers and microphysics, and each time step is
one whole step. Each step's CFL number is compared too, and so is its output where the libraries for
that are installed.

    python -OO benchmarks/whole_step_identity.py --moist --grid R2B2 --levels 20 --backend cpu

The exit status is 1 if a bit differs, if the state is not finite or has not moved, or if the whole
steps launched no fewer kernels than the plain ones. Under `BISE_CHECK` a whole step runs both ways,
so it must launch more.
"""

import argparse
import dataclasses
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import bise
from bise.activation import granules
from bise.bench import checks, setup
from bise.bench.progress import stage
from bise.bench.request import Request
from bise.parallel import transport, world

# More substeps than the experiment's own, in turn for each time step. Fewer might be unstable.
EXTRA_SUBSTEPS = (0, 0, 1, 2, 2, 2, 0, 3, 1, 1)
SIDES = {"declared": "scratch declared", "none": "no scratch declared"}


@dataclasses.dataclass(frozen=True)
class Outcome:
    fields: dict[str, Any]
    launches: int


class Start:
    """All that a case holds now, with the granules' own fields, to go back to."""

    def __init__(self, case: Any) -> None:
        self._case, self._saved, self._substeps = case, case.save(), case.substeps
        self._copies = [(field, field.ndarray.copy()) for field in case.changing().values()]
        self._dtime = case.granules.solve_nonhydro._dtime_previous_substep

    def restore(self) -> None:
        self._case.restore(self._saved)
        for field, copy in self._copies:
            field.ndarray[...] = copy
        self._case.substeps = self._substeps
        # It says for which substep `rayleigh_damping_factor` was computed.
        self._case.granules.solve_nonhydro._dtime_previous_substep = self._dtime


def scratch(case: Any) -> dict[str, Any]:
    """By the paths of `Case.changing`."""
    declared = {
        "dycore": granules.dycore_scratch(case.granules.solve_nonhydro),
        "diffusion": granules.diffusion_scratch(case.granules.diffusion),
    }
    return {f"{who}.{name}": declared[who][name] for who in declared for name in declared[who]}


def fields(case: Any) -> dict[str, Any]:
    """Host copies. Those that a step should only read are among them."""
    given = {f"diagnostics.{name}": member for name, member in vars(case.diagnostics).items()}
    found = {
        path: np.array(field.asnumpy())
        for path, field in (given | case.changing()).items()
        if hasattr(field, "asnumpy")
    }
    return found | {"max_vertical_cfl": np.array(float(case.diagnostics.max_vertical_cfl))}


def differences(got: dict[str, Any], expected: dict[str, Any]) -> Iterator[str]:
    """A line for each of the `expected` fields that has other bits. So -0 is not 0."""
    for path, values in expected.items():
        bits = f"u{values.itemsize}"
        wrong = np.argwhere(np.atleast_1d(got[path].view(bits) != values.view(bits)))
        if len(wrong):
            yield f"{path} differs in {len(wrong):,} values, first at {checks.place(wrong[0])}"


def advance(case: Any, steps: int) -> Outcome:
    """Nothing looks at a field between the steps, so a GPU runs as far behind as it would."""
    fewest, before = case.substeps, bise.statistics().launches
    for step in range(steps):
        case.substeps = fewest + EXTRA_SUBSTEPS[step % len(EXTRA_SUBSTEPS)]
        case.step()
    launches = bise.statistics().launches - before
    return Outcome(fields(case), launches)


def with_packing(run: Callable[[], Outcome]) -> Outcome:
    """Counts two kernels for each exchange too. Whole steps launch them; plain ones use NumPy."""
    exchanges = []
    with transport.watched(lambda name, _size: lambda: exchanges.append(name)):
        outcome = run()
    return Outcome(outcome.fields, outcome.launches + 2 * len(exchanges))


def advance_whole(case: Any, steps: int, *, declared: bool) -> Outcome:
    dycore, diffusion = case.granules.solve_nonhydro, case.granules.diffusion
    plain = dycore.time_step, diffusion.run
    if declared:
        whole = granules.wrap_dycore(dycore), granules.wrap_diffusion(diffusion)
    else:
        whole = tuple(map(bise.whole_step, plain))
    dycore.time_step, diffusion.run = whole
    try:
        return advance(case, steps)
    finally:
        dycore.time_step, diffusion.run = plain


def compare(case: Any, steps: int, sides: Sequence[str] = tuple(SIDES)) -> list[dict[str, Any]]:
    """This rank's verdict on each side. The case ends where it began."""
    start, first = Start(case), case.prognostics()
    substeps = steps * case.substeps  # At the least.
    plain = with_packing(lambda: advance(case, steps))
    require_progress(first, case.prognostics())
    verdicts = []
    for side in sides:
        start.restore()
        whole = advance_whole(case, steps, declared=side == "declared")
        dead = scratch(case) if side == "declared" else {}
        # The declared side has a kernel for the CFL maximum, which plain substeps leave to NumPy.
        like = Outcome(plain.fields, plain.launches + (substeps if side == "declared" else 0))
        verdicts.append(verdict_on(side, whole, like, dead))
    start.restore()
    return verdicts


def compare_moist(case: Any) -> list[dict[str, Any]]:
    """The same for a `MoistCase`."""
    start, first = case.save(), case.prognostics()
    with stage("Running plain"):
        plain = with_packing(lambda: Outcome(*case.run(whole=False)))
    require_progress(first, case.prognostics())
    start.restore()
    with stage("Running as whole steps"):
        whole = Outcome(*case.run(whole=True))
    start.restore()
    verdict = verdict_on("declared", whole, plain, case.scratch())
    if not plain.fields["max_vertical_cfl"].any():
        verdict["faults"].append("the CFL number stayed 0, so its maximum was not put to the test")
    return [verdict]


def require_progress(first: dict[str, Any], last: dict[str, Any]) -> None:
    checks.require_finite("plain execution", last)
    if still := [name for name in first if np.array_equal(first[name], last[name])]:
        raise bise.BiseError(f"the time steps did not change {', '.join(still)}")


def verdict_on(side: str, whole: Outcome, plain: Outcome, dead: dict[str, Any]) -> dict[str, Any]:
    expected = {path: values for path, values in plain.fields.items() if path not in dead}
    faults = list(differences(whole.fields, expected))
    saved = plain.launches - whole.launches
    is_checked = os.environ.get("BISE_CHECK", "").strip() not in ("", "0")
    if not whole.launches or (saved >= 0 if is_checked else saved <= 0):
        faults.append("by their number of kernels, the whole steps may have run plain")
    counts = {"compared": len(expected), "scratch": len(dead)}
    launches = {"plain": plain.launches, "whole": whole.launches}
    return {"side": side, "faults": faults} | counts | launches


def report(verdicts: list[dict[str, Any]]) -> bool:
    """Print every rank's verdicts. True if all are good."""
    ranks = world.current().gather(verdicts)
    for rank, own in enumerate(ranks):
        for verdict in own:
            print(
                f"rank {rank}, {SIDES[verdict['side']]}: {verdict['compared']} fields compared and "
                f"{verdict['scratch']} left out; {verdict['plain']:,} kernels plain and "
                f"{verdict['whole']:,} in whole steps"
            )
            for line in verdict["faults"] or ["bit-identical"]:
                print(f"    {line}", flush=True)
    return not any(verdict["faults"] for own in ranks for verdict in own)


def build(site: setup.Site) -> Any:
    """A case before its first time step. It compiles only the variants that it calls."""
    from bise.experiments import case
    from bise.patches.icon4py import compiling

    start = site.start
    with compiling.watched(on_demand=True):
        return case.Case(start, site.choices[0].backend)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Compare whole steps with plain execution.")
    parser.add_argument("experiment", nargs="?", help="a name or a file, as for `bise bench`")
    parser.add_argument("--grid", help="in place of an experiment: a file, or a name such as R2B2")
    parser.add_argument("--levels", type=positive)
    parser.add_argument("--mountains", action="store_true")
    parser.add_argument("--backend", help="cpu, gpu or module:symbol; gpu if there is one")
    parser.add_argument("--steps", type=positive, default=100)
    parser.add_argument("--scratch", choices=list(SIDES), help="only this side; both by default")
    parser.add_argument("--moist", action="store_true", help="the driver's whole time step")
    options = parser.parse_args()
    if options.moist and (options.experiment or options.mountains or options.scratch):
        parser.error("--moist goes without an experiment, --mountains and --scratch")
    return options


def announce(site: setup.Site, steps: int, substeps: set[int], more: str = "") -> None:
    facts = site.facts
    print(
        f"{facts['grid']}, {facts['cells']:,} cells, {facts['levels']} levels, "
        f"on {site.choices[0].name}, ranks: {world.current().size}; {steps} time steps "
        f"of {', '.join(map(str, sorted(substeps)))} substeps{more}",
        flush=True,
    )


def run_dry(site: setup.Site, options: argparse.Namespace) -> list[dict[str, Any]]:
    case, extra = build(site), EXTRA_SUBSTEPS[: options.steps]
    announce(site, options.steps, {case.substeps + more for more in extra})
    return compare(case, options.steps, [options.scratch] if options.scratch else list(SIDES))


def run_moist(site: setup.Site, options: argparse.Namespace) -> list[dict[str, Any]]:
    from moist_case import MoistCase

    grid, levels = site.prepared.grid_file, site.facts["levels"]
    with stage("Setting up the driver"):
        case = MoistCase(grid, levels, site.choices[0].backend, options.steps)
    output = "with" if case.writes_output else "without the libraries for"
    announce(site, options.steps, set(case.substeps), f"; moist, {output} output")
    return compare_moist(case)


def main() -> int:
    options = parse()
    if options.moist:  # Its programs are compiled one at a time, and workers are slow to start.
        os.environ.setdefault("GT4PY_BUILD_JOBS_MODE", "serial")
    # ICON4Py's factories divide by zero in boundary rows.
    warnings.filterwarnings("ignore", category=RuntimeWarning)
    request = Request(options.experiment, options.grid, options.levels, options.mountains)
    try:
        with world.as_one():
            site = setup.prepare(request, [options.backend] if options.backend else [])
            run = run_moist if options.moist else run_dry
            return 0 if report(run(site, options)) else 1
    except bise.BiseError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
