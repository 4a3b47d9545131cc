"""Runs NumPy code over blocks of rows, on every core. Blocks keep its temporaries in cache."""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

# Large enough that a NumPy call outlasts the handing over of the interpreter's lock.
_ELEMENTS = 2**17


def split(start: int, stop: int, width: int) -> list[slice]:
    """Blocks of the rows from `start` to `stop`, where a row has `width` elements."""
    rows = max(1, _ELEMENTS // width)
    return [slice(first, min(first + rows, stop)) for first in range(start, stop, rows)]


def each[Block, Result](work: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
    def quietly(block: Block) -> Result:
        with np.errstate(all="ignore"):  # Boundary rows hold zeros that nothing reads.
            return work(block)

    blocks = list(blocks)
    return list(_pool(os.getpid()).map(quietly, blocks) if blocks[1:] else map(quietly, blocks))


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(min(16, len(os.sched_getaffinity(0))))
