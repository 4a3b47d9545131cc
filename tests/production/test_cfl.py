"""The CFL maximum in a plan: ICON4Py's own lines, after a toy program in place of the dycore's."""

import concurrent.futures
import copy
import dataclasses
import functools
import pickle
import types
from unittest import mock

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import astype, float32
from icon4py.model.atmosphere.dycore.velocity_advection import VelocityAdvection
from icon4py.model.common.states.nonhydro_states import DiagnosticStateNonHydro

import bise
from bise.parallel import streams
from bise.patches.icon4py import bindings, cfl
from toy import Cell, CellColumns, K, On

# The first and the last cell do not count.
W = [[90, 90], [-1, 2], [-3, 1], [90, 90]]


@gtx.field_operator
def scale(w: CellColumns, factor: float) -> CellColumns:
    return factor * w


@gtx.field_operator
def scale_to_single(w: CellColumns, factor: float) -> gtx.Field[[Cell, K], float32]:
    return astype(factor * w, float32)


@functools.cache
def program(engine, dtype):
    return (scale if dtype is float else scale_to_single).with_backend(On(engine).backend)


class Anything:
    """For what the lines only hand to programs."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, **_):
        pass


class Velocity(VelocityAdvection):
    def __init__(self, on, dtype=float, installed=True):
        self.w, self.key = on.field([Cell, K], W), (on.engine, dtype)
        self._vertical_cfl = on.blank({Cell: 4, K: 2}, dtype)
        self._start_cell_lateral_boundary_level_4, self._end_cell_halo = np.int32([1, 3])
        self._cfl_w_limit, self._scalfac_exdiff = 0.65, 0.05
        if installed:
            cfl.install(self)

    __getattr__ = lambda self, name: getattr(Anything(), name)  # noqa: E731

    def _compute_advection_in_corrector_vertical_momentum(self, vertical_cfl, dtime, **_):
        program(*self.key)(self.w, dtime, out=vertical_cfl)

    _compute_advection_in_predictor_vertical_momentum = (
        _compute_advection_in_corrector_vertical_momentum
    )

    def run(self, state, *factors):
        given = dict.fromkeys(
            ["horizontal_kinetic_energy_at_edges_on_model_levels", "tangential_wind_on_half_levels"]
        ) | {"diagnostic_state": state, "prognostic_state": Anything(), "cell_areas": None}
        for factor in factors[:1]:
            self.run_predictor_step(
                skip_compute_predictor_vertical_advection=False,
                contravariant_correction_at_edges_on_model_levels=None,
                dtime=factor,
                **given,
            )
        for factor in factors[1:]:
            self.run_corrector_step(dtime=factor, **given)


def state_on(on, start=0.0):
    members = {field.name: Anything() for field in dataclasses.fields(DiagnosticStateNonHydro)}
    return DiagnosticStateNonHydro(**members | {"max_vertical_cfl": on.library.asarray(start)})


def described(value):
    return type(value), value.dtype, repr(float(value))


@pytest.mark.parametrize("dtype", [float, np.float32])
def test_the_result_is_that_of_plain_execution(on, dtype):
    velocity = Velocity(on, dtype)
    step = bise.whole_step(velocity.run, scratch=[velocity._vertical_cfl])
    for start, factors, expected in (
        (0.0, (0.1, 0.7, 0.3), 1.4),
        (0.0, (0.1, 0.2, 0.3), 0.6),
        (5.0, (0.1, 0.2, 0.3), 5),
        (0.0, (0.1, -0.3, 0.2), 0.9),
        (0.0, (0.1, np.nan, 0.3), np.nan),
        (np.nan, (0.1, 0.2, 0.3), np.nan),
        (0.0, (np.inf, 0.2, 0.3), np.inf),
    ):
        plain, whole = state_on(on, start), state_on(on, start)
        velocity.run(plain, *factors)
        step(whole, *factors)
        assert described(vars(whole)["max_vertical_cfl"]) == described(plain.max_vertical_cfl)
        assert float(whole.max_vertical_cfl) == pytest.approx(expected, nan_ok=True)


def test_negative_numbers_have_a_maximum(on):
    velocity, state = Velocity(on), state_on(on, -9.0)
    velocity.w[1:3, :] = -2.0
    bise.whole_step(velocity.run)(state, 3.0, 1.0, 2.0)
    assert state.max_vertical_cfl == -2


@pytest.mark.parametrize("check", ["0", "1"])
def test_many_calls_in_many_steps(on_device, monkeypatch, check):
    monkeypatch.setenv("BISE_CHECK", check)
    velocity, state = Velocity(on_device), state_on(on_device)
    step = bise.whole_step(velocity.run, scratch=[velocity._vertical_cfl])
    for peak, expected in (3.0, 6), (1.0, 6), (4.0, 8):
        step(state, 0.5, peak, *np.linspace(0.1, 0.2, 18))
        assert state.max_vertical_cfl == expected
    assert len(step.steps) == 1


def test_the_plan_is_not_cut_and_does_not_store_the_field(on_cpu):
    velocity, state = Velocity(on_cpu), state_on(on_cpu)
    before, untouched = bise.statistics().launches, velocity._vertical_cfl.asnumpy().copy()
    bise.whole_step(velocity.run, scratch=[velocity._vertical_cfl])(state, 2.0)
    assert (bise.statistics().launches - before, state.max_vertical_cfl) == (1, 4)
    assert (velocity._vertical_cfl.asnumpy() == untouched).all()


def in_thread(state):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return pool.submit(getattr, state, "max_vertical_cfl").result()


READS = {
    "attribute": lambda state: state.max_vertical_cfl,
    "copy": lambda state: vars(copy.copy(state))["max_vertical_cfl"],
    "deepcopy": lambda state: copy.deepcopy(state).max_vertical_cfl,
    "pickle": lambda state: pickle.loads(pickle.dumps(state)).max_vertical_cfl,
    "thread": in_thread,
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize("check", ["0", "1"])
def test_code_in_the_step_reads_and_resets_it(on_device, read, monkeypatch, check):
    monkeypatch.setenv("BISE_CHECK", check)
    velocity, state = Velocity(on_device), state_on(on_device)

    def step():
        seen = []
        for factor, resets in (3.0, False), (1.0, True), (2.0, False):
            velocity.run(state, factor)
            seen.append(read(state))
            if resets:
                velocity.run(state, 9.0)
                state.max_vertical_cfl = on_device.library.asarray(0.0)
        seen.append(state.max_vertical_cfl)
        state.max_vertical_cfl = on_device.library.asarray(0.0)
        return list(map(described, seen))

    expected, whole = step(), bise.whole_step(step)
    assert [number for *_, number in expected] == ["6.0", "6.0", "4.0", "4.0"]
    assert [whole(), whole()] == [expected] * 2


def test_the_earlier_value_may_change_afterwards(on_device):
    velocity, state = Velocity(on_device), state_on(on_device, 7.0)
    earlier = state.max_vertical_cfl
    bise.whole_step(lambda: (velocity.run(state, 1.0), earlier.fill(100)))()
    assert state.max_vertical_cfl == 7


def test_so_may_a_result_that_has_been_read(on_device):
    velocity, state = Velocity(on_device), state_on(on_device)
    step = bise.whole_step(lambda factor, then: (velocity.run(state, factor), then()))
    with mock.patch.object(cfl.copy, "copy", side_effect=copy.copy) as copied:
        step(3.0, list)
        step(1.0, list)
        assert copied.call_count == 1
        earlier = state.max_vertical_cfl
        step(2.0, lambda: earlier.fill(100))
        assert (copied.call_count, state.max_vertical_cfl) == (2, 6)


@pytest.mark.parametrize("is_whole", [False, True])
def test_fortran_gets_a_number_that_has_grown_after_the_solver(on_device, is_whole):
    velocity, kept, state = Velocity(on_device), bindings._Cfl(), state_on(On("cpu"))

    def time_step(diagnostic_state_nh, **_):
        velocity.run(diagnostic_state_nh, 1.0)
        kept.solve(lambda: velocity.run(diagnostic_state_nh, 3.0))

    theirs = bise.whole_step(time_step) if is_whole else time_step
    kept.time_step(theirs, diagnostic_state_nh=state, at_last_substep=True)
    assert state.max_vertical_cfl == 6


def test_fortran_does_not_wait_for_the_last_solver(on_gpu):
    from bise.bench import devices

    velocity, kept, gpu = Velocity(on_gpu), bindings._Cfl(), devices.gpu()

    def time_step(diagnostic_state_nh, seconds, **_):
        velocity.run(diagnostic_state_nh, 2.0)
        kept.solve(lambda: gpu.hold(seconds))

    theirs = bise.whole_step(time_step)
    for seconds in (0, 0, 1):  # The first ones compile and allocate.
        state = state_on(On("cpu"))
        kept.time_step(theirs, diagnostic_state_nh=state, seconds=seconds, at_last_substep=True)
    assert not streams.is_idle()
    assert state.max_vertical_cfl == 4


@pytest.mark.parametrize("is_whole", [False, True])
def test_fortran_gets_the_number_of_all_substeps_with_the_last(on_device, is_whole):
    velocity, kept, host = Velocity(on_device), bindings._Cfl(), On("cpu")

    def time_step(diagnostic_state_nh, factor, **_):
        velocity.run(diagnostic_state_nh, factor)
        kept.solve(list)

    theirs = bise.whole_step(time_step) if is_whole else time_step

    def substep(given, factor, is_last):
        state = state_on(host, given)
        kept.time_step(theirs, diagnostic_state_nh=state, factor=factor, at_last_substep=is_last)
        return state.max_vertical_cfl[()]

    def step(givens, factors):
        return list(map(substep, givens, factors, (False, False, True)))

    with mock.patch.object(
        cfl._Maximum, "value", autospec=True, side_effect=cfl._Maximum.value
    ) as finished:
        assert step([0.5] * 3, [4.0, 1.0, 2.0]) == [0.5, 0.5, 8]
    assert finished.call_count == is_whole
    assert step([0.0] * 3, [1.0, 1.5, 0.5]) == [0, 0, 3]
    assert step([7.0, 9.0, 0.0], [1.0] * 3) == [7, 9, 9]
    assert np.isnan(step([0.0] * 3, [1.0, np.nan, 1.0])[-1])
    assert substep(0.0, 2.0, True) == 4


def test_an_exception_leaves_the_value_so_far(on_device):
    velocity, state = Velocity(on_device), state_on(on_device)
    with pytest.raises(ZeroDivisionError):
        bise.whole_step(velocity.run)(state, 1.0, 2.0, 0.0, 3.0)
    assert vars(state)["max_vertical_cfl"] == 4


def test_a_step_whose_end_is_interrupted(on_cpu):
    velocity, state = Velocity(on_cpu), state_on(on_cpu)
    interrupted = mock.patch.object(cfl._Maximum, "value", side_effect=KeyboardInterrupt)
    with interrupted, pytest.raises(KeyboardInterrupt):
        bise.whole_step(velocity.run)(state, 3.0)
    velocity.run(state, 1.0)
    assert described(state.max_vertical_cfl) == described(np.float64(6))


def test_granules_and_states_in_any_pairs(on_device):
    one, two, plain = Velocity(on_device), Velocity(on_device), Velocity(on_device, installed=False)
    states = [state_on(on_device) for _ in range(3)]
    states.append(types.SimpleNamespace(**vars(states[0])))

    @bise.whole_step
    def step():
        calls = (one, 0, 5), (one, 1, 1), (two, 1, 2), (one, 2, 3), (plain, 2, 1), (one, 3, 4)
        for velocity, state, factor in (*calls, (two, 0, 1), (one, 1, 1)):
            velocity.run(states[state], float(factor))

    step()
    assert [vars(state)["max_vertical_cfl"] for state in states] == [10, 4, 6, 8]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_of_the_granule_has_its_own_maximum(on_cpu, clone):
    original, states = Velocity(on_cpu), (state_on(on_cpu), state_on(on_cpu))
    other = clone(original)
    bise.whole_step(lambda: (original.run(states[0], 1.0), other.run(states[1], 2.0)))()
    assert [state.max_vertical_cfl for state in states] == [2, 4]


def test_beside_another_thread_s_step(on_cpu):
    """Then nothing but calls is recorded."""
    velocity, state = Velocity(on_cpu), state_on(on_cpu)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        inner = bise.whole_step(velocity.run)
        bise.whole_step(lambda: pool.submit(inner, state, 1.0, 3.0, 2.0).result())()
    assert state.max_vertical_cfl == 6
