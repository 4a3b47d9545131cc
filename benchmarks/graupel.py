"""Times muphys' graupel scheme alone, under four skies that are made from formulas.

    python -OO benchmarks/graupel.py [--backend gtfn_cpu]

`microphysics_agreement.py` checks the scheme's results; this only requires them to be finite.
"""

import argparse
import statistics
import sys
import time
from typing import Any

import gt4py.next as gtx
import numpy as np

import bise
from bise.bench import backends, devices
from bise.experiments.static_fields.water import CLOUDS, clouds
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys import config
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys.core.definitions import Q
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys.driver import run_graupel_only
    from icon4py.model.common import dimension, model_backends

# The peers' recorded times are for exactly these skies, and `CLOUDS`.
# The share of the columns with clouds, and the columns after which their pattern repeats.
SKIES = {"clear": (0, 700), "patchy": (1 / 3, 700), "scattered": (1 / 3, 2.7), "overcast": (1, 700)}
FLUXES = ("pflx", "pr", "ps", "pi", "pg", "pre")
WARM_CALLS = 2


def atmosphere(cells: int, levels: int, share: float, period: float) -> dict[str, np.ndarray]:
    bounds = 23500 * np.linspace(1, 0, levels + 1) ** 1.7
    z = (bounds[:-1] + bounds[1:]) / 2
    column = np.arange(cells)[:, None]
    te = np.maximum(288 + 6 * np.sin(column / 911) - 6.5e-3 * z, 216.65)
    p = 101325 * np.exp(-z / 7600) * (1 + 0.01 * np.cos(column / 1301))
    rho = p / (287.04 * te)
    cover = np.maximum(np.cos(2 * np.pi * column / period) - np.cos(np.pi * share), 0) / 2
    cover += 0.01 * (share == 1)
    saturated = 610.78 * np.exp(17.269 * (te - 273.15) / (te - 35.86)) / (461.51 * te * rho)
    qv = saturated * np.where((cover > 0) & (z < 11e3), 0.97, 0.4)
    dz = -np.diff(bounds) + 0 * te
    return {"dz": dz, "te": te, "p": p, "rho": rho, "qv": qv} | clouds(cover, z)


def median_seconds(program: Any, choice: Any, air: dict[str, np.ndarray], calls: int) -> float:
    def field(values: np.ndarray) -> Any:
        allocator = model_backends.get_allocator(choice.backend)
        return gtx.as_field((dimension.CellDim, dimension.KDim), values, allocator=allocator)

    start = {name: field(values) for name, values in air.items()}
    state = {name: field(air[name].copy()) for name in ("te", "qv", *CLOUDS)}
    fluxes = {name: field(0 * air["te"]) for name in FLUXES}
    q = Q(**{name[1]: state[name] for name in ("qv", *CLOUDS)})
    others = {name: start[name] for name in ("dz", "p", "rho")} | fluxes
    seconds = []
    for _ in range(WARM_CALLS + calls):
        for name, each in state.items():
            each.ndarray[...] = start[name].ndarray
        choice.device.synchronize()
        began = time.perf_counter()
        # In place, as the model calls it.
        program(te=state["te"], t_out=state["te"], q_in=q, q_out=q, **others)
        choice.device.synchronize()
        seconds.append(time.perf_counter() - began)
    if not all(np.isfinite(each.asnumpy()).all() for each in (state | fluxes).values()):
        raise bise.BiseError("the results are not finite")
    return statistics.median(seconds[WARM_CALLS:])


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the graupel scheme under four skies.")
    parser.add_argument("--backend", default=devices.default_kind(), help="as for bise bench")
    parser.add_argument("--cells", type=int, default=43_912)
    parser.add_argument("--levels", type=int, default=80)
    parser.add_argument("--calls", type=int, default=30)
    options = parser.parse_args()
    if __debug__:
        parser.error("run it with python -OO, or GT4Py's checks of each call are timed too")
    if min(options.cells, options.levels, options.calls) < 1:
        parser.error("--cells, --levels and --calls must be positive")

    (choice,) = backends.choose([options.backend])
    began = time.perf_counter()
    program = run_graupel_only.setup_graupel(
        dt=60.0,
        qnc=50e6,
        backend=choice.backend,
        scheme=config.MuphysScheme.AES_GRAUPEL,
        horizontal_start=0,
        horizontal_end=options.cells,
        vertical_start=0,
        vertical_end=options.levels,
    )
    print(f"compiled for {choice.name} in {time.perf_counter() - began:.1f} s")
    for name, sky in SKIES.items():
        air = atmosphere(options.cells, options.levels, *sky)
        print(f"{name:10} {1e3 * median_seconds(program, choice, air, options.calls):9.3f} ms")


if __name__ == "__main__":
    try:
        main()
    except bise.BiseError as error:
        sys.exit(f"error: {error}")
