"""The granules on one backend in one mode: what is sampled of them, and their results."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from bise.bench import calls, checks, measure, rank_timing, sampling, session
from bise.bench.backends import Choice
from bise.bench.result import Compilation, Cost, Traffic
from bise.experiments.case import Case
from bise.parallel import world


@dataclasses.dataclass
class Entrant:
    choice: Choice
    entry: dict[str, Any]
    case: Case
    compilation: Compilation
    check: checks.Check = dataclasses.field(default_factory=dict)
    restore: measure.Work = dataclasses.field(init=False)
    subject: sampling.Subject = dataclasses.field(init=False)
    costs: dict[str, dict[str, Cost]] = dataclasses.field(default_factory=dict)
    """For each part, what each of its programs took."""
    launches: dict[str, int] = dataclasses.field(default_factory=dict)
    """For each part."""

    def is_running(self) -> bool:
        return "failure" not in self.entry and self.check.get("status") != "wrong"

    def sample_from(self, restore: measure.Work) -> None:
        """`restore` returns to the start of the time step that is sampled."""
        self.restore, case, device = restore, self.case, self.choice.device
        parts = _substeps(case), {name: getattr(case, name) for name in calls.GRANULES}
        if world.current().size > 1:
            self.subject = rank_timing.Subject(case.exchange, device, restore, *parts)
        else:
            self.subject = sampling.Subject(device, restore, *parts)

    def parts(self) -> dict[str, tuple[str, str | None, int]]:
        """For each part that has a result: its name, its variant and its calls in a time step."""
        parts = {
            "first": ("dycore", "first", 1),
            "middle": ("dycore", "middle", self.case.substeps - 2),
            "last": ("dycore", "last", 1),
            "dycore": ("dycore", "step", 1),
            "diffusion": ("diffusion", None, 1),
        }
        return {part: parts[part] for part in parts if part in self.subject.series}

    def results(self, floors: dict[str, Traffic]) -> Iterator[dict[str, Any]]:
        for part, (name, variant, count) in self.parts().items():
            result: dict[str, Any] = {"kind": "granule", "name": name, "variant": variant}
            result |= {"calls": count, "check": self.check}
            if self.is_running():
                result |= session.samples(self.subject, part)
                result |= {key: self.entry[key] for key in ("compile_seconds", "peak_memory_bytes")}
                floor = floors.get(part)
                result["floor_bytes"] = floor and floor.bytes_moved
                result["floor_operations"] = floor and floor.operations
                result["launches"] = self.launches[part] or None
            yield result


def _substeps(case: Case) -> dict[str, measure.Work]:
    names = {case.substeps // 2: "middle", case.substeps - 1: "last", 0: "first"}
    return {
        names.get(index, f"substep {index}"): functools.partial(case.substep, index)
        for index in range(case.substeps)
    }
