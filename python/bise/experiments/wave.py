"""The Jablonowski-Williamson baroclinic wave on an ICON grid: static fields and initial state.

All of it is computed once, on the host, and kept on disk, so that every backend and every run
starts from the same bits.
"""

import contextlib
import dataclasses
import datetime
import functools
import gc
import os
import types
from pathlib import Path
from typing import Any

import gt4py.next as gtx
import numpy as np

import bise
from bise import caches, errors
from bise.caches import keys, store
from bise.experiments import configs, grids, identity, topography
from bise.experiments.options import PLAIN, SHARED, Options
from bise.experiments.partition import Partition
from bise.parallel import world
from bise.patches.icon4py import grid_reading, inputs
from bise.patches.icon4py.imports import driver_utils, icon4py_extra

with icon4py_extra():
    from icon4py.model.common import dimension, exceptions, model_backends
    from icon4py.model.common.metrics import metrics_attributes
    from icon4py.model.common.states import prognostic_state

_DIMENSIONS = {dim.value: dim for dim in vars(dimension).values() if isinstance(dim, gtx.Dimension)}
# Only the physics reads the time variables.
_ENDLESS = types.SimpleNamespace(simulation_end_datetime=datetime.datetime.max)
_REFUSALS = (
    exceptions.InvalidConfigError,
    exceptions.InvalidComputationError,
    ArithmeticError,
    IndexError,
    ValueError,
)


