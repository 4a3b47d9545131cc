"""The benchmark from start to end: set up, check, time, count, check again."""

import dataclasses
import statistics
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import bise
from bise.bench import backends, checks, grids
from bise.bench.progress import stage
from bise.bench.result import BackendResult, Compilation, Cost, GranuleTimes, Result

if TYPE_CHECKING:
    from bise.bench.case import Case

_TIMED_STEPS = 10
_PROFILED_STEPS = 3
_GRANULES = ("dycore", "diffusion")


@dataclasses.dataclass(frozen=True)
class _Entrant:
    choice: backends.Choice
    case: "Case"
    seconds_to_first_step: float
    compilation: Compilation


def run(
    grid: str, levels: int, backend_names: Sequence[str], *, mountains: bool, launched: float
) -> Result:
    """`launched` is when the command started, by `time.monotonic`."""
    with stage("Finding or generating the grid"):
        grid_file = grids.locate(grid, levels)
    # Imported this late so that a wrong grid or backend is reported without the wait.
    with stage("Importing GT4Py and ICON4Py"):
        choices = backends.choose(backend_names)
        from bise.bench import case, measure, wave

    with stage("Computing the static fields and the initial state"):
        before = bise.statistics()
        start = wave.BaroclinicWave(grid_file, levels, mountains=mountains)
        factory_compilation = _compilation_since(before)
    shared_seconds = time.monotonic() - launched

    entrants = []
    for choice in choices:
        with stage(f"Compiling for {choice.name} and taking the first step"):
            began, before = time.monotonic(), bise.statistics()
            model = case.Case(start, choice.backend)
            model.step()
            choice.device.synchronize()
            seconds = shared_seconds + time.monotonic() - began
            entrants.append(_Entrant(choice, model, seconds, _compilation_since(before)))

    with stage("Warming up and checking the state"):
        disagreement = _warm_up_and_compare(entrants)
    with stage("Counting the bytes that must move"):
        traffic = {
            name: measure.program_traffic(getattr(entrants[0].case, name)) for name in _GRANULES
        }
    with stage(f"Timing {_TIMED_STEPS} steps, then each program", animated=False):
        results = _time(entrants)
    for entrant in entrants:
        checks.require_finite(entrant.choice.name, entrant.case.prognostics())

    return Result(
        grid=grid,
        cells=start.cells,
        levels=levels,
        mountains=mountains,
        time_step=start.time_step,
        factory_compilation=factory_compilation,
        traffic=traffic,
        backends=results,
        disagreement=disagreement,
    )


def _compilation_since(before: Any) -> Compilation:
    now = bise.statistics()
    return Compilation(
        now.compile_seconds - before.compile_seconds,
        now.kernels_compiled - before.kernels_compiled,
        now.kernels_from_cache - before.kernels_from_cache,
    )


def _warm_up_and_compare(entrants: list[_Entrant]) -> float | None:
    def warm_up(entrant: _Entrant) -> tuple[str, checks.Fields]:
        for _ in range(1, checks.STEPS):
            entrant.case.step()
        fields = entrant.case.prognostics()
        checks.require_finite(entrant.choice.name, fields)
        return entrant.choice.name, fields

    reference = warm_up(entrants[0])
    return max(
        (checks.require_agreement(*warm_up(other), *reference) for other in entrants[1:]),
        default=None,
    )


def _time(entrants: list[_Entrant]) -> list[BackendResult]:
    from bise.bench import measure

    def sample(steps: int, probe: Any) -> dict[tuple[str, str], list[Any]]:
        """Backends take turns step by step, so that a change of load touches all alike."""
        samples: dict[tuple[str, str], list[Any]] = {}
        for _ in range(steps):
            for entrant in entrants:
                for name in _GRANULES:
                    found = probe(getattr(entrant.case, name), entrant.choice.device)
                    samples.setdefault((entrant.choice.name, name), []).append(found)
        return samples

    # The hook around each program costs host time, so whole granules are timed without it.
    walls = sample(_TIMED_STEPS, measure.wall_and_host_seconds)
    costs = sample(_PROFILED_STEPS, measure.program_costs)
    devices = {entrant.choice.device for entrant in entrants}
    bandwidths = {device: device.copy_bandwidth() for device in devices}
    return [
        BackendResult(
            name=entrant.choice.name,
            device=entrant.choice.device.name,
            copy_bandwidth=bandwidths[entrant.choice.device],
            seconds_to_first_step=entrant.seconds_to_first_step,
            compilation=entrant.compilation,
            granules={
                name: _medians(walls[entrant.choice.name, name], costs[entrant.choice.name, name])
                for name in _GRANULES
            },
        )
        for entrant in entrants
    ]


def _medians(walls: list[tuple[float, float]], costs: list[dict[str, Cost]]) -> GranuleTimes:
    return GranuleTimes(
        wall_seconds=statistics.median(wall for wall, _ in walls),
        host_seconds=statistics.median(host for _, host in walls),
        programs={
            name: Cost(statistics.median(step[name].seconds for step in costs), last.launches)
            for name, last in costs[-1].items()
        },
    )
