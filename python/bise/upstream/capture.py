"""Captures the calls of ICON4Py's programs on a grid, for `bise screen`."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import bise
from bise.bench import failures, setup
from bise.bench.progress import stage
from bise.bench.request import Request
from bise.experiments import grids
from bise.screening import captures
from bise.screening.captures import Capture
from bise.upstream import atmosphere, suites

TESTED = ("dycore", "diffusion", "advection", "muphys", "common")
DEFAULT = (*TESTED, "microphysics")
SUITES = (*DEFAULT, "step")

# These have `StencilTest`s too.
_COMMON_UNIT_TESTS = "model/common/tests/common/math/unit_tests"
# Nothing is compiled, so GT4Py's workers would only cost their start. Its checks of its own trees
# take most of its time.
_VARIABLES = {"GT4PY_BUILD_JOBS_MODE": "serial", "PYTHONOPTIMIZE": "2"}


def of_suites(checkout: Path, names: Sequence[str], request: Request) -> Capture:
    for name in names:
        if name not in SUITES:
            raise bise.BiseError(f"there is no suite '{name}'; the choices are {', '.join(SUITES)}")
    tested = [name for name in names if name in TESTED]
    command, environment = suites.invocation(
        checkout, tested, "bise.testing:interpreter", benchmarks=True
    )
    prepared = setup.locate(request, held=[])
    levels, found = prepared.experiment.levels, Capture()
    if tested:
        if "common" in tested:
            command.append(str(checkout.resolve() / _COMMON_UNIT_TESTS))
        environment |= prepared.experiment.environment() | _VARIABLES
        found.extend(_of_stencil_tests(command, environment, prepared.grid_file, levels))
    if "microphysics" in names:
        with stage("Capturing the microphysics schemes"):
            found.extend(_of_microphysics(grids.check(prepared.grid_file), levels))
    if "step" in names:
        found.extend(_of_step(request))
    return found


def _of_stencil_tests(
    command: list[str], environment: dict[str, str], grid_file: Path, levels: int
) -> Capture:
    with tempfile.TemporaryDirectory(prefix="bise-") as folder:
        options = [
            suites.grid_option(grid_file, levels, Path(folder)),
            *("-p", "bise.upstream.capture_plugin", f"--capture-to={folder}"),
            *("--quiet", "--tb=no", "--continue-on-collection-errors"),
        ]
        status = subprocess.call([*command, *options], env=environment, stdout=sys.stderr)
        if status not in (0, 1):  # With 1, the capture lists the tests that failed.
            raise bise.BiseError(f"pytest ended with status {status}")
        found = Capture()
        for file in sorted(Path(folder).glob("*.npz")):
            found.extend(captures.load(file))
    if not found.calls and not found.failures:
        raise bise.BiseError("pytest captured nothing")
    return found


def _of_microphysics(cells: int, levels: int) -> Capture:
    from bise import testing
    from bise.screening.capturing import capture
    from bise.upstream import microphysics

    found = Capture()
    skies = {sky: atmosphere.make(sky, cells, levels) for sky in atmosphere.SKIES}
    for name, set_up in microphysics.SCHEMES.items():
        run = name in microphysics.ITERATED
        try:
            backend = bise.cpu if run else testing.interpreter
            scheme = set_up(microphysics.Columns(backend, cells, levels))
            for sky, arrays in skies.items():
                step = functools.partial(scheme, arrays)
                found.extend(capture(step, run=run, group="microphysics", variant=f"{name}-{sky}"))
        except Exception as error:
            found.add(f"microphysics/{name}", failures.describe(error))
    return found


def _of_step(request: Request) -> Capture:
    """The second time step, which is like all later ones."""
    site = setup.prepare(request, ["cpu"])
    case = site.case(site.choices[0], on_demand=True)
    from bise.screening.capturing import capture

    found = Capture()
    with stage("Capturing a time step"):
        found.extend(capture(case.dycore, group="step/dycore"))
        found.extend(capture(case.diffusion, group="step/diffusion"))
    return found
