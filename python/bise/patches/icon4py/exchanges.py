"""Replaces the halo exchanges and reductions that ICON4Py's driver and bindings make for MPI.

ICON4Py's own exchange is ordered with the legacy stream alone, whichever stream the kernels are on.
Its driver also lacks the exchange after the physics, which changes owned cells only.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from bise.patches import Patch
from bise.patches.icon4py import PHYSICS

MPI = "icon4py.model.common.decomposition.mpi_decomposition"
_DEFINITIONS = "icon4py.model.common.decomposition.definitions"

PATCH = Patch(
    "ICON4Py",
    "order halo exchanges with the kernels",
    expects={
        MPI: "GHexMultiNodeExchange MPICommProcessProperties",
        f"{MPI}:GlobalReductions._reduce": "buffer local_reduction global_reduction",
        f"{_DEFINITIONS}:create_exchange": "process_props decomp_info",
        f"{_DEFINITIONS}:create_reduction": "process_props decomposition_info",
        f"{PHYSICS}:PhysicsDriver.run": "prognostic tracers",
    },
)

type Factory = Callable[[Any, Any], Any]
"""It takes the process's properties and its part of the grid."""


def install(exchange: Factory, reductions: Factory) -> None:
    """For several ranks. A single one keeps ICON4Py's own."""
    PATCH.check(MPI)
    PATCH.check(_DEFINITIONS)
    definitions = importlib.import_module(_DEFINITIONS)
    kind = importlib.import_module(MPI).MPICommProcessProperties
    for create, ours in (
        (definitions.create_exchange, exchange),
        (definitions.create_reduction, reductions),
    ):
        create.register(kind, _either(ours, create.dispatch(kind)))


def follow_physics(driver: Any, time_step: Any, _backend: Any) -> Any:
    """For `entry_points.wrap_when_built`. Without it, results depend on the number of ranks."""
    if (physics := driver.granules.physics) is None or driver.exchange.get_size() == 1:
        return time_step
    PATCH.check(PHYSICS)
    theirs = physics.run

    @functools.wraps(theirs)
    def run(prognostic: Any, tracers: Any, *args: Any, **keywords: Any) -> None:
        theirs(prognostic, tracers, *args, **keywords)
        after_physics(driver.exchange, prognostic, tracers)

    physics.run = run
    return time_step


def after_physics(exchange: Any, prognostic: Any, tracers: Any) -> None:
    """Fills the halos of the fields that the physics has changed."""
    changed = [tracer.field for tracer in tracers.active_fields()]
    exchange.exchange(_cells(), prognostic.exner, prognostic.theta_v, *changed)


@functools.cache
def _cells() -> Any:
    return importlib.import_module("icon4py.model.common.dimension").CellDim


def _either(ours: Factory, theirs: Factory) -> Factory:
    def create(properties: Any, *args: Any, **keywords: Any) -> Any:
        (layout,) = (*args, *keywords.values())
        return (ours if properties.comm_size > 1 else theirs)(properties, layout)

    return create
