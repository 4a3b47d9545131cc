"""Changes a module once it is imported, before anything uses it."""

import copy
import functools
import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

type Change = Callable[[ModuleType], None]


@functools.cache
def after_import(name: str, change: Change) -> None:
    """Apply `change` to the module `name` once: now if it is loaded, else when it is."""
    if name in sys.modules:
        change(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, change))


class _Finder:
    """Stays in place, since a search is not always followed by a successful import."""

    def __init__(self, name: str, change: Change) -> None:
        self._name, self._change, self._searching = name, change, False

    def find_spec(self, name: str, *where: Any) -> importlib.machinery.ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            others = (finder.find_spec(name, *where) for finder in finders)
            spec = next(filter(None, others), None)
        finally:
            self._searching = False
        if spec and (theirs := spec.loader):

            def exec_module(module: ModuleType) -> None:
                theirs.exec_module(module)
                self._change(module)

            spec.loader = copy.copy(theirs)  # It may load other modules too.
            vars(spec.loader)["exec_module"] = exec_module
        return spec
