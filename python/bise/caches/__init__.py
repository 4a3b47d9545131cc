"""What Python keeps on disk between runs. `bise._core.Cache` has the folders, bounds and claims.

A stale hit is a wrong number. So a key covers all that the answer depends on, and what `keys`
cannot describe is not cached.
"""

import os

from bise import _core

PROGRAMS = _core.Cache("programs")
STATIC = _core.Cache("static")

_DEFAULT_STATIC_MB = 50_000


def static_limit() -> int:
    """The most bytes for static fields."""
    text = os.environ.get("BISE_STATIC_LIMIT_MB", "").strip() or str(_DEFAULT_STATIC_MB)
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise _core.BiseError(f"BISE_STATIC_LIMIT_MB is '{text}', not a whole number of megabytes")
    return int(text) * 10**6
