"""The granules see the grid's points of Fortran's arrays, through ICON4Py's own conversions."""

import gt4py.next as gtx
import numpy as np
import pytest

from bise.patches.icon4py import padding

pytestmark = pytest.mark.production

NPROMA = 8


@pytest.fixture
def call():
    """Passes arrays as the generated wrapper does, and returns what the function gets."""
    import cffi
    from icon4py.bindings import common, icon4py_export
    from icon4py.model.common.dimension import CellDim, KDim

    cells = gtx.Field[gtx.Dims[CellDim, KDim], gtx.float64]
    ffi, converter, seen = cffi.FFI(), padding.Converter(), []

    def grid_init(num_cells: gtx.int32, num_vertices: gtx.int32, backend: gtx.int32):
        pass

    def some_init(rbf_vec_coeff_v: common.Float64Array2D, backend: gtx.int32):
        seen.append(rbf_vec_coeff_v)

    def some_run(w: cells | None, heights: gtx.Field[gtx.Dims[KDim], gtx.float64]):
        seen.append((w, heights))

    functions = {
        each.__name__: icon4py_export.export(each) for each in (grid_init, some_init, some_run)
    }

    def passed(value):
        if isinstance(value, int):
            return value
        if value is None:
            return ffi.cast("double *", 0), (0, 0), False, True
        return ffi.cast("double *", value.ctypes.data), value.shape, False, False

    def call(name, **values):
        given = {key: passed(value) for key, value in values.items()}
        functions[name]._fun(**converter.arguments(functions[name], ffi, given))
        return seen.pop() if seen else None

    return call


@pytest.mark.parametrize(("backend", "cells", "vertices"), [(0, 5, 3), (2, NPROMA, NPROMA)])
def test_only_the_default_backend_gets_the_points_alone(call, backend, cells, vertices):
    w = np.asfortranarray(np.arange(2.0 * NPROMA).reshape(NPROMA, 2))
    weights, heights = np.zeros((6, NPROMA), order="F"), np.zeros(NPROMA)
    call("grid_init", num_cells=5, num_vertices=3, backend=0)
    assert call("some_init", rbf_vec_coeff_v=weights, backend=backend).shape == (6, vertices)
    field, levels = call("some_run", w=w, heights=heights)
    assert (field.shape, levels.shape) == ((cells, 2), (NPROMA,))
    assert field.asnumpy().tolist() == w[:cells].tolist()
    assert np.shares_memory(field.ndarray, w)
    assert call("some_run", w=w, heights=heights)[0] is field
    assert call("some_run", w=None, heights=heights)[0] is None

    call("grid_init", num_cells=NPROMA, num_vertices=3, backend=0)
    assert call("some_run", w=w, heights=heights)[0].shape == (NPROMA, 2)
