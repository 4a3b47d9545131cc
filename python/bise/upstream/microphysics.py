"""ICON4Py's whole microphysics schemes, set up for any number of columns and without a grid."""

import functools
import types
from collections.abc import Callable, Mapping
from typing import Any

import gt4py.next as gtx
import numpy as np

from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    from icon4py.model.atmosphere.subgrid_scale_physics.microphysics import (
        saturation_adjustment,
        single_moment_six_class_gscp_graupel,
    )
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys import config
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys.core import definitions
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys.driver import (
        run_full_muphys,
        run_graupel_only,
    )
    from icon4py.model.common import dimension

type Fields = dict[str, Any]
type Scheme = Callable[[Mapping[str, Any]], Fields]
"""Takes a step from one of `atmosphere.make`'s results, and returns the fields that it wrote."""

_TIME_STEP = 45.0
_DROPLETS = 1e8  # In a cubic metre.
_SPECIES = ("qv", "qc", "qr", "qs", "qi", "qg")
_FLUXES = ("pflx", "pr", "ps", "pi", "pg", "pre")


class Columns:
    """What the schemes ask of a grid, horizontal or vertical. `backend` None is embedded."""

    def __init__(self, backend: Any, cells: int, levels: int) -> None:
        self.backend = backend
        self.ncells, self.nlev = gtx.int32(cells), gtx.int32(levels)
        self.num_levels, self.kstart_moist = self.nlev, gtx.int32(0)
        self.size = {dimension.CellDim: cells, dimension.KDim: levels}

    def start_index(self, _zone: Any) -> Any:
        return gtx.int32(0)

    def end_index(self, _zone: Any) -> Any:
        return self.ncells

    def fields(self, arrays: Mapping[str, Any]) -> Fields:
        return {
            name: gtx.as_field(list(self.size)[: array.ndim], array.copy(), allocator=self.backend)
            for name, array in arrays.items()
        }

    def zeros(self, *names: str) -> Fields:
        return self.fields(dict.fromkeys(names, np.zeros((self.ncells, self.nlev))))


def _muphys(scheme: str, form: str, columns: Columns) -> Scheme:
    """`form` is `graupel` alone, or with the adjustments around it: in `one` program or `three`."""
    given = {"dt": _TIME_STEP, "qnc": _DROPLETS, "backend": columns.backend}
    given["scheme"] = config.MuphysScheme(scheme)
    if form == "graupel":
        program = run_graupel_only.setup_graupel(
            horizontal_start=gtx.int32(0),
            horizontal_end=columns.ncells,
            vertical_start=gtx.int32(0),
            vertical_end=columns.nlev,
            **given,
        )
    else:
        program = run_full_muphys.setup_muphys(columns, single_program=form == "one", **given)

    def step(arrays: Mapping[str, Any]) -> Fields:
        air, fluxes = columns.fields(arrays), columns.zeros(*_FLUXES)
        q = definitions.Q(**{name[1]: air[name] for name in _SPECIES})
        unchanged = {name: air[name] for name in ("dz", "p", "rho")}
        # In place, as the model calls it.
        program(te=air["t"], t_out=air["t"], q_in=q, q_out=q, **unchanged, **fluxes)
        return {name: air[name] for name in ("t", *_SPECIES)} | fluxes

    return step


def _single_moment_graupel(columns: Columns) -> Scheme:
    module, metrics = single_moment_six_class_gscp_graupel, types.SimpleNamespace()
    granule = module.SingleMomentSixClassIconGraupel(
        graupel_config=module.SingleMomentSixClassIconGraupelConfig(),
        grid=columns,
        metric_state=metrics,
        vertical_params=columns,
        backend=columns.backend,
    )

    def step(arrays: Mapping[str, Any]) -> Fields:
        air = columns.fields({**arrays, "qnc": np.full(columns.ncells, _DROPLETS)})
        metrics.ddqz_z_full = air.pop("dz")
        made = columns.zeros(*(f"{name}_tendency" for name in ("temperature", *_SPECIES)))
        granule.run(
            dtime=_TIME_STEP, temperature=air.pop("t"), pressure=air.pop("p"), **air, **made
        )
        own = vars(granule).items()
        return made | {name: each for name, each in own if name.endswith("precipitation_flux")}

    return step


def _saturation_adjustment(columns: Columns) -> Scheme:
    granule = saturation_adjustment.SaturationAdjustment(
        config=saturation_adjustment.SaturationAdjustmentConfig(),
        grid=columns,
        vertical_params=columns,
        metric_state=None,  # It is never read.
        backend=columns.backend,
    )

    def step(arrays: Mapping[str, Any]) -> Fields:
        air = columns.fields({name: arrays[name] for name in ("t", "rho", "qv", "qc")})
        made = columns.zeros("temperature_tendency", "qv_tendency", "qc_tendency")
        granule.run(dtime=_TIME_STEP, temperature=air.pop("t"), **air, **made)
        return made

    return step


MUPHYS: dict[str, Callable[[Columns], Scheme]] = {
    "aes_graupel": functools.partial(_muphys, "aes_graupel", "graupel"),
    "aes_muphys": functools.partial(_muphys, "aes_graupel", "one"),
    "aes_in_parts": functools.partial(_muphys, "aes_graupel", "three"),
    "kokkos_graupel": functools.partial(_muphys, "kokkos_muphys", "graupel"),
    "kokkos_muphys": functools.partial(_muphys, "kokkos_muphys", "one"),
}
SCHEMES = MUPHYS | {"single_moment": _single_moment_graupel, "adjustment": _saturation_adjustment}
ITERATED = ("adjustment",)
"""Which calls these make depends on the results of their earlier ones."""
