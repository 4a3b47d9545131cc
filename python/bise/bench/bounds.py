"""How much a program that runs alone knows when it is compiled.

The kinds are those of ICON4Py's `StandardStaticVariants`, so that the times compare with theirs.
"""

from typing import TYPE_CHECKING

import bise

if TYPE_CHECKING:
    from bise.patches.icon4py.compiling import Statics

KINDS = RUN_TIME, VERTICAL, DOMAIN = "run-time", "static-vertical", "static-domain"

_OTHER_NAMES = {
    RUN_TIME: ("runtime", "none"),
    VERTICAL: ("vertical", "compile-time-vertical"),
    DOMAIN: ("domain", "compile-time-domain"),
}


def named(text: str) -> str:
    name = text.lower().replace("_", "-")
    for kind in KINDS:
        if name in (kind, *_OTHER_NAMES[kind]):
            return kind
    raise bise.BiseError(f"there are no bounds '{text}'; the choices are {', '.join(KINDS)}")


def static_names(kind: str, statics: "Statics") -> list[str]:
    """The parameters whose values are compiled in."""
    if kind == RUN_TIME:
        return []
    return [name for name in statics.names() if kind == DOMAIN or name not in statics.horizontal]
