"""Runs first in every Python process under `bise run`, which puts this folder on PYTHONPATH.

It waits for the process to import ICON4Py. Other processes pay nothing, and may be of any Python 3,
with or without Bise.
"""

import importlib
import os
import sys


class _Watcher:
    def __init__(self) -> None:
        self._activated = False
        self._is_to_watch = "_BISE_WATCH" in os.environ

    def find_spec(self, name: str, *_: object) -> None:
        if name == "gt4py" and self._is_to_watch:  # For --trace, --bench and --capture.
            self._is_to_watch = False
            importlib.import_module("bise.functions.script").start()
        if name != "icon4py" or self._activated:
            return
        try:
            activation = importlib.import_module("bise.activation")
        except ImportError as error:
            # Not an ImportError, which a program might catch and go on with DaCe.
            raise SystemExit(
                f"bise: error: {sys.executable} imports ICON4Py, but cannot import Bise ({error}); "
                "install both in one environment"
            ) from None
        activation.activate_on_import()
        self._activated = True


def _run_the_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120 (importing pathlib slows every start)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.meta_path.insert(0, _Watcher())
_run_the_hidden_sitecustomize()
