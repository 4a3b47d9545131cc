"""Orders each call from Fortran with the OpenACC queues of its caller, by events.

Without `BISE_ACC_QUEUE` a call follows all queues, and has ended when it returns. With it, a call
is one more piece of work in that queue.
"""

import contextlib
import ctypes
import functools
import warnings
from collections.abc import Iterator
from typing import Any

from bise import toolchain, variables
from bise._core import BiseError
from bise.parallel import streams

QUEUE = "BISE_ACC_QUEUE"
ALIGNED_ROWS = 16
"""Columns of doubles start on a GPU's cache lines if `nproma` is a multiple of this."""

# Any would do, to gather the others in.
_GATHERING_QUEUE = 1


@functools.cache
def queue() -> int | None:
    return variables.whole_number(QUEUE, "the number of an OpenACC queue", digits=9)


@contextlib.contextmanager
def ordered() -> Iterator[None]:
    """Surrounds a call with device pointers."""
    own = queue()
    stream = _stream_of(_GATHERING_QUEUE if own is None else own)
    if stream is None and own is not None:
        raise BiseError(f"{QUEUE} is set, but the program has no OpenACC queue on a GPU")
    if stream is not None:
        if own is None:
            _runtime().acc_wait_all_async(_GATHERING_QUEUE)
        if not streams.is_idle(stream):  # Asking is quicker, and an idle GPU is waiting.
            streams.follow(stream)
    try:
        yield
    finally:
        if stream is None or own is None:
            streams.mark().synchronize()
        elif not streams.is_idle():
            streams.precede(stream)


def advise(nproma: int) -> None:
    if nproma % ALIGNED_ROWS:
        better = nproma + -nproma % ALIGNED_ROWS
        message = f"Bise's kernels are faster with nproma={better} than with {nproma}"
        warnings.warn(f"{message}, since every level then starts on a cache line", stacklevel=1)


@functools.cache
def _runtime() -> Any:
    """The program that embeds this interpreter, with its libraries."""
    return ctypes.CDLL(None)


def _stream_of(number: int) -> int | None:
    """It is asked each time, since a program may give a queue another stream."""
    if (find := getattr(_runtime(), "acc_get_cuda_stream", None)) is None:
        return None
    find.restype = ctypes.c_void_p
    if (stream := find(ctypes.c_long(number))) is None:
        _runtime().acc_wait_all_async(number)  # GCC makes a queue at its first use.
        stream = find(ctypes.c_long(number))
    if stream is None:
        return None
    _require_primary_context(stream)
    return int(stream)


@functools.cache
def _require_primary_context(stream: int) -> None:
    """Bise's kernels and CuPy's run there, and could not reach another context's memory."""
    driver, theirs, primary = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    device = toolchain.cupy().cuda.runtime.getDevice()
    driver.cuStreamGetCtx(ctypes.c_void_p(stream), ctypes.byref(theirs))
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(primary), device)
    if theirs.value != primary.value:
        raise BiseError(
            f"OpenACC does not run in the primary context of GPU {device}; make that the current "
            "context before the first directive, as docs/cluster.md shows"
        )
