"""Runs one call under different schedules, on copies of its arguments."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bise import backend, toolchain
from bise.checking import snapshot


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A copy of a call's arguments and tables, on the host."""

    taken: snapshot.Snapshot
    offsets: list[str]

    @classmethod
    def of(
        cls, program: backend.Program, args: Sequence[Any], offset_provider: Mapping[str, Any]
    ) -> "Inputs":
        names = [name for name in program.executable.offsets if name in offset_provider]
        tables = tuple(offset_provider[name] for name in names)
        return cls(snapshot.take((tuple(args), tables)), names)


class Trials:
    """A subclass for another kind of call replaces `compile` and `_run`."""

    def __init__(self, program: backend.Program, inputs: Inputs) -> None:
        self._source, self._engine = program.source, program.engine
        self._library = toolchain.cupy() if program.engine == "gpu" else np
        self._device = self._library.cuda.runtime.getDevice() if program.engine == "gpu" else 0
        taken = inputs.taken
        self._before = [self._library.asarray(buffer) for buffer in taken.buffers]
        self._memory = [buffer.copy() for buffer in self._before]

        def copy(leaf: Any) -> Any:
            if type(leaf) is not snapshot.Array:
                return leaf
            return leaf.field(leaf.view(self._memory[leaf.buffer], self._library))

        self._args, tables = snapshot.mapped(copy, taken.values)
        self._provider = dict(zip(inputs.offsets, tables, strict=True))
        self._run_default()

    def _run_default(self) -> None:
        self.default = self.compile("")
        self._run(self.default)
        self._expected = [buffer.copy() for buffer in self._memory]

    def compile(self, schedule: str) -> Any:
        """Several threads may do this at once."""
        program = backend.load(self._source, self._engine, schedule)
        program.executable.prepare(self._args, self._provider, self._device)
        return program

    def agrees(self, program: Any) -> bool:
        """Whether it leaves every bit of every argument as the default schedule does."""
        self._run(program)
        pairs = zip(self._memory, self._expected, strict=True)
        return all(bool(self._library.array_equal(got, expected)) for got, expected in pairs)

    def seconds(self, programs: Sequence[Any], rounds: int) -> list[float]:
        """Medians. The programs take turns, so that a drifting clock favours none."""
        samples = [[self._run(program) for program in programs] for _ in range(rounds)]
        return [statistics.median(times) for times in zip(*samples, strict=True)]

    def _run(self, program: Any) -> float:
        for buffer, before in zip(self._memory, self._before, strict=True):
            buffer[...] = before
        return float(program.timed(self._args, self._provider))
