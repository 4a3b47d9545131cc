"""Says on standard error which stage is running, and how long each took."""

import contextlib
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


def _console() -> Console:
    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str) -> None:
    _console().print(text)


@contextlib.contextmanager
def stage(description: str, *, animated: bool = True) -> Iterator[None]:
    """A stage that takes times must not be `animated`: the spinner's thread would disturb it."""
    console = _console()
    began = time.monotonic()
    if animated and console.is_interactive:
        columns = (
            TextColumn("{task.description}", markup=False),
            SpinnerColumn(),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=console, transient=True) as progress:
            progress.add_task(description, total=None)
            yield
        console.print(f"{description} ...", end="")
    else:
        console.print(f"{description} ...", end="")
        try:
            yield
        except BaseException:
            console.print()
            raise
    console.print(f" {time.monotonic() - began:.1f} s")
