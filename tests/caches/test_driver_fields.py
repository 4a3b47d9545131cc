"""The static fields and the wave of ICON4Py's driver, from its own factories."""

import dataclasses
import functools
import shutil
import sys
import types
from unittest import mock

import gt4py.next as gtx
import netCDF4
import numpy as np
import pytest
from gt4py.eve.utils import FrozenNamespace

import bise
import children
from bise import activation, patches
from bise.caches import keys, store
from bise.fortran import layout
from bise.patches.icon4py import blocks, gpu_wave, grid_reading, imports, inputs, on_host, set_up
from bise.patches.icon4py.imports import driver_utils, icon4py_extra

with icon4py_extra():
    from icon4py.model.common import constants, dimension, model_backends, topography
    from icon4py.model.common.decomposition import definitions as decomposition
    from icon4py.model.common.grid import geometry_config, vertical
    from icon4py.model.common.initial_condition.analytical import jablonowski_williamson as wave
    from icon4py.model.common.interpolation import interpolation_factory, interpolation_fields
    from icon4py.model.common.metrics import metrics_attributes, metrics_factory
    from icon4py.model.common.states import prognostic_state, tracer_states

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Field View Program")

HOST = model_backends.get_allocator(None)
ALONE = decomposition.SingleNodeProcessProperties()
LEVELS = vertical.VerticalGridConfig(4, model_top_height=23500.0, lowest_layer_thickness=2000.0)


def factories_of(grid_file, levels, ground):
    """With the rest of the wave's arguments that it only reads."""
    manager = driver_utils().create_grid_manager(grid_file, levels, HOST, ALONE)
    heights = np.full(manager.grid.num_cells, 10.0)
    heights[700] += ground
    shared = {
        "backend": bise.cpu,
        "exchange": decomposition.SingleNodeExchange(),
        "global_reductions": decomposition.SingleNodeReductions(),
    }
    factories = driver_utils().create_static_field_factories(
        grid_manager=manager,
        decomposition_info=manager.decomposition_info,
        vertical_grid=driver_utils().create_vertical_grid(levels, HOST),
        cell_topography=gtx.as_field((dimension.CellDim,), heights),
        process_props=ALONE,
        geometry_config=geometry_config.GeometryConfig(),
        interpolation_config=interpolation_factory.InterpolationConfig(),
        metrics_config=metrics_factory.MetricsConfig(),
        **shared,
    )
    return shared | {"vertical_config": levels, "grid": manager.grid, "static_fields": factories}


def filled(fill, given, tracers=None, **options):
    state = prognostic_state.initialize_prognostic_state(grid=given["grid"], allocator=HOST)
    water = tracer_states.initialize_tracer_state(
        grid=given["grid"], allocator=HOST, tracer_config=tracers
    )
    config = wave.JablonowskiWilliamsonConfig(**options)
    fill(config=config, prognostic_state_now=state, tracer_state_now=water, **given)
    return vars(state) | dict(water.active_fields())


def start(grid_file, levels=LEVELS, ground=0.0, **wave_options):
    """The bytes of some static fields and of the initial state."""
    given = factories_of(grid_file, levels, ground)
    state = filled(wave.jablonowski_williamson, given, **wave_options)
    fields = [given["static_fields"].metrics.get(metrics_attributes.ZDIFF_GRADP), *state.values()]
    return [field.asnumpy().tobytes() for field in fields]


def check_the_gpus_wave(grid, patch):
    given, exchanged = factories_of(grid, LEVELS, 50.0), []
    given["exchange"] = types.SimpleNamespace(exchange=lambda _, field: exchanged.append(field))
    ours = functools.partial(gpu_wave.fill, pytest.fail)
    patch.setattr(blocks, "_ELEMENTS", 4000)
    for options in ({}, {"normalize_global_moisture": True, "baroclinic_amplitude": 0.0}):
        expected, found = (
            filled(fill, given, tracer_states.TracerConfig.all(), **options)
            for fill in (wave.jablonowski_williamson, ours)
        )
        assert list(map(id, exchanged[-2:])) == [id(found["vn"]), id(found["w"])]
        for name, field in expected.items():
            largest = np.abs(field.ndarray).max()
            assert (largest > 0) == (name[0] != "q" or name == "qv"), name
            assert np.abs(found[name].ndarray - field.ndarray).max() <= 1e-13 * largest, name

    patch.setattr(gpu_wave.utils, "init_w", lambda **_: 0.0)
    with pytest.warns(patches.LeftOut, match="init_w"):
        filled(functools.partial(gpu_wave.fill, theirs := mock.Mock()), given)
    theirs.assert_called_once()


