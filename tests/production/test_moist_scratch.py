"""Which fields of tracer advection and muphys are scratch, on made-up grids and coefficients.

Neighbours are random, so that a gather reaches every zone.
"""

import dataclasses
import datetime
import functools
import itertools
import types

import gt4py.next as gtx
import numpy as np
import pytest

import bise
import poison
from bise.activation import granules
from bise.patches.icon4py.imports import icon4py_extra
from toy import On

with icon4py_extra():
    from icon4py.model.atmosphere.subgrid_scale_physics.muphys import component, state
    from icon4py.model.atmosphere.subgrid_scale_physics.physics_driver import physics_driver
    from icon4py.model.atmosphere.tracer_advection import tracer_advection as advection
    from icon4py.model.atmosphere.tracer_advection import tracer_advection_vertical as vertical
    from icon4py.model.common import dimension as dims
    from icon4py.model.common import model_options

CELL, EDGE, K = dims.CellDim, dims.EdgeDim, dims.KDim
POINTS, LEVELS = 40, 8
SIZES = {CELL: POINTS, EDGE: POINTS, K: LEVELS, dims.E2CDim: 2, dims.E2C2EDim: 4}
SIZES |= {dims.C2EDim: 3, dims.C2E2CDim: 3}
BOUNDARY = ["LATERAL_BOUNDARY", *(f"LATERAL_BOUNDARY_LEVEL_{n}" for n in range(2, 6)), "NUDGING"]
OWNED = POINTS - 8
SCHEMES = [
    advection.AdvectionConfig(*choice)
    for choice in itertools.product(
        advection.HorizontalAdvectionType,
        advection.HorizontalAdvectionLimiter,
        advection.VerticalAdvectionType,
        advection.VerticalAdvectionLimiter,
    )
]
FULLEST = SCHEMES[-1]
STEP, START = datetime.timedelta(seconds=1), datetime.datetime(2000, 1, 1)

cpu = On("cpu")
random = np.random.default_rng(0)


def field(*axes, low=0.5, high=1.0, more_levels=0):
    shape = [SIZES[axis] + (more_levels if axis == K else 0) for axis in axes]
    return cpu.field(axes, random.uniform(low, high, shape))


def table(origin, local, target):
    entries = random.integers(POINTS, size=(POINTS, SIZES[local]), dtype=np.int32)
    return gtx.as_connectivity([origin, local], target, entries, allocator=bise.cpu)


@dataclasses.dataclass
class Grid:
    """A rank's part. Each row of the boundary has two points, and each of the halo four."""

    limited_area: bool
    size, num_cells, num_levels = SIZES, POINTS, LEVELS
    connectivities = {  # noqa: RUF012
        "C2E": table(CELL, dims.C2EDim, EDGE),
        "C2E2C": table(CELL, dims.C2E2CDim, CELL),
        "E2C": table(EDGE, dims.E2CDim, CELL),
        "E2C2E": table(EDGE, dims.E2C2EDim, EDGE),
    }

    def start_index(self, domain):
        return np.int32(2 * BOUNDARY.index(domain.zone.name) * self.limited_area)

    def end_index(self, domain):
        ends = {"LOCAL": OWNED, "HALO": OWNED + 4, "END": POINTS}
        return np.int32(ends.get(domain.zone.name) or self.start_index(domain) + 2)

    def exchange(self, _dimension, field, stream):
        field.ndarray[OWNED:] = field.ndarray[OWNED - 8 : OWNED]


@pytest.fixture(scope="module", autouse=True)
def _shared_programs():
    """GT4Py then lowers each program once for all granules."""
    programs = {}

    def setup_program(*, program, backend, offset_provider=None, variants=None, **constants):
        shared = programs.setdefault(program.__name__, program.with_backend(bise.cpu))
        given = {name: value for some in constants.values() for name, value in some.items()}
        return functools.partial(shared, **given, offset_provider=offset_provider or {})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model_options, "setup_program", setup_program)
        patch.setattr(advection, "setup_program", setup_program)
        constant = vertical.init_constant_cell_kdim_field
        shared = constant.with_backend(bise.cpu)
        patch.setattr(vertical, "init_constant_cell_kdim_field", shared)
        yield


def spoiled(fields, suspects, calls):
    """`calls` yields after each call. `fields` has the others that those read and write."""
    fields = fields | suspects
    start = {path: own.ndarray.copy() for path, own in fields.items()}

    def run(after_each_call):
        for _ in calls():
            after_each_call()
        found = {path: own.ndarray.copy() for path, own in fields.items()}
        for path, own in fields.items():
            own.ndarray[...] = start[path]
        return found

    return poison.spoiled_in(run, suspects)


