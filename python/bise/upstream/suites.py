"""Knows where upstream's suites are, and hands them to pytest."""

import dataclasses
import importlib.util
import os
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bise
from bise import errors, releases


@dataclasses.dataclass(frozen=True)
class _Project:
    title: str
    distribution: str
    """The installed package that the tests exercise."""
    suites: dict[str, tuple[str, ...]]
    default_suites: tuple[str, ...]
    import_path: str
    """Test support that only the checkout has."""
    modules: tuple[str, ...]
    options: tuple[str, ...]
    backends: tuple[str, ...] = ()


_ATMOSPHERE = "model/atmosphere"
_GT4PY_TESTS = "tests/next_tests/integration_tests"
_PROJECTS = {
    "icon4py": _Project(
        title="ICON4Py",
        distribution="icon4py-common",
        suites={
            "dycore": (f"{_ATMOSPHERE}/dycore/tests/dycore/stencil_tests",),
            "diffusion": (f"{_ATMOSPHERE}/diffusion/tests/diffusion/stencil_tests",),
            "advection": (f"{_ATMOSPHERE}/tracer_advection/tests/tracer_advection/stencil_tests",),
            "muphys": (f"{_ATMOSPHERE}/subgrid_scale_physics/muphys/tests/muphys/stencil_tests",),
            "common": (
                "model/common/tests/common/interpolation/stencil_tests",
                "model/common/tests/common/math/stencil_tests",
            ),
        },
        default_suites=("dycore", "diffusion"),
        import_path="model/testing/src",
        modules=("pytest", "pytest_benchmark", "pooch"),
        options=("--benchmark-disable", "-p", "bise.upstream.icon4py_plugin"),
        backends=("dace_cpu", "dace_gpu", "gtfn_cpu", "gtfn_gpu"),
    ),
    "gt4py": _Project(
        title="GT4Py",
        distribution="gt4py",
        suites={
            "ffront": (
                f"{_GT4PY_TESTS}/feature_tests/ffront_tests",
                f"{_GT4PY_TESTS}/multi_feature_tests/ffront_tests",
            ),
        },
        default_suites=("ffront",),
        import_path="tests",
        modules=("pytest",),
        options=("-p", "bise.upstream.gt4py_plugin"),
    ),
}


def invocation(
    checkout: Path, suites: Sequence[str], backend: str, *, benchmarks: bool = False
) -> tuple[list[str], dict[str, str]]:
    """Pytest's command and environment. `backend` is as `bise bench` takes it."""
    checkout = checkout.resolve()
    project = _identify(checkout)
    if benchmarks and project is not _PROJECTS["icon4py"]:
        raise bise.BiseError(f"{project.title} has no benchmarks on a grid; ICON4Py has")
    if backend in ("cpu", "gpu"):
        backend = f"bise:{backend}"
    elif ":" not in backend and backend not in project.backends:
        choices = ", ".join(["cpu", "gpu", *project.backends])
        raise bise.BiseError(
            f"'{backend}' is no backend; the choices are {choices} and module:symbol"
        )
    folders = _folders(checkout, project, suites or project.default_suites)
    for module in project.modules:
        if importlib.util.find_spec(module) is None:
            raise bise.BiseError(
                f"the Python module {module} is missing; install Bise with its 'upstream' extra"
            )

    environment = dict(os.environ)
    # Upstream checks with `assert`, also outside the test modules that pytest rewrites.
    environment.pop("PYTHONOPTIMIZE", None)
    paths = [str(checkout / project.import_path), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(path for path in paths if path)
    command = [
        *(sys.executable, "-P", "-m", "pytest"),
        *("-c", str(checkout / "pyproject.toml"), "-p", "no:cacheprovider"),
        "--disable-warnings",  # Hundreds, about upstream's own fixtures.
        *project.options,
        f"--backend={backend}",
        *map(str, folders),
    ]
    return command, environment


def grid_option(grid_file: Path, levels: int, folder: Path) -> str:
    """Links the grid into `folder`, since ICON4Py takes any colon for the start of the levels."""
    link = folder / "grid.nc"
    link.symlink_to(grid_file.absolute())
    return f"--grid={link}:{levels}"


def _identify(checkout: Path) -> _Project:
    refusal = f"{checkout} is not a checkout of ICON4Py or GT4Py"
    with errors.reworded(f"{refusal}: pyproject.toml", OSError, ValueError):
        settings = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8-sig"))
    name = _setting(settings, "project", "name")
    if name not in _PROJECTS:
        raise bise.BiseError(f"{refusal}: its pyproject.toml names the project '{name}'")
    project = _PROJECTS[name]

    if (installed := releases.installed(project.distribution)) is None:
        raise bise.BiseError(
            f"{project.title} is not installed; install Bise with its 'icon4py' extra"
        )
    version = _setting(settings, "project", "version") or _setting(
        settings, "tool", "versioningit", "default-version"
    )
    held, needed = releases.release(version), releases.release(installed)
    if held != needed:
        raise bise.BiseError(
            f"{checkout} holds {project.title} {held or 'of no stated version'}, "
            f"but {installed} is installed; check out the tag v{needed}"
        )
    return project


def _setting(settings: Any, *keys: str) -> str:
    for key in keys:
        settings = settings.get(key, "") if isinstance(settings, dict) else ""
    return str(settings)


def _folders(checkout: Path, project: _Project, suites: Sequence[str]) -> list[Path]:
    folders = []
    for suite in dict.fromkeys(suites):
        if suite not in project.suites:
            raise bise.BiseError(
                f"{project.title} has no suite '{suite}'; it has {', '.join(project.suites)}"
            )
        folders += [checkout / folder for folder in project.suites[suite]]
    for folder in [*folders, checkout / project.import_path]:
        if not folder.is_dir():
            raise bise.BiseError(f"the checkout lacks {folder}")
    return folders
