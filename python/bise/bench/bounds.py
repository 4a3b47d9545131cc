"""How much a program that runs alone knows when it is compiled.

The kinds are those of ICON4Py's `StandardStaticVariants`, so that the times compare with theirs.
"""

import bise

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