class BaroclinicWave:
    """What a `Case` starts from. ICON4Py's factories run their GT4Py programs on `bise.cpu`.

    `ground` is the height of each cell, in place of the wave's own or of `mountains`. With several
    `ranks`, which are those of `world.join` unless given, each holds the fields of its own part.
    """

    def __init__(
        self,
        grid_file: str | os.PathLike[str],
        levels: int = 80,
        *,
        mountains: bool = False,
        ground: topography.Heights | None = None,
        options: Options = PLAIN,
        ranks: world.World | None = None,
    ) -> None:
        self._grid_file = Path(grid_file)
        self.cells = grids.check(self._grid_file)
        self.levels = levels
        self.options = options
        self.substeps = options.substeps
        self.time_step = options.time_step_for(grids.describe(self._grid_file).spacing)
        self._vertical = configs.make("vertical", options, levels)
        self.partition = Partition(self._grid_file, self._vertical, ranks or world.current())
        if ground is None:
            kind = "rough" if mountains else "jablonowski_williamson"
            ground = topography.synthetic(kind, self._grid_file)
        key = identity.of_values(
            identity.of_software(),
            identity.of_grid(self._grid_file),
            identity.of_array(ground),
            keys.of(inputs.surroundings("cpu")),
            levels,
            [options.vertical, options.metrics, options.interpolation, options.initial_state],
            [options.dycore.get(name) for name in SHARED],
            options.moist,
        )
        key = self._of_this_rank(key)
        #: Why the fields could not be stored, if so.
        self.not_cached: str | None = None
        #: The static fields and the initial state, by names such as `metrics/wgtfac_c`.
        self.arrays = self._load(key)
        self.from_cache = bool(self.arrays)
        if not self.from_cache:
            self._load_or_compute(key, ground)

    def grid(self, allocator: Any) -> Any:
        """The grid as ICON4Py's own benchmarks use it: only pentagons have missing neighbours."""
        # ICON4Py is far slower to read a grid with CuPy than with NumPy.
        return grid_reading.moved(self.partition.read(keep_skip_values=False).grid, allocator)

    def granules(
        self,
        backend: Any,
        grid: Any,
        *,
        nonhydrostatic: Any,
        diffusion: Any,
        exchange: Any = None,
        **more: Any,
    ) -> Any:
        """ICON4Py's granules for these configurations, with their own copy of the static fields."""
        allocator = model_backends.get_allocator(backend)
        copied = functools.cache(lambda path: _copy(self.arrays[path], allocator))

        def get(source: str, _method: str, name: str, *_how: Any) -> Any:
            return copied(f"{source}/{name}")

        exchange = exchange or self.partition.exchange()
        wanted = {"nonhydrostatic": nonhydrostatic, "diffusion": diffusion, **more}
        return self._wire(get, backend, grid, exchange, **wanted)

    def field(self, name: str, allocator: Any) -> Any:
        """A copy of one of the `arrays`."""
        return _copy(self.arrays[name], allocator)

    def prognostics(self, allocator: Any) -> Any:
        """A copy of the initial prognostic state."""
        names = [field.name for field in dataclasses.fields(prognostic_state.PrognosticState)]
        fields = {name: self.field(f"state/{name}", allocator) for name in names}
        return prognostic_state.PrognosticState(**fields)

    def perturbed_exner(self, allocator: Any) -> Any:
        """A copy of the initial Exner pressure less the reference atmosphere's."""
        exner = self.arrays["state/exner"]
        reference = self.arrays[f"metrics/{metrics_attributes.EXNER_REF_MC}"]
        return _copy(store.Array(exner.values - reference.values, exner.axes), allocator)

    def _of_this_rank(self, key: str) -> str:
        ranks = self.partition.ranks
        if len(set(ranks.gather(key))) > 1:
            raise bise.BiseError("the ranks have different grids, options or versions of ICON4Py")
        if ranks.size > 1:
            part = self.partition.own_cells(np.arange(self.cells))
            key = identity.of_values(key, ranks.size, identity.of_array(part))
        return key

    def _load(self, key: str) -> dict[str, store.Array]:
        """Empty on all ranks or on none, since the factories exchange halos."""
        cached = store.load(key) or {}
        return cached if all(self.partition.ranks.gather(bool(cached))) else {}

    def _load_or_compute(self, key: str, ground: topography.Heights) -> None:
        """Another job may be at the same work. Its first rank then has the claim."""
        ranks = self.partition.ranks
        work = f"computing the static fields of {self._grid_file.name}"
        with contextlib.nullcontext() if ranks.rank else caches.STATIC.claim(key, work):
            ranks.align()
            self.arrays = self._load(key)
            self.from_cache = bool(self.arrays)
            if not self.from_cache:
                self.arrays = self._compute(key, ground)
            ranks.align()

    def _compute(self, key: str, ground: topography.Heights) -> dict[str, store.Array]:
        from bise.experiments import static_fields

        manager = self.partition.read(keep_skip_values=True)
        size = f"{self._grid_file.name} with {self.levels} levels"
        # The factories are lazy. Asking for no granule makes them compute all that granules need.
        with errors.reworded(f"ICON4Py cannot set up the static fields of {size}", *_REFUSALS):
            arrays = static_fields.compute(
                manager,
                self.partition,
                self._vertical,
                self.partition.own_cells(ground),
                self.options,
                lambda get: self._wire(get, None, manager.grid, None),
            )
        gc.collect()  # The factories refer to each other, and hold more than they hand out.
        self.not_cached = store.save(key, arrays)
        # Mapped from the file, they take no memory that the system cannot reclaim.
        return store.load(key) or arrays

    def _wire(self, get: Any, backend: Any, grid: Any, exchange: Any, **wanted: Any) -> Any:
        """Builds the granules whose configurations are in `wanted`.

        `get` stands for the factories. It takes one's name, a method's name and its arguments.
        """

        def factory(source: str) -> Any:
            methods = {name: functools.partial(get, source, name) for name in ("get", "get_int32")}
            return types.SimpleNamespace(**methods)

        factories = {source: factory(source) for source in ("geometry", "interpolation", "metrics")}
        absent = dict.fromkeys(("nonhydrostatic", "diffusion", "tracer_advection", "muphys"))
        allocator = model_backends.get_allocator(backend)
        owned = gtx.as_field((dimension.CellDim,), self.partition.owner_mask(), allocator=allocator)
        return driver_utils().initialize_granules(
            config=types.SimpleNamespace(**absent | wanted),
            grid=grid,
            vertical_grid=driver_utils().create_vertical_grid(self._vertical, allocator),
            static_field_factories=types.SimpleNamespace(**factories),
            model_time_variables=_ENDLESS,
            exchange=exchange,
            owner_mask=owned,
            backend=backend,
        )


def _copy(array: store.Array, allocator: Any) -> Any:
    if not array.axes:
        return array.values[()]
    spans = zip(array.axes, array.values.shape, strict=True)
    domain = {_DIMENSIONS[name]: (start, start + size) for (name, start), size in spans}
    return gtx.as_field(gtx.domain(domain), array.values, allocator=allocator)
