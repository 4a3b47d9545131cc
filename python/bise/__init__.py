"""Bise: an optimizing compiler and runtime for GT4Py.

`bise.cpu` and `bise.gpu` are backends for `gt4py.next`.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from bise import moved, releases
from bise._core import VERSION, BiseError
from bise.counters import Statistics, statistics

if TYPE_CHECKING:
    from bise.activation import activate as activate
    from bise.backend import cpu as cpu
    from bise.backend import gpu as gpu
    from bise.checking.cross import Mismatch as Mismatch
    from bise.checking.cross import cross_check as cross_check
    from bise.step import whole_step as whole_step
    from bise.tuning.search import tune as tune

__version__ = VERSION

sys.meta_path.append(moved.Finder())

# Importing GT4Py takes seconds, which `bise --help` should not.
_LAZY = {
    "activate": "bise.activation",
    "benchmark": "bise.functions.benchmark",
    "cpu": "bise.backend",
    "gpu": "bise.backend",
    "cross_check": "bise.checking.cross",
    "explain": "bise.functions.explain",
    "trace": "bise.functions.trace",
    "tune": "bise.tuning.search",
    "whole_step": "bise.step",
    "Mismatch": "bise.checking.cross",
}
__all__ = ["BiseError", "Statistics", "statistics", *_LAZY]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'bise' has no attribute {name!r}")
    releases.gt4py_version()
    return getattr(importlib.import_module(_LAZY[name]), name)
