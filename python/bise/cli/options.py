"""The options that choose a case, its backends and its programs, and where its record goes."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bise.bench.keeping import Keeping
from bise.bench.request import Request

Backends = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="gpu, cpu, one of ICON4Py's (dace_gpu, gtfn_cpu, ...) or module:symbol. "
        "Name several, with commas or by repeating the option, to run them side by side. "
        "[default: gpu if there is one, else cpu]",
    ),
]
Stencils = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATTERN",
        help="Programs to run alone: a name, part of one, a glob, 'all', or an old name such as "
        "dy_39_to_60. [flag=value] after it picks variants. May be repeated.",
    ),
]
Bounds = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND",
        help="What a program that runs alone knows when it is compiled: run-time, static-vertical "
        "or static-domain. Name several with commas.",
    ),
]
StencilBounds = Annotated[
    str | None,
    typer.Option(
        metavar="KIND",
        help="With --stencil: run-time, static-vertical or static-domain (the default).",
    ),
]
WholeStepFlag = Annotated[
    bool,
    typer.Option(
        "--whole-step",
        help="On Bise's backends, set the granules as whole steps beside plain execution: each "
        "substep and the diffusion planned as one program, with the scratch fields declared.",
    ),
]

_CASE: dict[str, Any] = {
    "experiment": Annotated[
        str | None,
        typer.Option(
            "--experiment", "-e", metavar="NAME|FILE", help="One of 'bise bench --list', or TOML."
        ),
    ],
    "grid": Annotated[
        str | None,
        typer.Option(
            metavar="FILE|NAME",
            help="In place of an experiment: an ICON grid file, or a global grid to generate. "
            "[default: R2B4]",
        ),
    ],
    "levels": Annotated[
        int | None,
        typer.Option(min=10, max=1000, help="Vertical levels. [default: the experiment's, or 80]"),
    ],
    "mountains": Annotated[
        bool,
        typer.Option(
            "--mountains", help="With --grid: rough ground, so that the steep-terrain branches run."
        ),
    ],
    "namelist": Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An ICON namelist with options for the experiment."),
    ],
    "extpar": Annotated[
        Path | None, typer.Option(metavar="FILE", help="An extpar file with the grid's topography.")
    ],
    "precision": Annotated[
        Literal["double", "mixed"] | None, typer.Option(help="[default: the experiment's]")
    ],
    "grid_dir": Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Where the experiments' grid files are. [default: BISE_GRID_DIR]"
        ),
    ],
    "download": Annotated[
        bool | None,
        typer.Option(
            "--download/--no-download",
            help="Whether a missing grid is fetched. [default: BISE_DOWNLOAD, or yes]",
            show_default=False,
        ),
    ],
}

_KEEPING: dict[str, Any] = {
    "output": Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the record here too, as JSON.")
    ],
    "history": Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="The history to add the record to. [default: BISE_HISTORY, or the user's own]",
        ),
    ],
    "no_history": Annotated[bool, typer.Option("--no-history", help="Add to no history.")],
    "label": Annotated[
        str | None, typer.Option(metavar="TEXT", help="A name by which to select the record.")
    ],
    "runner": Annotated[
        str | None, typer.Option(metavar="NAME", help="Part of the testbed. [default: RUNNER]")
    ],
    "system": Annotated[
        str | None, typer.Option(metavar="NAME", help="Part of the testbed. [default: SYSTEM_TAG]")
    ],
}


def with_case(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `request` by the options that make a `Request`."""
    return _expanding(command, "request", Request, _CASE)


def with_keeping(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `keeping` by the options that make a `Keeping`."""
    return _expanding(command, "keeping", Keeping, _KEEPING)


def _expanding(
    command: Callable[..., None], group: str, kind: type, members: dict[str, Any]
) -> Callable[..., None]:
    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        gathered = kind(**{name: given.pop(name) for name in members})
        command(**{group: gathered}, **given)

    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        if parameter.name == group:
            parameters += [
                parameter.replace(name=name, annotation=option, default=getattr(kind, name))
                for name, option in members.items()
            ]
        else:
            parameters.append(parameter)
    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    vars(expanded)["__signature__"] = inspect.Signature(keywords)
    expanded.__annotations__ = {each.name: each.annotation for each in keywords}
    return expanded


def split(values: Sequence[str] | None) -> list[str]:
    """The items of an option that takes commas and may be repeated."""
    return [item.strip() for value in values or [] for item in value.split(",")]
