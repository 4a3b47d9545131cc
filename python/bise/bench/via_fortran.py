"""Runs a case from Fortran, checks it against the standalone granules, and returns its times."""

import dataclasses
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import bise
from bise import _core, errors
from bise.activation import environment
from bise.bench import checks, progress
from bise.experiments.case import Case
from bise.experiments.wave import BaroclinicWave
from bise.fortran import build, files, probe
from bise.fortran.arguments import Arguments
from bise.parallel import openacc

# Few enough for a case with mountains to stay finite.
_TIMED_STEPS = 10
# A race with the host's loops may not show in every step. With the checked ones, these are 20.
_TIMED_STEPS_ON_GPU = 17


@dataclasses.dataclass(frozen=True)
class Timer:
    """Each array has a row for each call in a time step, and a column for each step."""

    seconds: npt.NDArray[np.float64]
    crossing: npt.NDArray[np.float64]
    """The part of `seconds` that was spent in the bindings, outside the granule."""
    launches: npt.NDArray[np.float64]


@dataclasses.dataclass(frozen=True)
class Run:
    nproma: int
    state: checks.Fields
    """After `checks.STEPS` time steps."""
    nh_solve: Timer
    nh_hdiff: Timer
    report: str
    device: str = "cpu"
    final: checks.Fields | None = None
    """On a GPU, after all its time steps."""


def measure(
    start: BaroclinicWave, *, whole_step: bool = False, device: str = "cpu"
) -> dict[str, Any]:
    """A record's case, less the facts of its experiment. `extra` holds the host's timer report.

    With `whole_step` the host runs whole steps. The standalone run that checks it is plain.
    """
    build.require_tools()
    if os.environ.get("FLOAT_PRECISION", "double").lower() != "double":
        raise bise.BiseError("ICON4Py's Fortran bindings take double precision only")
    standalone = Case(start, bise.gpu if device == "gpu" else bise.cpu)
    embedded = run_host(start, standalone, whole_step=whole_step, device=device)
    for _ in range(checks.STEPS):
        standalone.step()
    expected = standalone.prognostics()
    if embedded.final is not None:
        for _ in range(_TIMED_STEPS_ON_GPU):
            standalone.step()
        _require_same_bits(embedded.final, standalone.prognostics())
    return as_case(embedded, expected)


def _require_same_bits(found: checks.Fields, expected: checks.Fields) -> None:
    if differing := [
        name for name in expected if found[name].tobytes() != expected[name].tobytes()
    ]:
        raise bise.BiseError(
            f"after {checks.STEPS + _TIMED_STEPS_ON_GPU} steps the Fortran host's "
            f"{', '.join(differing)} and the standalone run's have other bits"
        )


def as_case(embedded: Run, expected: checks.Fields) -> dict[str, Any]:
    standalone = checks.Witness.of(f"{embedded.device}, standalone", expected, checks.TOLERANCES)
    (check,) = checks.judge({"fortran": embedded.state}, [standalone], checks.TOLERANCES).values()
    extra: dict[str, Any] = {"nproma": embedded.nproma}
    if check["status"] == "passed":
        extra["timer_report"] = embedded.report
    return {
        "backend": embedded.device,
        "mode": "fortran",
        "device": embedded.device,
        "results": [result | {"check": check} for result in _results(embedded)],
        "extra": extra,
    }


