"""ICON4Py's GHEX exchange, ordered with the kernels around it, and timed on request."""

import dataclasses
import sys
from typing import Any

import numpy as np

import bise
from bise.patches.icon4py.imports import icon4py_extra

with icon4py_extra():
    import ghex
    from icon4py.model.common.decomposition import definitions, mpi_decomposition


class Exchange(mpi_decomposition.GHexMultiNodeExchange):  # type: ignore[misc]
    """Calls on the CPU have finished when they return. On a GPU, Bise launches on CuPy's current
    stream, so that is where the exchange waits and is waited for."""

    #: While a `Device` is set here, `spans` gets its marks around each start and each finish.
    clock: Any = None

    def __init__(self, properties: Any, layout: Any) -> None:
        super().__init__(properties, layout)
        self.spans: list[tuple[Any, Any]] = []

    def start(self, dim: Any, *fields: Any, stream: Any = definitions.DEFAULT_STREAM) -> Any:
        # In a whole step this launches the work that the fields wait for, ahead of the clock.
        # Their `ndarray` would also make every later call on them launch at once.
        for field in fields:
            getattr(field, "__gt_buffer_info__", None)
        on_gpu = not isinstance(fields[0], np.ndarray)
        on_gpu &= getattr(fields[0], "array_ns", None) is not np
        if on_gpu and not ghex.__config__["gpu"]:
            raise bise.BiseError("this GHEX is built without GPU support; see docs/deployment.md")
        own = sys.modules["cupy"].cuda.get_current_stream() if on_gpu else None
        stream = stream if own is None else own
        return _Pending(self, self.timed(super().start, dim, *fields, stream=stream), own)

    def timed(self, call: Any, *args: Any, **keywords: Any) -> Any:
        if self.clock is None:
            return call(*args, **keywords)
        begin, result = self.clock.mark(), call(*args, **keywords)
        self.spans.append((begin, self.clock.mark()))
        return result


@dataclasses.dataclass
class _Pending:
    exchange: Exchange
    result: Any
    stream: Any

    def finish(self, stream: Any = definitions.DEFAULT_STREAM) -> None:
        # Fields on the host are read at once, whatever GHEX is built for.
        blocking = self.stream is None or stream is definitions.BLOCK
        self.exchange.timed(self.result.finish, definitions.BLOCK if blocking else self.stream)

    def is_ready(self) -> bool:
        return bool(self.result.is_ready())
