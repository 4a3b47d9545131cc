"""The releases of GT4Py that Bise knows. A backend needs internals that any release may move."""

import functools
import importlib.metadata

from bise._core import BiseError

# pyproject.toml has the same bounds.
OLDEST, NEWEST = (1, 2, 1), (1, 2, 6)


def release(version: str) -> tuple[int, ...]:
    """`(1, 2, 1)` of `1.2.1.post3+abcdef`, as an editable installation reports it."""
    parts = version.partition("+")[0].split(".")[:3]
    return tuple(map(int, parts)) if all(part.isdecimal() for part in parts) else ()


def dotted(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))


@functools.cache
def gt4py_version() -> str:
    """The installed version, if it is a known one."""
    advice = f"Bise works with GT4Py {dotted(OLDEST)} to {dotted(NEWEST)}"
    try:
        version = importlib.metadata.version("gt4py")
    except importlib.metadata.PackageNotFoundError:
        raise BiseError(f"GT4Py is not installed; {advice}") from None
    if not OLDEST <= release(version) <= NEWEST:
        raise BiseError(f"GT4Py {version} is not supported; {advice}")
    return version
