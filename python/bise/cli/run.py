"""`bise run`."""

import dataclasses
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from bise import _core, files
from bise.activation import environment
from bise.bench import options
from bise.bench.keeping import Keeping
from bise.functions.wishes import Wishes
from bise.parallel import placement, world
from bise.results import runs

HELP = """Run a command with Bise as ICON4Py's default backend.

In the command and every Python process that it starts, ICON4Py's backends `cpu` and `gpu` are
Bise's, as after bise.activate(). The exit status is the command's.

--trace, --bench and --capture watch the command's steps as they run, and report on standard error.

Example: bise run -- icon4py-driver --icon4py-backend gpu ..."""

# What follows the command's name is the command's, with or without `--`.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}

# As in a shell.
_CANNOT_RUN, _NOT_FOUND = 126, 127


@dataclasses.dataclass(frozen=True)
class Watching:
    trace: Annotated[
        bool, typer.Option("--trace", help="Say where the time goes, and write a timeline.")
    ] = False
    bench: Annotated[
        bool, typer.Option("--bench", help="Time the steps and their programs, and keep a record.")
    ] = False
    capture: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.npz", help="Save the program calls, for bise bench, explain and tune."
        ),
    ] = None
    function: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The function whose calls are the steps, such as Model.step. "
            "[default: the driver's time step, or else the whole script]",
        ),
    ] = None
    skip: Annotated[
        int | None, typer.Option(min=0, help="First steps to leave alone. [default: 1]")
    ] = None
    steps: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Steps to trace. [default: 5]")
    ] = None
    timeline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For --trace. [default: trace.json]")
    ] = None


@dataclasses.dataclass(frozen=True)
class Checking:
    reference: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Check what one step writes against a stored reference."),
    ] = None
    save_reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add what one step writes to a reference.")
    ] = None
    tolerance: options.Tolerance = None
    checked: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="The fields to check, such as 'solve.*'. [default: all]"
        ),
    ] = None


def command(
    words: Annotated[list[str], typer.Argument(metavar="COMMAND...", show_default=False)],
    whole_step: Annotated[
        bool,
        typer.Option(
            "--whole-step",
            help="Plan the driver's time step, or else each call of a granule, as one program.",
        ),
    ] = False,
    *,
    watching: Watching,
    checking: Checking,
    keeping: Keeping,
) -> None:
    _ask_for_a_watch(watching, checking, keeping, words)
    if whole_step:
        os.environ[environment.WHOLE_STEP] = "1"
    environment.asks_for_whole_steps()  # Refuses a bad value before the command starts.
    _take_this_ranks_share()
    # Python ignores these, and the command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        # The command takes over this process, so signals from Slurm or mpirun reach it.
        os.execvpe(words[0], words, environment.activating(os.environ))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        print(f"bise: error: cannot run '{words[0]}': {reason}", file=sys.stderr)
        missing = isinstance(error, FileNotFoundError)
        raise typer.Exit(_NOT_FOUND if missing else _CANNOT_RUN) from None


def _ask_for_a_watch(
    asked: Watching, checking: Checking, keeping: Keeping, words: list[str]
) -> None:
    if (keeping != Keeping() or checking != Checking()) and not asked.bench:
        raise typer.BadParameter("the options for a record or a check go with --bench")
    _require_sense(checking)
    if (asked.steps or asked.timeline) and not asked.trace:
        raise typer.BadParameter("--steps and --timeline go with --trace")
    if not (asked.trace or asked.bench or asked.capture):
        if asked != Watching():
            raise typer.BadParameter("--function and --skip go with --trace, --bench or --capture")
        return
    if asked.capture and not options.is_capture(asked.capture.name):
        raise typer.BadParameter("the file's name must end in .npz", param_hint="'--capture'")
    if world.launched() > 1 and not _core.is_first_rank():  # That one alone is watched.
        return
    timeline = (asked.timeline or Path("trace.json")) if asked.trace else None
    for path in filter(None, (timeline, asked.capture, checking.save_reference)):
        runs.refuse_overwriting(path, words)
        files.require_writable(path)
    Wishes(
        timeline=str(timeline.absolute()) if timeline else None,
        capture=str(asked.capture.absolute()) if asked.capture else None,
        keeping=vars(keeping.checked([*words, checking.reference, checking.save_reference]))
        if asked.bench
        else None,
        function=asked.function,
        skip=1 if asked.skip is None else asked.skip,
        steps=asked.steps or 5,
        process=os.getpid(),
        reference=str(checking.reference.absolute()) if checking.reference else None,
        save_reference=str(checking.save_reference.absolute()) if checking.save_reference else None,
        tolerance=checking.tolerance,
        checked=checking.checked or (),
    ).export()


def _require_sense(checking: Checking) -> None:
    options.require_tolerance(checking.tolerance)
    if checking.tolerance is not None and not checking.reference:
        raise typer.BadParameter("--tolerance goes with --reference")
    if checking.checked and not (checking.reference or checking.save_reference):
        raise typer.BadParameter("--checked goes with --reference or --save-reference")
    if checking.reference and not checking.reference.is_file():
        raise typer.BadParameter(
            f"there is no file {checking.reference}", param_hint="'--reference'"
        )


def _take_this_ranks_share() -> None:
    """From the launcher's variables alone, since only the command may start MPI."""
    if world.launched() == 1:
        return
    placement.take_gpu()
    rank = placement.first_number(("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID")) or 0
    ranks = placement.first_number(("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")) or 0
    cores = placement.usable_cores()
    # Fewer cores than the launcher has are a binding, which holds.
    if rank < ranks and set(cores) == os.sched_getaffinity(os.getppid()):
        os.sched_setaffinity(0, placement.share([cores] * ranks, rank))
