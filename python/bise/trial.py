"""A small program that shows whether a backend works on this machine."""

from typing import Any

import gt4py.next as gtx
import numpy as np
from gt4py.next.otf import arguments

from bise._core import BiseError

Point = gtx.Dimension("Point")


@gtx.field_operator  # type: ignore[untyped-decorator]
def _square(a: gtx.Field[gtx.Dims[Point], float]) -> gtx.Field[gtx.Dims[Point], float]:
    return a * a


def run(backend: Any) -> None:
    values = np.arange(1000.0)
    a = gtx.as_field([Point], values, allocator=backend)
    out = gtx.zeros(a.domain, allocator=backend)
    # Compiled in this process: GT4Py's workers take seconds to start.
    known = arguments.CompileTimeArgs.from_concrete(a, out)
    backend.compile(_square.definition_stage, known)(a, out=out, offset_provider={})
    if not np.array_equal(out.asnumpy(), values * values):
        raise BiseError("a small program gives wrong results")
