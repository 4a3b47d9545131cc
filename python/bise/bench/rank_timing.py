"""Samples of a granule on several ranks. Every rank keeps the same series: the slowest rank's."""

import statistics
from typing import Any

from bise.bench import measure, sampling
from bise.parallel import world


class Subject(sampling.Subject):
    def __init__(self, exchange: Any, *subject: Any) -> None:
        super().__init__(*subject)
        self._exchange = exchange

    def times(self, part: str) -> dict[str, Any]:
        return super().times(part) | {"mpi": facts(self.series[part])}

    def take(self, probe: sampling.Probe, work: measure.Work, series: sampling.Series) -> None:
        ranks, device = world.current(), self._device
        # The probe of the device's time looks at the host's last.
        own = sampling.Series(host=series.host[-1:])
        device.synchronize()
        ranks.align()
        self._exchange.clock, self._exchange.spans = device, []
        probe(work, own)
        self._exchange.clock = None
        own.exchange.append(sum(device.seconds_between(*span) for span in self._exchange.spans))
        merge(ranks.gather(own), series)


def merge(ranks: list[sampling.Series], series: sampling.Series) -> None:
    """Add one sample of each rank to `series`."""
    if all(own.device for own in ranks):
        series.device.append(max(own.device[-1] for own in ranks))
    if ranks[0].wall:
        slowest = max(ranks, key=lambda own: own.wall[-1])
        series.wall.append(slowest.wall[-1])
        series.host.append(slowest.host[-1])
        series.exchange.append(statistics.fmean(own.exchange[-1] for own in ranks))
        # Ranks wait for each other in the exchanges, which makes their whole times alike.
        series.busy.append([max(0.0, own.wall[-1] - own.exchange[-1]) for own in ranks])


def facts(series: sampling.Series) -> dict[str, Any]:
    """A result's `mpi`."""
    busy = [statistics.median(samples) for samples in zip(*series.busy, strict=True)]
    return {
        "slowest_rank": busy.index(max(busy)),
        "imbalance": max(0.0, max(busy) / statistics.fmean(busy) - 1) if any(busy) else 0.0,
        "rank_seconds": busy,
        "exchange": series.exchange,
    }
