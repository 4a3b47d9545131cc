"""The ranks that run together. Until `join` finds a launcher there is one, and no MPI."""

import contextlib
import dataclasses
import importlib.util
import os
import sys
import time
import traceback
from collections.abc import Iterator
from typing import Any

from bise._core import BiseError
from bise.parallel import ending, placement

# Open MPI's, MPICH's and srun's. A batch script's SLURM_NTASKS says nothing of this process.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_POLL_SECONDS = 0.02


@dataclasses.dataclass(frozen=True)
class World:
    comm: Any = None
    rank: int = 0
    size: int = 1
    #: The ranks that share this machine, this one included.
    on_node: int = 1

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        return list(self.comm.allgather(value)) if self.comm else [value]

    def align(self) -> None:
        """Return when all ranks are here, and as nearly at the same time as can be."""
        if self.comm:
            self.comm.Barrier()

    @contextlib.contextmanager
    def first_rank_first(self) -> Iterator[None]:
        """For work without messages that fills a cache: the other ranks then find it full."""
        if self.rank:
            self.rest()
        yield
        if not self.rank:
            self.rest()

    def end_if_shared(self, error: BaseException) -> None:
        """End the job, since other ranks would wait for this one for ever. Alone, return."""
        if not self.comm:
            return
        if not isinstance(error, BiseError):
            traceback.print_exception(error, file=sys.__stderr__)
        ending.abort(self.comm, str(error) or type(error).__name__)

    def rest(self) -> None:
        """A barrier that leaves the cores to the rank that works. MPI's own spins."""
        request = self.comm and self.comm.Ibarrier()
        while request and not request.Test():
            time.sleep(_POLL_SECONDS)


_current = World()


def current() -> World:
    return _current


def launched() -> int:
    """How many ranks the launcher says it has started."""
    return placement.first_number(_SIZES) or 1


def abort_on_failure() -> None:
    """For a program that starts MPI itself: a failure that ends a rank then ends the job."""
    ending.watch()


def join() -> World:
    """Under a launcher, start MPI and take this rank's GPU and cores. Call it before CuPy's first.

    From then on, an exception that nothing catches or a failing `sys.exit` ends the whole job.
    """
    global _current
    if _current.comm or launched() == 1:
        return _current
    if missing := [name for name in ("mpi4py", "ghex") if importlib.util.find_spec(name) is None]:
        raise BiseError(
            f"{launched()} ranks need {' and '.join(missing)}; install Bise with its 'mpi' extra"
        )
    placement.take_gpu()
    import mpi4py

    mpi4py.rc.thread_level = "funneled"  # Only this thread calls MPI.
    from mpi4py import MPI

    if not MPI.Is_initialized():
        MPI.Init()
    comm = MPI.COMM_WORLD
    if comm.size != launched():
        raise BiseError(
            f"the launcher has started {launched()} ranks, but MPI sees {comm.size}; use the "
            "mpirun of the MPI that mpi4py loads, or srun's --mpi option"
        )
    node = comm.Split_type(MPI.COMM_TYPE_SHARED)
    cores = placement.share(node.allgather(placement.usable_cores()), node.rank)
    os.sched_setaffinity(0, cores)
    os.environ.setdefault("GT4PY_BUILD_JOBS", str(len(cores)))
    _current = World(comm, comm.rank, comm.size, node.size)
    sys.excepthook = lambda _kind, error, _trace: _current.end_if_shared(error)
    ending.watch(comm)
    return _current


@contextlib.contextmanager
def as_one() -> Iterator[World]:
    """For a command: `join`, with only the first rank printing, and any error ending the job."""
    ranks = join()
    with contextlib.ExitStack() as stack:
        if ranks.rank:
            nowhere = stack.enter_context(open(os.devnull, "w"))  # noqa: PTH123
            stack.enter_context(contextlib.redirect_stdout(nowhere))
            stack.enter_context(contextlib.redirect_stderr(nowhere))
        try:
            yield ranks
        except Exception as error:
            ranks.end_if_shared(error)
            raise
