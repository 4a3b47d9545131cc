"""The releases of GT4Py that Bise knows. A backend needs internals that any release may move."""

import functools
import importlib.metadata

from packaging.version import InvalidVersion, Version

from bise._core import BiseError

# pyproject.toml has the same bounds.
OLDEST, NEWEST = Version("1.2.1"), Version("1.2.6")


def installed(distribution: str) -> str | None:
    """Its version."""
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def release(version: str) -> str:
    """`1.2.1` of `1.2.1.post3+abcdef`, as an editable installation reports it. Empty if none."""
    try:
        return Version(version).base_version
    except InvalidVersion:
        return ""


@functools.cache
def gt4py_version() -> str:
    """The installed version, if it is a known one."""
    advice = f"Bise works with GT4Py {OLDEST} to {NEWEST}"
    if (version := installed("gt4py")) is None:
        raise BiseError(f"GT4Py is not installed; {advice}")
    if not OLDEST <= Version(release(version) or "0") <= NEWEST:
        raise BiseError(f"GT4Py {version} is not supported; {advice}")
    return version
