"""The `bise` command, one module for each subcommand.

A subcommand imports GT4Py and ICON4Py only once it runs, so that help and usage errors are quick.
Help texts are arguments, not docstrings, which PYTHONOPTIMIZE=2 removes.
"""

import sys

import typer

import bise
from bise.cli import bench, cache, doctor, replay, tune, upstream

_app = typer.Typer(
    help="Bise, a GT4Py backend for ICON4Py.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_app.command("bench", help=bench.HELP)(bench.command)
_app.command("cache", help=cache.HELP)(cache.command)
_app.command("doctor", help=doctor.HELP)(doctor.command)
_app.command("replay", help=replay.HELP)(replay.command)
_app.command("tune", help=tune.HELP)(tune.command)
_app.command("upstream", help=upstream.HELP)(upstream.command)


def main() -> None:
    try:
        _app(prog_name="bise")
    except bise.BiseError as error:
        sys.exit(f"bise: error: {error}")
