"""Dimensions, a mesh of two triangles, and short ways to make fields and call operators."""

import inspect
import linecache
import textwrap

import gt4py.next as gtx
import numpy as np
from gt4py.next import common

import bise.testing
from bise import toolchain

X, Y, Z = gtx.Dimension("X"), gtx.Dimension("Y"), gtx.Dimension("Z")
Cell, Edge = gtx.Dimension("Cell"), gtx.Dimension("Edge")
K = gtx.Dimension("K", gtx.DimensionKind.VERTICAL)
C2EDim = gtx.Dimension("C2E", gtx.DimensionKind.LOCAL)
E2CDim = gtx.Dimension("E2C", gtx.DimensionKind.LOCAL)
C2E = gtx.FieldOffset("C2E", source=Edge, target=(Cell, C2EDim))
E2C = gtx.FieldOffset("E2C", source=Cell, target=(Edge, E2CDim))
Koff = gtx.FieldOffset("Koff", source=K, target=(K,))

Column = gtx.Field[gtx.Dims[K], float]
Offsets = gtx.Field[gtx.Dims[K], gtx.int32]
Row = gtx.Field[gtx.Dims[X], float]
Plane = gtx.Field[gtx.Dims[X, K], float]
Cells = gtx.Field[gtx.Dims[Cell], float]
Edges = gtx.Field[gtx.Dims[Edge], float]
CellColumns = gtx.Field[gtx.Dims[Cell, K], float]
EdgeColumns = gtx.Field[gtx.Dims[Edge, K], float]
PerCellOfEdge = gtx.Field[gtx.Dims[Edge, E2CDim], float]

# The cells share edge 2. Edge 1 lacks its first neighbour, and the other outer edges their second.
EDGES_OF_CELLS = [[0, 1, 2], [2, 3, 4]]
CELLS_OF_EDGES = [[0, -1], [-1, 0], [0, 1], [1, -1], [1, -1]]

UNTOUCHED = 99
DType = float  # See `operator_for`.


def values(field):
    return tuple(map(values, field)) if isinstance(field, tuple) else field.asnumpy().tolist()


def operator_for(dtype):
    """Makes a field operator with `dtype` written in the place of `DType` in its source.

    GT4Py would take operators of the same source for the same, whatever their annotations mean.
    """

    def make(function):
        name = np.dtype(dtype).name
        source = textwrap.dedent(inspect.getsource(function)).partition("\n")[2]
        source, file = source.replace("DType", f"gtx.{name}"), f"{function.__name__}_{name}.py"
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        scope = dict(function.__globals__)
        exec(compile(source, file, "exec"), scope)
        return gtx.field_operator(scope[function.__name__])

    return make


class On:
    """One of Bise's backends."""

    def __init__(self, engine):
        self.engine = engine
        self.backend = getattr(bise if engine in ("cpu", "gpu") else bise.testing, engine)
        self.library = toolchain.cupy() if engine == "gpu" else np

    def field(self, dims, data, dtype=float, **starts):
        """`starts` gives dimensions' first coordinates, as in `K=-2`."""
        data = np.asarray(data, dtype)
        return gtx.as_field(_domain(dims, data.shape, starts), data, allocator=self.backend)

    def view(self, dims, array, **starts):
        """A field on the memory of an array of `self.library`."""
        return common._field(array, domain=_domain(dims, array.shape, starts))

    def blank(self, domain, dtype=float):
        return gtx.full(domain, UNTOUCHED, dtype=dtype, allocator=self.backend)

    def mesh(self, c2e=EDGES_OF_CELLS, e2c=CELLS_OF_EDGES, dtype=np.int32, skip_value=-1):
        def table(dims, codomain, rows, skip_value):
            rows = np.asarray(rows, dtype)
            return gtx.as_connectivity(
                dims, codomain, rows, skip_value=skip_value, allocator=self.backend
            )

        return {
            "C2E": table([Cell, C2EDim], Edge, c2e, None),
            "E2C": table([Edge, E2CDim], Cell, e2c, skip_value),
        }

    def call(self, operator, *args, mesh=None, **keywords):
        operator.with_backend(self.backend)(*args, **keywords, offset_provider=mesh or {})

    def result(self, operator, *args, over, dtype=float, mesh=None):
        """The operator's values on the domain `over`, as nested lists."""
        out = self.blank(over, dtype)
        self.call(operator, *args, out=out, mesh=mesh)
        return values(out)


def _domain(dims, shape, starts):
    firsts = [starts.get(dim.value, 0) for dim in dims]
    return gtx.domain({d: (a, a + n) for d, a, n in zip(dims, firsts, shape, strict=True)})
