"""Turns the errors of libraries and of the system into messages for users."""

import contextlib
from collections.abc import Iterator

from bise._core import BiseError


@contextlib.contextmanager
def reworded(failure: str, *kinds: type[Exception], advice: str = "") -> Iterator[None]:
    """An error of `kinds`, or else an `OSError`, becomes "failure: cause; advice".

    A `BiseError` is a `RuntimeError`, but stays as it is unless `kinds` names it.
    """
    caught = kinds or (OSError,)
    try:
        yield
    except caught as error:
        if isinstance(error, BiseError) and BiseError not in kinds:
            raise
        cause = getattr(error, "strerror", None) or error
        raise BiseError(f"{failure}: {cause}{advice and '; '}{advice}") from error
