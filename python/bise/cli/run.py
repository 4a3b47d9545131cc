"""`bise run`."""

import os
import signal
import sys
from typing import Annotated

import typer

from bise.activation import environment
from bise.parallel import placement, world

HELP = """Run a command with Bise as ICON4Py's default backend.

In the command and every Python process that it starts, ICON4Py's backends `cpu` and `gpu` are
Bise's, as after bise.activate(). The exit status is the command's.

Example: bise run -- icon4py-driver --icon4py-backend gpu ..."""

# What follows the command's name is the command's, with or without `--`.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}

# As in a shell.
_CANNOT_RUN, _NOT_FOUND = 126, 127


def command(
    words: Annotated[list[str], typer.Argument(metavar="COMMAND...", show_default=False)],
    whole_step: Annotated[
        bool,
        typer.Option(
            "--whole-step",
            help="Plan each substep of the dycore, and each diffusion, as one program.",
        ),
    ] = False,
) -> None:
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
