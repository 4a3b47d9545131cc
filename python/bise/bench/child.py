"""Calls a function in a fresh process.

Not with multiprocessing, in whose children GT4Py compiles one program at a time.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import bise
from bise import files
from bise.bench import failures


def call[T](function: Callable[..., T], *args: object, **variables: str) -> T:
    """`variables` join its environment. An exception or a crash there is a `BiseError` here."""
    with tempfile.TemporaryDirectory(prefix="bise-") as folder:
        order, answer = Path(folder) / "order", Path(folder) / "answer"
        order.write_bytes(pickle.dumps((function, args)))
        status = subprocess.call(
            [sys.executable, "-OO", "-P", "-m", __name__, order, answer],
            env=os.environ | variables | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        if not answer.exists():
            raise bise.BiseError(_cause(status))
        outcome: T | bise.BiseError = pickle.loads(answer.read_bytes())
    if isinstance(outcome, bise.BiseError):
        raise outcome
    return outcome


def _cause(status: int) -> str:
    if status >= 0:
        return f"its process ended with status {status} before it had a result"
    hint = ", as when the memory runs out" if status == -signal.SIGKILL else ""
    return f"its process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"


if __name__ == "__main__":
    function, args = pickle.loads(Path(sys.argv[1]).read_bytes())
    try:
        outcome = function(*args)
    except Exception as error:
        outcome = bise.BiseError(failures.describe(error))
    with files.replacing(Path(sys.argv[2])) as draft:
        draft.write_bytes(pickle.dumps(outcome))
