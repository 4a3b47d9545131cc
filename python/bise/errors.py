"""Turns the errors of libraries and of the system into messages for users."""

import contextlib
from collections.abc import Iterator

from bise._core import BiseError


@contextlib.contextmanager
def reworded(failure: str, *kinds: type[Exception], advice: str = "") -> Iterator[None]:
    """An error of `kinds`, or else an `OSError`, becomes "failure: cause; advice"."""
    caught = kinds or (OSError,)
    try:
        yield
    except caught as error:
        cause = getattr(error, "strerror", None) or error
        raise BiseError(f"{failure}: {cause}{advice and '; '}{advice}") from error
