"""What Python keeps on disk between runs. `bise._core.Cache` has the folders, bounds and claims.

A stale hit is a wrong number. So a key covers all that the answer depends on, and what `keys`
cannot describe is not cached.
"""

from bise import _core, variables

PROGRAMS = _core.Cache("programs")
STATIC = _core.Cache("static")

_DEFAULT_STATIC_MB = 50_000


def static_limit() -> int:
    """The most bytes for static fields."""
    limit = variables.whole_number("BISE_STATIC_LIMIT_MB", "a whole number of megabytes", digits=18)
    return (_DEFAULT_STATIC_MB if limit is None else limit) * 10**6
