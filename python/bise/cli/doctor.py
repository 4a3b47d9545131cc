"""`bise doctor`."""

import functools
import importlib
import pkgutil
import platform
import tempfile
from collections.abc import Callable

import typer

import bise
from bise import _core, errors, patches, releases, toolchain
from bise.cli import cache
from bise.parallel import survey, world
from bise.patches.gt4py import nesting
from bise.patches.icon4py import RELEASE
from bise.patches.icon4py.imports import icon4py_extra

HELP = """Print what Bise finds on this machine.

Compiles and runs a small program on each backend, and checks each of Bise's patches of GT4Py and
ICON4Py. Fails if neither backend works. After srun or mpirun, it also says whether MPI takes device
pointers, and which GPU each rank has."""


def command() -> None:
    with world.as_one():
        works = _report_all()
    raise typer.Exit(0 if works else 1)


def _report_all() -> bool:
    _report("Bise", lambda: bise.__version__)
    _report("Python", _python)
    _report("GT4Py", releases.gt4py_version)
    _report("ICON4Py", _icon4py)
    _report("cache", _cache)
    _report("C compiler", _core.describe_toolchain)
    _report("threads", lambda: str(_core.thread_count()))
    _report("NVRTC", _nvrtc)
    _report("GPU", _gpu)
    working = [_report(f"bise.{name}", functools.partial(_try, name)) for name in ("cpu", "gpu")]
    _report("MPI", survey.mpi)
    for rank, line in enumerate(survey.ranks() if world.current().size > 1 else ()):
        print(f"{f'rank {rank}':<12}{line}", flush=True)
    _report_patches()
    return any(working)


def _report(subject: str, find: Callable[[], str]) -> bool:
    try:
        finding, is_fine = find(), True
    except (RuntimeError, MemoryError) as error:  # Bise's errors, and CuPy's.
        finding, is_fine = f"NO: {error}", False
    print(f"{subject:<12}{finding}", flush=True)
    return is_fine


def _python() -> str:
    found = f"{platform.python_version()} on {platform.machine()}"
    if advice := nesting.advice():
        found += f"; for deeply nested programs such as ICON4Py's single-moment graupel, {advice}"
    return found


def _icon4py() -> str:
    if (version := releases.installed("icon4py-common")) is None:
        return "not installed; 'bise bench' needs Bise's 'icon4py' extra"
    return version if version == RELEASE else f"{version}; Bise works with {RELEASE}"


def _cache() -> str:
    folder = _core.cache_directory() / "kernels"
    advice = "new kernels are not kept; BISE_CACHE_DIR names another folder"
    with errors.reworded(f"cannot write to {folder}", advice=advice):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\0")
    return cache.summary(_core.Cache("kernels"))


def _nvrtc() -> str:
    path = toolchain.nvrtc_path()
    return f"{_core.describe_toolchain((path, 0)).removeprefix('NVRTC ')} at {path}"


def _gpu() -> str:
    cupy = toolchain.cupy()
    runtime = cupy.cuda.runtime
    device = runtime.getDevice()
    properties, driver = runtime.getDeviceProperties(device), runtime.driverGetVersion()
    return (
        f"{properties['name'].decode()}, sm_{_core.compute_capability(device)}, "
        f"{properties['totalGlobalMem'] / 1e9:.0f} GB, driver for CUDA {driver // 1000}."
        f"{driver % 1000 // 10}, CuPy {cupy.__version__}"
    )


def _try(name: str) -> str:
    releases.gt4py_version()
    from bise import trial

    trial.run(getattr(bise, name))
    return "works"


def _report_patches() -> None:
    """A cause that stops several, such as a missing ICON4Py, is named once."""
    causes = set()
    for found in pkgutil.walk_packages(patches.__path__, f"{patches.__name__}."):
        try:
            with icon4py_extra():
                if patch := getattr(importlib.import_module(found.name), "PATCH", None):
                    patch.check()
                    print(f"{'patch':<12}{patch.project}: {patch.purpose}", flush=True)
        except Exception as error:  # Importing a changed upstream may raise anything.
            if str(error) not in causes:
                print(f"{'patch':<12}NO: {error}", flush=True)
            causes.add(str(error))