def check_the_cache(data, tmp_path, patch):
    grid, saved, save = data / "regional_small.nc", [], store.save
    upstreams = start(grid)
    with patch.context() as change:
        check_the_gpus_wave(grid, change)
    set_up.install(activation._engine_of)
    patch.setattr(store, "save", lambda *entry: saved.append(1) or save(*entry))

    def misses(*args, **options):
        saved.clear()
        found = start(*args, **options)
        return len(saved), found == upstreams

    entries, is_same = misses(grid)
    assert (entries > 4, is_same) == (True, True)
    assert misses(shutil.copy(grid, tmp_path / "copy.nc")) == (0, True)
    assert misses(grid, u0=34.0) == (1, False)

    def assert_misses(*args, **options):
        count, is_same = misses(*args, **options)
        assert (1 < count < entries, is_same) == (True, False)

    assert_misses(grid, dataclasses.replace(LEVELS, model_top_height=23000.0))
    assert_misses(grid, ground=2**-20)
    with netCDF4.Dataset(tmp_path / "copy.nc", "a") as file:
        file["edge_cell_distance"][1, -100] *= 1 + 2**-20
    assert_misses(tmp_path / "copy.nc")

    with patch.context() as change:
        change.setattr(constants, "GRAV", 9.81)
        assert misses(grid) == (entries, False)
    with patch.context() as change:
        change.setattr(np, "__version__", "9.0")
        assert misses(grid) == (entries, True)
    with patch.context() as change:
        theirs = interpolation_fields.compute_c_lin_e

        def own(**given):
            return theirs(**given) / 2

        own.__annotations__ = theirs.__annotations__
        change.setattr(interpolation_fields, "compute_c_lin_e", own)
        assert not misses(grid)[1]
    assert misses(grid) == (0, True)
    patch.setenv("BISE_CACHE_OFF", "static")
    assert misses(grid) == (0, True)


def test_they_are_upstreams_bits_and_each_change_misses(data, tmp_path, monkeypatch):
    # The patches cannot be taken back.
    assert children.run(check_the_cache, data, tmp_path, monkeypatch) == 0


def test_an_exchange_between_ranks_is_keyed_by_its_part():
    def key(size, part):
        ranks = types.SimpleNamespace(comm="MPI's", comm_size=size)
        made = set_up._noting_ranks(lambda *_: decomposition.SingleNodeExchange())(ranks, part)
        assert inputs.comm_of(made.exchange) == ("MPI's" if size > 1 else None)
        return keys.of(made, inputs.simplifier())

    assert len({key(1, [0, 1]), key(2, [0]), key(2, [1]), key(2, [1])}) == 3


@pytest.mark.parametrize("value", [pytest, FrozenNamespace(a=1), start, layout._Allocator])
def test_code_and_namespaces_of_others_have_no_key(value):
    with pytest.raises(keys.Unkeyable):
        keys.of(value, inputs.simplifier())


def test_uxarray_is_imported_when_it_is_used(tmp_path, monkeypatch):
    (tmp_path / "uxarray.py").write_text("open_grid = 'real'")
    monkeypatch.syspath_prepend(tmp_path)
    with mock.patch.dict(sys.modules):
        sys.modules.pop("uxarray", None)
        with imports._without_uxarray(None):
            import uxarray
        assert "uxarray" not in sys.modules
        assert uxarray.open_grid == "real"


def test_a_grid_that_is_moved_is_as_one_read_in_place(data):
    def arrays(manager):
        grid, info = manager.grid, manager.decomposition_info
        groups = [grid.connectivities, grid.refinement_control, manager.geometry_fields]
        groups += manager.coordinates.values()
        return [
            (
                name,
                field.domain,
                getattr(field, "skip_value", 0),
                field.ndarray.strides,
                field.ndarray.tobytes(),
            )
            for group in groups
            for name, field in group.items()
        ] + [info.owner_mask(dimension.CellDim).tolist(), grid.config]

    there, here = (
        driver_utils().create_grid_manager(data / "regional_small.nc", LEVELS, allocator, ALONE)
        for allocator in (layout.cpu, HOST)
    )
    assert arrays(here) != arrays(there)
    grid_reading.move_manager(here, layout.cpu, np)
    assert arrays(here) == arrays(there)


def test_the_ground_is_the_same_from_a_host_copy(data, monkeypatch):
    manager = driver_utils().create_grid_manager(data / "regional_small.nc", LEVELS, HOST, ALONE)
    mountain = topography.analytical.jablonowski_williamson.JablonowskiWilliamsonConfig()

    def ground(backend):
        given = {"grid_manager": manager, "backend": backend, "exchange": None}
        return topography.create(config=topography.TopographyConfig(mountain), **given).tobytes()

    upstreams, copy = ground(HOST), mock.Mock(wraps=on_host.field)
    monkeypatch.setattr(on_host, "field", copy)
    monkeypatch.setattr(topography, "create", topography.create)  # So that it is put back.
    on_host._make_ground(lambda backend: backend is HOST, topography)
    assert (ground(None), copy.call_count) == (upstreams, 0)
    assert (ground(HOST), copy.call_count) == (upstreams, 1)
