"""Restarts the command with PYTHONOPTIMIZE=2, as ICON4Py runs in production.

Otherwise GT4Py spends a millisecond checking each program call, which would be most of a GPU
time step.
"""

import os
import sys
import time
import warnings

from bise.patches import LeftOut

_LAUNCHED = "_BISE_LAUNCHED"


def enter_production() -> float:
    """Run as ICON4Py does in production. Returns when the command started, by `time.monotonic`."""
    launched = float(os.environ.pop(_LAUNCHED, time.monotonic()))
    if sys.flags.optimize < 2:
        # The flag holds under -E and -I, which ignore the variable. The variable reaches children.
        variables = {"PYTHONOPTIMIZE": "2", _LAUNCHED: repr(launched)}
        command = [sys.executable, "-OO", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | variables)
    os.environ.setdefault("BISE_PROGRESS_SECONDS", "0")  # These commands show their own stages.
    if not sys.warnoptions:
        # ICON4Py's factories divide by zero in boundary rows that nothing reads, and say so.
        warnings.simplefilter("ignore")
        warnings.filterwarnings("default", message=".*changes the result")
        warnings.simplefilter("default", LeftOut)
    return launched
