"""Gives ICON4Py's driver and bindings Bise's exchanges. This module imports nothing heavy."""

from types import ModuleType
from typing import Any

from bise.parallel import world
from bise.patches.icon4py import DRIVER, entry_points, exchanges, hooks


def install() -> None:
    hooks.after_import(exchanges.MPI, _replace)
    hooks.after_import(DRIVER, _mend)


def _replace(_module: ModuleType) -> None:
    exchanges.install(_exchange, _reductions)
    world.abort_on_failure()


def _mend(_module: ModuleType) -> None:
    entry_points.wrap_when_built(DRIVER, exchanges.follow_physics)


def _exchange(properties: Any, layout: Any) -> Any:
    from bise.parallel import halos

    return halos.Exchange(properties, layout)


def _reductions(properties: Any, layout: Any) -> Any:
    from bise.parallel import halos

    return halos.Reductions(properties, layout)
