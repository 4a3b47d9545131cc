"""The environment in which a command, and all that it starts, has Bise activated."""

import os
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from bise._core import BiseError

WHOLE_STEP = "BISE_WHOLE_STEP"
_STARTUP = Path(__file__).parent / "startup"


def with_this_python(environment: Mapping[str, str]) -> dict[str, str]:
    """This installation's `python3` and commands come first on PATH.

    An embedded interpreter, too, finds its packages by the first `python3` there.
    """
    return _prepend(environment, "PATH", sysconfig.get_path("scripts"), os.defpath)


def activating(environment: Mapping[str, str]) -> dict[str, str]:
    return _prepend(with_this_python(environment), "PYTHONPATH", os.fspath(_STARTUP), "")


def asks_for_whole_steps() -> bool:
    text = os.environ.get(WHOLE_STEP, "").strip()
    if text not in ("", "0", "1"):
        raise BiseError(f"{WHOLE_STEP} must be 0 or 1, not {text!r}")
    return text == "1"


def _prepend(environment: Mapping[str, str], name: str, first: str, unset: str) -> dict[str, str]:
    value = environment.get(name, unset)
    rest = [folder for folder in value.split(os.pathsep) if folder != first] if value else []
    return {**environment, name: os.pathsep.join([first, *rest])}