def tracers(scheme, limited_area=True):
    """The granule, the fields that it is given, and two even and two odd steps."""
    grid, some = Grid(limited_area), types.SimpleNamespace
    small = functools.partial(field, low=-0.1, high=0.1)
    granule = advection.convert_config_to_advection(
        config=scheme,
        grid=grid,
        interpolation_state=some(
            geofac_div=small(CELL, dims.C2EDim),
            rbf_vec_coeff_e=small(EDGE, dims.E2C2EDim),
            pos_on_tplane_e_1=small(EDGE, dims.E2CDim),
            pos_on_tplane_e_2=small(EDGE, dims.E2CDim),
        ),
        least_squares_state=some(
            lsq_pseudoinv_1=small(CELL, dims.C2E2CDim), lsq_pseudoinv_2=small(CELL, dims.C2E2CDim)
        ),
        metric_state=some(
            **{f"deepatmo_div{name}": field(K) for name in ("h", "zl", "zu")},
            ddqz_z_full=field(CELL, K),
        ),
        edge_params=some(
            primal_normal_cell=[small(EDGE, dims.E2CDim)] * 2,
            dual_normal_cell=[small(EDGE, dims.E2CDim)] * 2,
        ),
        cell_params=None,
        backend=bise.cpu,
        exchange=grid,
    )
    given = some(
        **{name: field(CELL, K) for name in ("airmass_now", "airmass_new", "grf_tend_tracer")},
        **{name: small(EDGE, K) for name in ("hfl_tracer", "vn_traj", "mass_flx_me")},
        **{name: small(CELL, K, more_levels=1) for name in ("vfl_tracer", "mass_flx_ic")},
        **{name: field(CELL, K) for name in ("first", "second")},
    )

    def calls():
        for now, new in [(given.first, given.second), (given.second, given.first)] * 2:
            yield granule.run(
                diagnostic_state=given,
                prep_adv=given,
                p_tracer_now=now,
                p_tracer_new=new,
                dtime=1.0,
            )

    return granule, vars(given), calls


@pytest.mark.parametrize("limited_area", [False, True])
def test_no_scheme_of_advection_reads_what_an_earlier_call_left_in_scratch(limited_area):
    counts = set()
    for scheme in SCHEMES:
        granule, given, calls = tracers(scheme, limited_area)
        declared = granules.tracer_scratch(granule)
        assert spoiled(given, declared, calls) == [], scheme
        counts.add(len(declared))
    assert (min(counts), max(counts)) == (0, 16)


def test_the_poison_finds_a_tracer():
    _, given, calls = tracers(FULLEST)
    assert spoiled(given, {"second": given["second"]}, calls)[0].startswith("hfl_tracer differs")


def test_advection_with_a_foreign_part_declares_nothing():
    class Lazy(vertical.NoLimiter):
        pass

    granule, *_ = tracers(FULLEST)
    granule._vertical_advection._vertical_limiter = Lazy(Grid(True), bise.cpu)
    assert granules.tracer_scratch(granule) == {}


def reads_everything(dz, te, p, rho, q_in, q_out, t_out, **_fluxes):
    """Stands for either scheme, which takes long to lower. Their inputs are just written."""
    total = sum(each.ndarray for each in (dz, te, p, rho, *q_in))
    for out in (t_out, *q_out):
        out.ndarray[...] *= 1 + 1e-3 * np.sin(total)


def physics(scheme=None, **timing):
    """The granule, the fields that it is given, and five steps."""
    grid = Grid(limited_area=True)
    metrics = types.SimpleNamespace(get=lambda _name: field(CELL, K, low=500, high=900))
    choice = {"scheme": scheme} if scheme else {"step": reads_everything}
    always = {"interval": STEP, "start_date": START, "end_date": START + 9 * STEP}
    process = physics_driver.PhysicsProcess(
        "muphys",
        component.MuphysComponent(grid, STEP, 5e7, bise.cpu, **choice),
        state.State(grid, metrics, bise.cpu),
        physics_driver.ProcessTimeControl(**always | timing),
    )
    granule = physics_driver.PhysicsDriver([process])
    given = types.SimpleNamespace(
        **{f"q{species}": field(CELL, K, low=1e-4, high=1e-3) for species in "vcrsig"},
        rho=field(CELL, K),
        exner=field(CELL, K, low=0.9),
        theta_v=field(CELL, K, low=280, high=300),
    )

    def calls():
        granule._recycle_cache.clear()
        for number in range(1, 6):
            yield granule.run(given, given, STEP, START + number * STEP)

    return granule, vars(given) | process.component._tendencies, calls


TIMINGS = {
    "each step": {},
    "recycled": {"interval": 2 * STEP},
    "in a window": {"start_date": START + STEP, "end_date": START + 3 * STEP},
}


@pytest.mark.parametrize("timing", TIMINGS.values(), ids=TIMINGS)
def test_muphys_reads_nothing_that_an_earlier_call_left_in_scratch(timing):
    granule, given, calls = physics(**timing)
    declared = granules.physics_scratch(granule)
    assert len(declared) == 13
    assert spoiled(given, declared, calls) == []


def test_the_poison_finds_a_recycled_tendency():
    _, given, calls = physics(**TIMINGS["recycled"])
    found = spoiled(given, {"tend_qv": given["tend_qv"]}, calls)
    assert any(line.startswith("qv differs") for line in found)


def test_a_foreign_process_declares_nothing():
    granule, *_ = physics()
    granule._processes[0].component = reads_everything
    assert granules.physics_scratch(granule) == {}
