"""Does on the host what ICON4Py's set-up would do with CuPy just once, for Bise's GPU backend.

CuPy compiles a kernel for each kind of operation, which takes far longer than the work.
"""

import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

from bise.patches import Patch
from bise.patches.icon4py import hooks

_TOPOGRAPHY = "icon4py.model.common.topography"
_MOUNTAIN = f"{_TOPOGRAPHY}.analytical.jablonowski_williamson"

PATCH = Patch(
    "ICON4Py",
    "compute the wave's ground on the host",
    sources={
        f"{_TOPOGRAPHY}:create": "ec4f444556183c00",
        f"{_MOUNTAIN}:jablonowski_williamson": "187e0aa79a2ee57e",
    },
)

type IsOurs = Callable[[Any], bool]
"""Whether an allocator, or a backend, is Bise's for the GPU."""


def field(original: Any) -> Any:
    """Enough of a field for code that only reads its array."""
    return types.SimpleNamespace(ndarray=original.asnumpy())


class Grid:
    """ICON4Py's grid, whose tables are on the host."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def get_connectivity(self, name: Any) -> Any:
        return field(self._original.get_connectivity(name))


@functools.cache
def install(is_ours: IsOurs) -> None:
    hooks.after_import(_TOPOGRAPHY, functools.partial(_make_ground, is_ours))


def _make_ground(is_ours: IsOurs, module: types.ModuleType) -> None:
    if not PATCH.fits(_TOPOGRAPHY):
        return
    theirs, mountain = module.create, importlib.import_module(_MOUNTAIN)

    @functools.wraps(theirs)
    def create(*, grid_manager: Any, **given: Any) -> Any:
        kind, backend = type(given["config"].config), given["backend"]
        is_wanted = kind is mountain.JablonowskiWilliamsonConfig and is_ours(backend)
        if not is_wanted or not PATCH.fits(_MOUNTAIN):
            return theirs(grid_manager=grid_manager, **given)
        latitudes = {"lat": field(grid_manager.coordinates[mountain.dims.CellDim]["lat"])}
        manager = types.SimpleNamespace(coordinates={mountain.dims.CellDim: latitudes})
        heights = theirs(grid_manager=manager, **given)
        return mountain.data_alloc.import_array_ns(backend).asarray(heights)

    vars(module)["create"] = create
