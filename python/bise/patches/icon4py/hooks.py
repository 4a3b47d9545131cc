"""Changes a module once it is imported, before anything uses it."""

import contextlib
import copy
import functools
import importlib.machinery
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

type Change = Callable[[ModuleType], None]
type Around = Callable[[ModuleType], contextlib.AbstractContextManager[None]]


@functools.cache
def after_import(name: str, change: Change) -> None:
    """Apply `change` to the module `name` once: now if it is loaded, else when it is."""

    @contextlib.contextmanager
    def then_change(module: ModuleType) -> Iterator[None]:
        yield
        change(module)

    if name in sys.modules:
        change(sys.modules[name])
    else:
        around_import(name, then_change)


@functools.cache
def around_import(name: str, around: Around) -> None:
    """The module `name` runs inside this context, if it is yet to be imported."""
    sys.meta_path.insert(0, _Finder(name, around))


class _Finder:
    """Stays in place, since a search is not always followed by a successful import."""

    def __init__(self, name: str, around: Around) -> None:
        self._name, self._around, self._searching = name, around, False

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
                with self._around(module):
                    theirs.exec_module(module)

            spec.loader = copy.copy(theirs)  # It may load other modules too.
            vars(spec.loader)["exec_module"] = exec_module
        return spec
