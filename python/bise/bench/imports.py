"""Imports ICON4Py on machines that lack its input and output libraries.

ICON4Py's driver imports them whether or not they are used. The benchmark calls none of them, and
compute nodes often do without.
"""

import contextlib
import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Iterator
from typing import NoReturn

import bise

_UNUSED = ("cftime", "serialbox", "uxarray", "zarr")


class Absent(types.ModuleType):
    """A module whose members can be imported and named in annotations, but not called."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__spec__ = importlib.machinery.ModuleSpec(name, None)

    def __getattr__(self, member: str) -> type:
        if member.startswith("__"):
            raise AttributeError(member)

        def refuse(*_args: object, **_kwargs: object) -> NoReturn:
            raise ModuleNotFoundError(f"No module named {self.__name__!r}", name=self.__name__)

        return type(member, (), {"__new__": refuse})


def stand_ins() -> dict[str, types.ModuleType]:
    """Entries of `sys.modules` for those of the libraries that are not installed."""
    return {name: Absent(name) for name in _UNUSED if importlib.util.find_spec(name) is None}


@contextlib.contextmanager
def icon4py_extra() -> Iterator[None]:
    """Surround imports of the `icon4py` extra's packages; one that is missing is named."""
    absent = stand_ins()
    sys.modules.update(absent)
    try:
        yield
    except ModuleNotFoundError as error:
        raise bise.BiseError(
            f"the Python module {error.name} is missing; install Bise with its 'icon4py' extra"
        ) from error
    finally:
        for name in absent:
            del sys.modules[name]
