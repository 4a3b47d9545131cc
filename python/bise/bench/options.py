"""The options that the commands which run a benchmark's case share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

# Typer knows only `list`, and a default must not be mutable.
if TYPE_CHECKING:
    Texts = Sequence[str]
else:
    Texts = list[str]

Backends = Annotated[
    Texts,
    typer.Option(
        "--backend",
        metavar="NAME",
        help="gpu, cpu, one of ICON4Py's (dace_gpu, gtfn_cpu, ...) or module:symbol. "
        "Name several, with commas or by repeating the option, to run them side by side. "
        "[default: gpu if there is one, else cpu]",
    ),
]
Stencils = Annotated[
    Texts,
    typer.Option(
        "--stencil",
        metavar="PATTERN",
        help="Programs to run alone: a name, part of one, a glob, 'all', or an old name such as "
        "dy_39_to_60. [flag=value] after it picks variants. May be repeated.",
    ),
]
StencilBounds = Annotated[
    str | None,
    typer.Option(
        metavar="KIND",
        help="With --stencil: run-time, static-vertical or static-domain (the default).",
    ),
]
Schedule = Annotated[
    str | None,
    typer.Option(metavar="NAME=N,...", help="Changes to the schedule. [default: BISE_SCHEDULE]"),
]
Tolerance = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        help="How far a field may differ, as a share of its largest magnitude; 0 asks for equal "
        "values. [default: each field's own limit]",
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


def require_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise typer.BadParameter("it must be zero or more", param_hint="'--tolerance'")


def is_capture(name: str | None) -> bool:
    """Whether an argument names captured calls, in place of an experiment or a pattern."""
    return bool(name and name.lower().endswith(".npz"))


def split(values: Sequence[str] | None) -> list[str]:
    """The items of an option that takes commas and may be repeated."""
    return [item.strip() for value in values or [] for item in value.split(",")]
