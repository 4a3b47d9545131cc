"""Takes samples of several backends in turn, until every median is known well or the time is up.

Before each sample the state is restored, the caches are flushed, and the device is idle.
"""

import contextlib
import dataclasses
import fcntl
import functools
import gc
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bise import errors, results
from bise.bench import measure
from bise.bench.devices import Device
from bise.bench.failures import describe
from bise.parallel import world

PROGRAM_LEAD = 1e-3
"""Seconds that suffice to launch the kernels of one compiled program."""

_WARM_UP = 2
_LEAST = 3  # Even when the time is up.
_USUAL = 30  # Fewer may look tight by chance.
_MOST = 2000


@dataclasses.dataclass
class Series:
    wall: list[float] = dataclasses.field(default_factory=list)
    device: list[float] = dataclasses.field(default_factory=list)
    host: list[float] = dataclasses.field(default_factory=list)
    exchange: list[float] = dataclasses.field(default_factory=list)
    busy: list[list[float]] = dataclasses.field(default_factory=list)
    """With several ranks: each one's time outside the halo exchanges."""

    def is_tight(self, width: float) -> bool:
        return results.is_tight(self.wall, width) and results.is_tight(self.device, width)


type Parts = Mapping[str, measure.Work]
type Probe = Callable[[measure.Work, Series], None]


class Subject:
    """Work on one backend. Each sequence runs from the restored state, a part after the other."""

    def __init__(self, device: Device, restore: measure.Work, *sequences: Parts) -> None:
        self._device, self._restore, self._sequences = device, restore, sequences
        self.series = {name: Series() for sequence in sequences for name in sequence}
        self.blocks = False
        """Whether its calls wait for the GPU, so that a part cannot be queued as a whole."""
        self.failure: str | None = None
        self.watch: measure.Watch = measure.compiled_calls
        """Where the device's work is found, if it must be timed piece by piece."""

    def parts(self) -> Iterator[tuple[str, measure.Work]]:
        """Each part, to be run once before the next is taken."""
        for sequence in self._sequences:
            self._restore()
            yield from sequence.items()

    def times(self, part: str) -> dict[str, Any]:
        """As a record's result has them."""
        series = self.series[part]
        times = {"wall": series.wall, "device": series.device or None, "host": series.host}
        return times | {"extra": {"waits_for_device": True} if self.blocks else {}}

    def warm_up(self) -> None:
        for _ in range(_WARM_UP if self._device.kind == "gpu" else 1):
            self.sample()
        self.blocks = not all(series.device for series in self.series.values())
        self.series = {name: Series() for name in self.series}

    def sample(self) -> None:
        probes = [self._wall, self._on_gpu] if self._device.kind == "gpu" else [self._on_host]
        try:
            for sequence in self._sequences if self.failure is None else ():
                for probe in probes:
                    self._restore()
                    for name, work in sequence.items():
                        self._device.flush_caches()
                        self.take(probe, work, self.series[name])
        except Exception as error:
            world.current().end_if_shared(error)
            self.failure = describe(error)

    def take(self, probe: Probe, work: measure.Work, series: Series) -> None:
        probe(work, series)

    def _wall(self, work: measure.Work, series: Series) -> None:
        wall, host = measure.wall_and_host_seconds(work, self._device)
        series.wall.append(wall)
        series.host.append(host)

    def _on_gpu(self, work: measure.Work, series: Series) -> None:
        if self.blocks:
            costs = measure.program_costs(work, self._device, PROGRAM_LEAD, self.watch)
            series.device.append(sum(cost.seconds for cost in costs.values()))
            return
        lead = PROGRAM_LEAD + 2 * series.host[-1]
        if (seconds := measure.queued_seconds(work, self._device, lead)) is not None:
            series.device.append(seconds)

    def _on_host(self, work: measure.Work, series: Series) -> None:
        timed = functools.partial(self._wall, work, series)
        costs = measure.program_costs(timed, self._device, 0, self.watch)
        series.device.append(sum(cost.seconds for cost in costs.values()))
        series.host[-1] = max(0.0, series.wall[-1] - series.device[-1])


def interleave(subjects: Sequence[Subject], width: float, seconds: float) -> None:
    """Fill the subjects' series. One that fails drops out, with its `failure` set."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():  # Collecting GT4Py's syntax trees takes longer than most programs.
            gc.disable()
            stack.callback(gc.enable)
        for subject in subjects:
            subject.warm_up()
        deadline = time.monotonic() + seconds
        for taken in range(1, _MOST + 1):
            # In turns, and there and back, so that neither a drift nor the order favours one.
            for subject in subjects if taken % 2 else reversed(subjects):
                subject.sample()
            live = [each for s in subjects if s.failure is None for each in s.series.values()]
            is_late = any(world.current().gather(time.monotonic() > deadline))
            if not live or (taken >= _LEAST and is_late):
                return
            if taken >= _USUAL and all(series.is_tight(width) for series in live):
                return


@contextlib.contextmanager
def exclusively(lock: Path | None) -> Iterator[None]:
    """Wait until no other process holds `lock`, as `flock` does, and hold it."""
    with contextlib.ExitStack() as stack:
        if lock and world.current().rank == 0:  # The first rank holds it for all.
            with errors.reworded(f"cannot lock {lock}"):
                fcntl.flock(stack.enter_context(lock.open("a")), fcntl.LOCK_EX)
        yield
