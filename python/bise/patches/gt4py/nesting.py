"""Names the cure when a program nests too deeply for GT4Py's lowering, which recurses.

Python 3.12 has a limit of its own on recursion through C, which no setting raises. Up to 3.12.2 it
is 1,500, and ICON4Py's single-moment graupel needs more. From 3.12.3 it is 10,000.
"""

import dataclasses
import platform
import sys
from collections.abc import Callable
from typing import Any

from bise._core import BiseError
from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "explain a program that nests too deeply",
    expects={"gt4py.next.backend:Transforms": "past_to_itir"},
)

_DEEP_ENOUGH = (3, 12, 3)


def advice() -> str | None:
    """None on a Python that allows enough."""
    if sys.version_info[:3] >= _DEEP_ENOUGH:
        return None
    return f"use Python {'.'.join(map(str, _DEEP_ENOUGH))} or later"


@dataclasses.dataclass(frozen=True)
class Explaining:
    """Takes the place of the step that lowers a program's syntax tree to GTIR."""

    lower: Callable[[Any], Any]

    def __post_init__(self) -> None:
        PATCH.check()

    def __call__(self, definition: Any) -> Any:
        try:
            return self.lower(definition)
        except RecursionError:
            cure = advice() or f"raise sys.setrecursionlimit from {sys.getrecursionlimit()}"
            raise BiseError(
                f"{definition.data.past_node.id} nests too deeply for GT4Py's lowering on Python "
                f"{platform.python_version()}; {cure}, or split its longest operator"
            ) from None