def run_host(
    start: BaroclinicWave, case: Case, *, whole_step: bool = False, device: str = "cpu"
) -> Run:
    """Steps a copy of `case`, which must still be at `start`, in the host program."""
    sizes = {name: len(values) for name, values in case.prognostics().items()}
    on_gpu = device == "gpu"
    aligned = (sizes["vn"] // openacc.ALIGNED_ROWS + 1) * openacc.ALIGNED_ROWS
    arguments = Arguments(start, case, aligned if on_gpu else None)
    failure, advice = "cannot pass the case to the Fortran host", "TMPDIR names another folder"
    with errors.reworded(failure, advice=advice), tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        progress.say("building the Fortran host")
        program = build.host_program(folder, for_gpu=on_gpu)
        for name, value in arguments:
            files.write(folder, name, value)
        files.write(folder, "checked_steps", checks.STEPS)
        files.write(folder, "timed_steps", _TIMED_STEPS_ON_GPU if on_gpu else _TIMED_STEPS)
        progress.say("running the Fortran host")
        variables = _variables(folder) | {environment.WHOLE_STEP: str(int(whole_step))}
        if on_gpu:  # That of `host/device.f90`. Without a device, OpenACC would take the host.
            variables |= {openacc.QUEUE: "1", "ACC_DEVICE_TYPE": "nvidia"}
            variables["PY2FGEN_EXTRA_CALLABLES"] += f",{probe.OWN_STREAM}"
        report = build.run([str(program)], "the Fortran host", folder, **variables)

        def state(prefix: str) -> checks.Fields:
            fields = {name: files.read(folder, prefix + name)[:n] for name, n in sizes.items()}
            checks.require_finite("fortran", fields)
            return fields

        checked = state("checked_")
        final = state("final_")
        timers = _timer(folder, "nh_solve"), _timer(folder, "nh_hdiff")
        return Run(arguments.nproma, checked, *timers, report, device, final if on_gpu else None)


def _variables(folder: Path) -> dict[str, str]:
    # The host runs in another folder, where relative paths would name other things.
    paths = {
        name: os.pathsep.join(str(Path(path).absolute()) for path in value.split(os.pathsep))
        for name in ("PYTHONPATH", "BISE_TUNING")
        if (value := os.environ.get(name))
    }
    users = os.environ.get("PY2FGEN_EXTRA_CALLABLES", "")
    return paths | {
        "BISE_CACHE_DIR": str(Path(_core.cache_directory()).absolute()),
        "PY2FGEN_EXTRA_CALLABLES": f"bise:activate,{users},{probe.CALLABLE}",
        "PYTHONOPTIMIZE": "2",
        "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "ignore"),
        "GFORTRAN_ERROR_BACKTRACE": "0",
        # The embedded interpreter is never shut down, so nothing would end GT4Py's worker
        # processes or remove its temporary files.
        "GT4PY_BUILD_JOBS_MODE": "serial",
        "TMPDIR": str(folder),
    }


def _timer(folder: Path, name: str) -> Timer:
    seconds = files.read(folder, name)
    timed_calls = probe.read(folder, name)[-seconds.size :]
    inside, launches = (column.reshape(seconds.shape, order="F") for column in timed_calls.T)
    if not launches.all():
        raise bise.BiseError(f"the Fortran host's {name} did not run on Bise")
    return Timer(seconds, seconds - inside, launches)


def _results(run: Run) -> list[dict[str, Any]]:
    substeps = len(run.nh_solve.seconds)
    middle = substeps // 2
    parts = {
        "first": slice(0, 1),
        "middle": slice(middle, middle + 1),
        "last": slice(-1, None),
        "step": slice(None),
    }
    # A GPU runs behind, and the host waits for it only in each granule's last call.
    on_gpu = run.device == "gpu"
    if on_gpu:
        parts = {"step": parts["step"]}

    def granule(timer: Timer, calls: slice) -> dict[str, Any]:
        return {
            "kind": "granule",
            "wall": timer.seconds[calls].sum(axis=0).tolist(),
            "launches": int(timer.launches[calls, -1].sum()),
        }

    def crossing(timer: Timer) -> dict[str, Any]:
        samples = timer.crossing[: -1 if on_gpu else None].ravel(order="F").tolist()
        return {"kind": "timer", "name": "crossing", "calls": len(samples), "wall": samples}

    crossings = [
        crossing(run.nh_solve) | {"variant": "solve_nh_run"},
        crossing(run.nh_hdiff) | {"variant": "diffusion_run"},
    ]
    return [
        *(
            granule(run.nh_solve, calls) | {"name": "dycore", "variant": variant}
            for variant, calls in parts.items()
        ),
        granule(run.nh_hdiff, slice(None)) | {"name": "diffusion"},
        *(each for each in crossings if each["calls"]),
    ]
