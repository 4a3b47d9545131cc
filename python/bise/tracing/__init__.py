"""Records timelines, reads them and compares them. Only `record` imports GT4Py."""

from bise.tracing.files import read
from bise.tracing.recording import record
from bise.tracing.results import Comparison, Trace, compare

__all__ = ["Comparison", "Trace", "compare", "read", "record"]
