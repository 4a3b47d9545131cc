"""Takes ICON4Py's static fields and its baroclinic wave from the cache, on Bise's backends.

The factories run as ever, and exchange their halos. Only their calls of NumPy functions are cached,
each by the content of its arguments. Their GT4Py programs take milliseconds.

For a single GPU those functions run on the host. They loop over points in Python, where CuPy would
wait for the device at each one, and compile a kernel for each kind of operation.
"""

import functools
import importlib
import sys
import types
from collections.abc import Callable
from typing import Any

from bise.patches import Patch
from bise.patches.icon4py import hooks

_COMMON = "icon4py.model.common"
_FACTORY = f"{_COMMON}.states.factory"
_DECOMPOSITION = f"{_COMMON}.decomposition.definitions"
_WAVE = f"{_COMMON}.initial_condition.analytical.jablonowski_williamson"

PATCH = Patch(
    "ICON4Py",
    "take the driver's static fields and initial state from the cache",
    expects={
        f"{_FACTORY}:NumpyDataProvider": "_compute",
        f"{_FACTORY}:NumpyDataProvider._compute": "factory backend grid_provider",
        _DECOMPOSITION: "create_exchange create_reduction SingleNodeExchange",
    },
    sources={f"{_WAVE}:jablonowski_williamson": "b6c9fe5ed7b86442"},
)

type EngineOf = Callable[[Any], str | None]
"""`cpu` or `gpu` for one of Bise's backends, and `None` for any other."""


@functools.cache
def install(engine_of: EngineOf) -> None:
    """Each module is changed when the program has imported it."""
    hooks.after_import(_FACTORY, functools.partial(_cache_providers, engine_of))
    hooks.after_import(_WAVE, functools.partial(_cache_wave, engine_of))
    hooks.after_import(_DECOMPOSITION, _note_ranks)


def _note_ranks(module: types.ModuleType) -> None:
    if PATCH.fits(_DECOMPOSITION):
        for name in ("create_exchange", "create_reduction"):
            vars(module)[name] = _noting_ranks(getattr(module, name))


def _noting_ranks(theirs: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(theirs)
    def create(process_props: Any, *args: Any, **keywords: Any) -> Any:
        made = theirs(process_props, *args, **keywords)
        if process_props.comm is not None and process_props.comm_size > 1:
            from bise.patches.icon4py import inputs

            vars(made)[inputs.RANKS] = process_props.comm, (args, keywords)
        return made

    return create


def _cache_providers(engine_of: EngineOf, module: types.ModuleType) -> None:
    if not PATCH.fits(_FACTORY):
        return
    theirs = module.NumpyDataProvider._compute

    @functools.wraps(theirs)
    def compute(provider: Any, factory: Any, backend: Any, grid_provider: Any) -> None:
        own = provider._func
        if engine := engine_of(backend):
            is_alone = type(factory._exchange) is module.decomposition.SingleNodeExchange
            provider._func = functools.partial(_provide, own, engine, is_alone)
            vars(provider._func)["__wrapped__"] = own  # The provider checks its annotations.
        try:
            theirs(provider, factory, backend, grid_provider)
        finally:
            provider._func = own

    module.NumpyDataProvider._compute = compute


def _provide(function: Any, engine: str, is_alone: bool, /, **given: Any) -> Any:
    if isinstance(function, functools.partial) and not function.args:
        function, given = function.func, function.keywords | given
    if not isinstance(function, types.FunctionType):  # A reduction is quicker than a look-up.
        return function(**given)
    call = functools.partial(_on_host, function) if is_alone else function
    return _cached(function, call, given, engine)


def _on_host(function: types.FunctionType, /, **given: Any) -> Any:
    from bise.caches import calls
    from bise.patches.icon4py import fast_fields

    copies = {name: calls.on_host(value) for name, value in given.items()}
    module, name = sys.modules.get(function.__module__), function.__name__
    is_the_modules = getattr(module, name, None) is function
    with fast_fields.taken():
        result = (getattr(module, name) if is_the_modules else function)(**copies)
    for name, value in given.items():
        if copies[name] is not value:  # It may have changed them.
            calls.overwrite(value, copies[name])
    return result


def _cache_wave(engine_of: EngineOf, module: types.ModuleType) -> None:
    if not PATCH.fits(_WAVE):
        return
    theirs = module.jablonowski_williamson

    @functools.wraps(theirs)
    def wave(**given: Any) -> Any:
        if not (engine := engine_of(given.get("backend"))) or "static_fields" not in given:
            return theirs(**given)
        # It is shown nothing but what the key covers.
        fields = _read_by_wave(given.pop("static_fields"))
        sources = {
            source: types.SimpleNamespace(get=fields[source].__getitem__) for source in fields
        }
        static_fields, backend = types.SimpleNamespace(**sources), given.pop("backend")
        fill = functools.partial(_wave_for_gpu, theirs) if engine == "gpu" else theirs
        call = functools.partial(fill, static_fields=static_fields, backend=backend)
        return _cached(theirs, call, given, engine, fields)

    vars(module)["jablonowski_williamson"] = wave


def _wave_for_gpu(theirs: Callable[..., None], /, **given: Any) -> None:
    from bise.patches.icon4py import gpu_wave

    gpu_wave.fill(theirs, **given)


def _read_by_wave(factories: Any) -> dict[str, dict[str, Any]]:
    geometry, interpolation, metrics = (
        importlib.import_module(f"{_COMMON}.{name}_attributes")
        for name in ("grid.geometry", "interpolation.interpolation", "metrics.metrics")
    )
    names = {
        "geometry": (
            *(geometry.CELL_LAT, geometry.EDGE_LAT, geometry.EDGE_LON, geometry.EDGE_NORMAL_U),
            *(f"inverse_of_{geometry.DUAL_EDGE_LENGTH}", geometry.EDGE_CELL_DISTANCE),
            *(geometry.EDGE_LENGTH, geometry.CELL_AREA),
        ),
        "metrics": (
            *(metrics.Z_MC, metrics.CELL_HEIGHT_ON_HALF_LEVEL, metrics.EXNER_REF_MC),
            *(metrics.D_EXNER_DZ_REF_IC, metrics.THETA_REF_MC, metrics.THETA_REF_IC),
            *(metrics.WGTFAC_C, metrics.DDQZ_Z_HALF, metrics.DDQZ_Z_FULL),
        ),
        "interpolation": (interpolation.C_LIN_E,),
    }
    return {
        source: {name: getattr(factories, source).get(name) for name in names[source]}
        for source in names
    }


def _cached(
    function: Any, call: Callable[..., Any], given: dict[str, Any], engine: str, *more: Any
) -> Any:
    from bise.caches import calls
    from bise.patches.icon4py import inputs

    comms = (comm for comm in map(inputs.comm_of, given.values()) if comm is not None)
    return calls.cached(
        functools.partial(call, **given),
        lambda: (inputs.surroundings(engine), function, given, more),
        inputs.simplifier(),
        f"running {function.__name__}",
        next(comms, None),
    )
