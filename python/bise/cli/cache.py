"""`bise cache`."""

from typing import Annotated

import typer

from bise import _core

HELP = """Show or clear the cache of compiled kernels.

BISE_CACHE_DIR names its folder, and BISE_CACHE_LIMIT_MB bounds its size."""


def command(
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove every kernel. Running programs are not harmed.")
    ] = False,
) -> None:
    if clear:
        _core.clear_cache()
    print(summary())


def summary() -> str:
    entries, size, limit = _core.cache_usage()
    usage = f"{entries:,} entries, {size / 1e6:,.1f} MB of at most {limit / 1e6:,.1f} MB"
    return f"{_core.cache_directory()}: {usage}"
