"""What a record says about the case, the machine, the software and what else was running."""

import contextlib
import importlib.metadata
import json
import os
import platform
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil

import bise
from bise import _core, releases, toolchain
from bise.bench.devices import Device
from bise.parallel import world

# Each project's distribution, and the module that shows where it was imported from.
_PROJECTS = {
    "icon4py": ("icon4py-common", "icon4py.model.atmosphere.dycore"),
    "gt4py": ("gt4py", "gt4py"),
    "bise": ("bise", "bise"),
}
_LIBRARIES = ("dace", "gridtools-cpp", "numpy")
_GRID_FACTS = ("cells", "edges", "vertices", "levels", "limited_area", "stand_in")
_CASE_FACTS = ("experiment", "precision", "ranks", "substeps", "time_step", "defaulted")


def case_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """A prepared experiment's facts, as a record's case has them."""
    rest = dict(facts)
    grid = {"name": rest.pop("grid"), "id": rest.pop("grid_id", None)}
    grid |= {name: rest.pop(name, None) for name in _GRID_FACTS}
    return {name: rest.pop(name, None) for name in _CASE_FACTS} | {"grid": grid, "options": rest}


def of_run(devices: Iterable[Device], load: "Load") -> dict[str, Any]:
    """All of a record but its cases."""
    facts: list[dict[str, Any]] = [_hardware(), load.facts(), _versions()]
    for device in devices:
        for known, more in zip(facts, device.facts(), strict=True):
            known.update(more)
    hardware, others, versions = facts
    return {"commits": commits(), "versions": versions, "machine": hardware | {"load": others}}


def _hardware() -> dict[str, Any]:
    return {
        "host": platform.node(),
        "cpu": toolchain.processor(),
        "cores": len(os.sched_getaffinity(0)),
        "threads": _core.thread_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "os": platform.platform(),
    }


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    names = {name: project[0] for name, project in _PROJECTS.items()} | {n: n for n in _LIBRARIES}
    for name, distribution in names.items():
        if version := releases.installed(distribution):
            found[name] = version
    with contextlib.suppress(bise.BiseError):
        found["c_compiler"] = _core.describe_toolchain()
    return found | {"bise": bise.__version__}


def commits() -> dict[str, dict[str, Any]]:
    """Of the projects that were imported from a checkout, or installed from a git address."""
    found = {}
    for name, (distribution, module) in _PROJECTS.items():
        file = getattr(sys.modules.get(module), "__file__", None)
        if commit := (file and commit_of(Path(file))) or _installed_commit(distribution):
            found[name] = commit
    return found


def commit_of(file: Path) -> dict[str, Any] | None:
    """Of the checkout that tracks `file`. An environment that merely lies in one has none."""
    file = file.resolve()

    def git(*arguments: str) -> str | None:
        return toolchain.output("git", "--no-optional-locks", "-C", str(file.parent), *arguments)

    if not git("ls-files", "--", file.name) or not (commit := git("rev-parse", "HEAD")):
        return None
    return {
        "id": commit,
        "branch": git("symbolic-ref", "--quiet", "--short", "HEAD"),
        "dirty": bool(git("status", "--porcelain", "--untracked-files=no")),
    }


def _installed_commit(distribution: str) -> dict[str, Any] | None:
    try:
        origin = importlib.metadata.distribution(distribution).read_text("direct_url.json")
        return {"id": json.loads(origin or "")["vcs_info"]["commit_id"], "dirty": False}
    except (importlib.metadata.PackageNotFoundError, ValueError, KeyError):
        return None


class Load:
    """Other processes' use of the processors while samples are taken."""

    def __init__(self) -> None:
        self._seconds = self._others = self._average = 0.0

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        began, others = time.monotonic(), _others_seconds()
        yield
        self._seconds += time.monotonic() - began
        self._others += _others_seconds() - others
        self._average = max(self._average, os.getloadavg()[0])

    def facts(self) -> dict[str, float]:
        if not self._seconds:
            return {"average": os.getloadavg()[0]}
        cores = max(0.0, self._others / self._seconds)
        return {"average": self._average, "other_cores": round(cores, 2)}


def _others_seconds() -> float:
    """Processor time since the machine started, less that of this run's ranks."""
    spent = psutil.cpu_times()
    busy: float = spent.user + spent.nice + spent.system + spent.irq + spent.softirq + spent.steal
    own = world.current().gather((platform.node(), time.process_time()))
    return busy - sum(seconds for node, seconds in own if node == platform.node())
