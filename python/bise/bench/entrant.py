"""The granules on one backend in one mode: what is sampled of them, and their results."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from bise import Statistics
from bise.bench import checks, measure, program_results, rank_timing, sampling
from bise.bench.backends import Choice
from bise.bench.measure import Cost, Traffic
from bise.experiments.case import Case
from bise.parallel import world

STEP = "time step"
"""The part that is all of a moist experiment's granules."""


@dataclasses.dataclass
class Entrant:
    choice: Choice
    entry: dict[str, Any]
    case: Case
    compilation: Statistics
    check: checks.Check = dataclasses.field(default_factory=dict)
    restore: measure.Work = dataclasses.field(init=False)
    subject: sampling.Subject = dataclasses.field(init=False)
    costs: dict[tuple[str, str], list[Cost]] = dataclasses.field(default_factory=dict)
    """By part and program, what it took in each profiled step."""
    launches: dict[str, int] = dataclasses.field(default_factory=dict)
    """For each part."""
    facts: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """By granule and program: its work and its kernels."""

    def is_running(self) -> bool:
        return "failure" not in self.entry and self.check.get("status") != "wrong"

    def sample_from(self, restore: measure.Work) -> None:
        """`restore` returns to the start of the time step that is sampled."""
        self.restore, case, device = restore, self.case, self.choice.device
        parts = [_substeps(case), {name: getattr(case, name) for name in case.parts}]
        if case.moisture:
            parts.append({STEP: case.step})
        if world.current().size > 1:
            self.subject = rank_timing.Subject(case.exchange, device, restore, *parts)
        else:
            self.subject = sampling.Subject(device, restore, *parts)

    def ways(self) -> list[list[measure.Work]]:
        """To take a time step. Between them they have every part that is sampled."""
        case = self.case
        granules = [getattr(case, name) for name in case.parts]
        ways = [[*_substeps(case).values(), *granules[1:]], granules]
        return [*ways, [case.step]] if case.moisture else ways

    def profile(self) -> None:
        """Times the programs within their granule, so with whatever the one before left cached."""
        for part, work in self.subject.parts():
            costs = measure.program_costs(work, self.choice.device, sampling.PROGRAM_LEAD)
            self.launches[part] = sum(cost.launches for cost in costs.values())
            for program, cost in costs.items():
                self.costs.setdefault((part, program), []).append(cost)

    def describe_programs(self) -> None:
        for part, work in self.subject.parts():
            if part in _substeps(self.case):
                work()
            else:
                self.facts[part] = program_results.facts_of(work)

    def _programs(self, part: str) -> list[dict[str, Any]]:
        facts = self.facts.get(part, {})
        seconds = {name: [c.seconds for c in self.costs.get((part, name), ())] for name in facts}
        return program_results.timed(facts, seconds)

    def parts(self) -> dict[str, tuple[str, str | None, int]]:
        """For each part that has a result: its name, its variant and its calls in a time step."""
        parts = {
            "first": ("dycore", "first", 1),
            "middle": ("dycore", "middle", self.case.substeps - 2),
            "last": ("dycore", "last", 1),
            "dycore": ("dycore", "step", 1),
            **{name: (name, None, 1) for name in (*self.case.parts[1:], STEP)},
        }
        return {part: parts[part] for part in parts if part in self.subject.series}

    def results(self, floors: dict[str, Traffic]) -> Iterator[dict[str, Any]]:
        for part, (name, variant, count) in self.parts().items():
            result: dict[str, Any] = {"kind": "granule", "name": name, "variant": variant}
            result |= {"calls": count, "check": self.check}
            if self.is_running():
                result |= self.subject.times(part)
                result |= {key: self.entry[key] for key in ("compile_seconds", "peak_memory_bytes")}
                floor = floors.get(part)
                result["floor_bytes"] = floor and floor.bytes_moved
                result["floor_operations"] = floor and floor.operations
                result["launches"] = self.launches[part] or None
                result["programs"] = self._programs(part)
            yield result


def _substeps(case: Case) -> dict[str, measure.Work]:
    names = {case.substeps // 2: "middle", case.substeps - 1: "last", 0: "first"}
    return {
        names.get(index, f"substep {index}"): functools.partial(case.substep, index)
        for index in range(case.substeps)
    }
