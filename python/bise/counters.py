"""What Bise has done in this process."""

import dataclasses
import operator

from bise import _core


@dataclasses.dataclass(frozen=True)
class Statistics:
    """Totals since the process started. They include the work of GT4Py's compile workers."""

    launches: int
    compile_seconds: float
    """CPU time for reading, planning and compiling programs."""
    kernels_compiled: int
    kernels_from_cache: int
    scratch_bytes: int
    """Memory for intermediates that Bise holds now."""

    def __sub__(self, earlier: "Statistics") -> "Statistics":
        return Statistics(*map(operator.sub, vars(self).values(), vars(earlier).values()))


def statistics() -> Statistics:
    launches, nanoseconds, compiled, from_cache, scratch_bytes = _core.counters()
    return Statistics(launches, nanoseconds / 1e9, compiled, from_cache, scratch_bytes)
