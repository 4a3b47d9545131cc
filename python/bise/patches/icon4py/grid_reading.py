"""Reads the grid of a single GPU on the host, and then moves it.

With CuPy, ICON4Py compiles dozens of kernels for this, and visits each cell from Python. It only
copies values and computes indices, so the result is the same.
"""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from bise.patches import Patch
from bise.patches.icon4py import hooks

_MANAGER = "icon4py.model.common.grid.grid_manager"

PATCH = Patch(
    "ICON4Py",
    "read a grid on the host",
    expects={f"{_MANAGER}:GridManager.__call__": "allocator keep_skip_values process_props"},
    sources={f"{_MANAGER}:GridManager": "1be839a3c1cf310b"},
)


@functools.cache
def install(is_ours_on_gpu: Callable[[Any], bool]) -> None:
    """`is_ours_on_gpu` gets an allocator, which may be a backend."""
    hooks.after_import(_MANAGER, functools.partial(_read_on_host, is_ours_on_gpu))


def moved(grid: Any, allocator: Any) -> Any:
    """A copy of ICON4Py's grid in the allocator's memory."""
    import gt4py.next as gtx

    tables = {
        name: gtx.as_connectivity(
            table.domain,
            table.codomain,
            table.ndarray,
            skip_value=table.skip_value,
            allocator=allocator,
        )
        for name, table in grid.connectivities.items()
    }
    controls = _moved_fields(grid.refinement_control, allocator)
    return dataclasses.replace(grid, connectivities=tables, refinement_control=controls)


def _moved_fields(fields: dict[Any, Any], allocator: Any) -> dict[Any, Any]:
    import gt4py.next as gtx

    return {
        name: gtx.as_field(field.domain, field.ndarray, allocator=allocator)
        for name, field in fields.items()
    }


def _read_on_host(is_ours_on_gpu: Callable[[Any], bool], module: ModuleType) -> None:
    if not PATCH.fits(_MANAGER):
        return
    theirs = module.GridManager.__call__

    @functools.wraps(theirs)
    def read(manager: Any, allocator: Any, *args: Any, **keywords: Any) -> None:
        ranks = args[2] if args[2:] else keywords.get("process_props")
        if not is_ours_on_gpu(allocator) or not (ranks is None or ranks.is_single_rank()):
            theirs(manager, allocator, *args, **keywords)
            return
        backends = importlib.import_module("icon4py.model.common.model_backends")
        theirs(manager, backends.get_allocator(None), *args, **keywords)
        move_manager(manager, allocator, module.data_alloc.import_array_ns(allocator))

    module.GridManager.__call__ = read


def move_manager(manager: Any, allocator: Any, library: ModuleType) -> None:
    """All that it has read. `library` is the allocator's, NumPy or CuPy."""
    manager._grid = moved(manager.grid, allocator)
    manager._geometry = _moved_fields(manager.geometry_fields, allocator)
    coordinates = manager.coordinates.items()
    manager._coordinates = {dim: _moved_fields(fields, allocator) for dim, fields in coordinates}
    info = manager.decomposition_info
    for arrays in (info._global_index, info._halo_levels, info._owner_mask):
        arrays.update({dim: library.asarray(array) for dim, array in arrays.items()})
