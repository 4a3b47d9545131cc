"""Records the traces in this folder on a GPU: `python example.py tidy|wasteful FILE [METHOD]`.

Both steps run two programs, a graph of three kernels and a CuPy sum. The wasteful one also gathers
in random order, copies 8 MB to the host, allocates and frees memory, and keeps the host busy for
0.5 ms.
"""

import sys
import time

import cupy
import cupyx
import gt4py.next as gtx
from gt4py.next import Field

import bise
from bise import tracing

Cell, Edge = gtx.Dimension("Cell"), gtx.Dimension("Edge")
E2CDim = gtx.Dimension("E2C", kind=gtx.DimensionKind.LOCAL)
E2C = gtx.FieldOffset("E2C", source=Cell, target=(Edge, E2CDim))
POINTS = 2**24


@gtx.field_operator(backend=bise.gpu)
def scale(a: Field[[Cell], float]) -> Field[[Cell], float]:
    return 2.0 * a


@gtx.field_operator(backend=bise.gpu)
def gather(a: Field[[Cell], float]) -> Field[[Edge], float]:
    return a(E2C[0])


def main(name, output, method="auto"):
    wasteful = name == "wasteful"
    a, b, c = (gtx.ones({dim: POINTS}, allocator=bise.gpu) for dim in (Cell, Cell, Edge))
    order = cupy.arange(POINTS, dtype="int32")
    if wasteful:
        order = order * 1_000_003 & (POINTS - 1)
    table = gtx.as_connectivity([Edge, E2CDim], Cell, order[:, None], allocator=bise.gpu)
    pinned, small = cupyx.empty_pinned(10**6), cupy.zeros(32)
    small += 1
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        for _ in range(3):
            small += 1
        graph = stream.end_capture()

    def step():
        scale(a, out=b)
        gather(b, out=c, offset_provider={"E2C": table})
        graph.launch()
        small.sum()
        if wasteful:
            c.ndarray[: pinned.size].get(out=pinned)
            cupy.cuda.runtime.free(cupy.cuda.runtime.malloc(2**26))
            until = time.perf_counter() + 500e-6
            while time.perf_counter() < until:
                pass

    print(tracing.record(step, output, steps=4, label=name, method=method))


if __name__ == "__main__":
    main(*sys.argv[1:])
