"""The `bise` command, with a subcommand for each module here that has `HELP` and `command`.

A subcommand imports GT4Py and ICON4Py only once it runs, so that help and usage errors are quick.
Help texts are arguments, not docstrings, which PYTHONOPTIMIZE=2 removes.
A parameter that is a dataclass stands for a group of options, which are its fields.
"""

import codecs
import dataclasses
import importlib
import inspect
import io
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

import typer

import bise


def _with_groups(command: Callable[..., None]) -> Callable[..., None]:
    parameters: list[inspect.Parameter] = []
    groups: dict[str, type] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(kind := parameter.annotation, type) and dataclasses.is_dataclass(kind):
            groups[name] = kind
            parameters += inspect.signature(kind).parameters.values()
        else:
            parameters.append(parameter)

    def expanded(**given: Any) -> None:
        for name, kind in groups.items():
            given[name] = kind(**{field: given.pop(field) for field in kind.__annotations__})
        command(**given)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    vars(expanded)["__signature__"] = inspect.Signature(keywords)
    expanded.__annotations__ = {each.name: each.annotation for each in keywords}
    return expanded


_app = typer.Typer(
    help="Bise, a GT4Py backend for ICON4Py.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _found in pkgutil.iter_modules(__path__):
    _module = importlib.import_module(f"{__name__}.{_found.name}")
    if hasattr(_module, "HELP"):
        # A trailing underscore sets a name apart from a keyword.
        _add = _app.command(
            _found.name.rstrip("_"),
            help=_module.HELP,
            context_settings=getattr(_module, "CONTEXT_SETTINGS", None),
        )
        _add(_with_groups(_module.command))


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Spells what the locale lacks."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    plain = {"µ": "u", "±": "+-", "─": "-", "…": "..."}
    return "".join(
        plain.get(each, "?") for each in error.object[error.start : error.end]
    ), error.end


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error(__name__, _in_ascii)
        sys.stdout.reconfigure(errors=__name__)
    try:
        _app(prog_name="bise")
    except bise.BiseError as error:
        sys.exit(f"bise: error: {error}")
