"""`bise cache`."""

from typing import Annotated

import typer

from bise import _core, caches

HELP = """Show or clear the caches.

They hold compiled kernels, lowered programs, the plans of whole steps, and static fields.
BISE_CACHE_DIR names their folder. BISE_CACHE_LIMIT_MB and BISE_STATIC_LIMIT_MB bound their sizes.
BISE_CACHE_OFF switches off those that it names, or all."""


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Only these of kernels, programs, plans, static.", show_default=False),
    ] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove every entry. Running programs are not harmed.")
    ] = False,
) -> None:
    for cache in [_core.Cache(name) for name in names or ()] or _core.Cache.all():
        if clear:
            cache.clear()
        print(summary(cache))


def summary(cache: _core.Cache) -> str:
    entries, size = cache.usage()
    limit = caches.static_limit() if cache.name == caches.STATIC.name else _core.cache_limit()
    usage = f"{entries:,} entries, {size / 1e6:,.1f} MB of at most {limit / 1e6:,.1f} MB"
    return f"{cache.folder}: {usage}{'' if cache.is_on else ', switched off'}"
