import functools
import types

import gt4py.next as gtx
import pytest
from gt4py.next import neighbor_sum

import bise
from bise.backend import Compiler, make
from toy import C2E, C2EDim, CellColumns, EdgeColumns, On, Row, X


@gtx.field_operator
def scale(a: Row, factor: float) -> Row:
    return factor * a


@gtx.field_operator
def add(a: Row, b: Row) -> Row:
    return a + b


@gtx.field_operator
def advance(a: Row) -> Row:
    return a(X + 1)


@gtx.field_operator
def negate_edges(a: EdgeColumns) -> EdgeColumns:
    return -a


@gtx.field_operator
def sum_edges(a: EdgeColumns) -> CellColumns:
    return neighbor_sum(a(C2E), axis=C2EDim)


@functools.cache
def _operators(engine, schedule=None):
    backend = On(engine).backend
    if schedule:
        backend = make(f"{backend.name} {schedule}", Compiler(engine, schedule), backend.allocator)
    operators = (scale, add, advance, negate_edges, sum_edges)
    return types.SimpleNamespace(
        **{each.__name__: each.with_backend(backend) for each in operators}
    )


@pytest.fixture
def op(on):
    return _operators(on.engine)


@pytest.fixture
def scheduled(on):
    """Gives `op` for a schedule."""
    return functools.partial(_operators, on.engine)


@pytest.fixture
def rows(on):
    """A field of 1, 2, 3 and three of zeros."""
    return [on.field([X], data) for data in ([1, 2, 3], *[[0, 0, 0]] * 3)]


@pytest.fixture
def launches(on):
    """Checks the number of kernels that a function launches. The interpreter has none."""

    def check(count, function, *args):
        before = bise.statistics().launches
        function(*args)
        assert bise.statistics().launches - before == (0 if on.engine == "interpreter" else count)

    return check
