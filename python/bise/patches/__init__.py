"""All that Bise changes in GT4Py and ICON4Py, or relies on in their internals.

A module here with a `PATCH` is one patch. It checks what it expects before it changes anything, and
`bise doctor` checks them all. Whatever a patch needs from the rest of Bise is handed to it.
"""

import dataclasses
import functools
import hashlib
import importlib
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from bise._core import BiseError

_VERSIONED = {"GT4Py": "gt4py", "ICON4Py": "icon4py.model.common"}


class LeftOut(UserWarning):
    """A patch that only saves time does not fit, so upstream's own way is taken."""


@dataclasses.dataclass(frozen=True)
class Patch:
    """A target is a module, or `module:name` for something in one."""

    project: Literal["GT4Py", "ICON4Py"]
    purpose: str
    """It completes "Bise cannot ..."."""
    expects: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """For each target, its members or a function's parameters, with spaces between them."""
    sources: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """For each target, the `fingerprint` of the source that the patch was checked against."""
    load: Callable[[str], ModuleType] = importlib.import_module

    def check(self, module: str = "") -> None:
        """Raises unless upstream is as expected. With `module`, no other one is imported."""
        if faults := list(self._faults(module)):
            raise BiseError(
                f"Bise cannot {self.purpose} with {self.project} {version(self.project)}: "
                + "; ".join(faults)
            )

    def fits(self, module: str) -> bool:
        """For a patch that only saves time: it warns where `check` would raise."""
        try:
            self.check(module)
        except BiseError as error:
            warnings.warn(f"{error}. It goes on without.", LeftOut, stacklevel=2)
            return False
        return True

    def _faults(self, only: str) -> Iterator[str]:
        for target in {**self.expects, **self.sources}:
            module, _, path = target.partition(":")
            if only not in ("", module):
                continue
            try:
                found = functools.reduce(getattr, filter(None, path.split(".")), self.load(module))
            except (ImportError, AttributeError) as error:
                yield f"there is no {target} ({error})"
                continue
            if missing := set(self.expects.get(target, "").split()) - _names(found):
                yield f"{target} has no {', '.join(sorted(missing))}"
            if target in self.sources and fingerprint(found) != self.sources[target]:
                yield f"the source of {target} is not the one that was checked"


def version(project: str) -> str:
    """Of the code that is imported, which may be a checkout ahead of the installed one."""
    return str(importlib.import_module(_VERSIONED[project]).__version__)


@functools.cache
def fingerprint(target: Any) -> str:
    """Of a function's source, or of that of the whole package around a module."""
    try:
        if inspect.ismodule(target):
            files = Path(inspect.getfile(target)).parent.rglob("*.py")
            texts = sorted(path.read_bytes() for path in files if path.is_file())
        else:
            texts = [inspect.getsource(target).encode()]
    except (OSError, TypeError):
        return "no source"
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


def _names(found: Any) -> set[str]:
    if inspect.isfunction(found):
        return set(inspect.signature(found).parameters)
    # A dataclass has its fields only as annotations.
    return set(dir(found)).union(*map(inspect.get_annotations, getattr(found, "__mro__", ())))
