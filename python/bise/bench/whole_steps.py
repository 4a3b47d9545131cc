"""Sets a backend's granules as whole steps beside their plain run, on the same fields.

Whole steps have no vote among the backends. They must give the bits of the plain run, and then
share its verdict. Between the calls here, the state is that at the end of the sampled time step.
"""

import time
import zlib
from typing import Any

import numpy as np
import numpy.typing as npt

import bise
from bise.bench import checks, failures, measure
from bise.bench.entrant import Entrant
from bise.parallel import world

REHEARSALS = 2
"""Time steps in each way. The first plans each sequence, and the second replays it."""


class Whole(Entrant):
    def __init__(self, plain: Entrant, entry: dict[str, Any]) -> None:
        """Plans the whole steps, so that no sample does, and checks them."""
        self.plain, device = plain, plain.choice.device
        case, most_memory = plain.case.as_whole_steps(), device.watch_memory()
        began, before = time.monotonic(), bise.statistics()
        super().__init__(plain.choice, entry, case, before)
        for way in self.ways() * REHEARSALS:
            plain.restore()
            for work in way:
                work()
        device.synchronize()
        self.planning_seconds = time.monotonic() - began
        for key in ("setup_seconds", "compile_seconds"):
            entry[key] = plain.entry[key] + self.planning_seconds
        more_memory = max(world.current().gather(most_memory()))
        entry["peak_memory_bytes"] = plain.entry["peak_memory_bytes"] + more_memory
        self.compilation = bise.statistics() - before
        self.sample_from(plain.restore)
        self.subject.watch = measure.launches
        self.checksums = _checksums(self._repeat([plain.case.step]))
        self._check()

    def finish(self) -> None:
        """After the samples, and after the plain run's second check."""
        if self.is_running() and self.plain.is_running():
            with failures.noted_in(self.entry):
                parts = self.subject.parts()
                self.launches = {name: measure.kernels_launched(work) for name, work in parts}
                self._check()

    def _repeat(self, way: list[measure.Work]) -> dict[str, Any]:
        """The arrays that outlast the sampled time step."""
        # A further step first, so that a store which is lost does not find its value in place.
        self.plain.case.step()
        self.restore()
        for work in way:
            work()
        return self.case.lasting()

    def _check(self) -> None:
        for way in self.ways():
            found = _checksums(self._repeat(way))
            own = [name for name in found if found[name] != self.checksums[name]]
            everywhere = world.current().gather(own)
            if differing := list(dict.fromkeys(name for names in everywhere for name in names)):
                break
        if differing:
            others = f"; so do {', '.join(differing[1:])}" if differing[1:] else ""
            self.check = checks.wrong(
                f"whole steps and plain execution disagree: {differing[0]} differs"
                f"{self._locate(differing[0])}{others}"
            )
        else:
            witnesses = (f"{self.choice.name} bit for bit", self.plain.check.get("against"))
            against, error = ", ".join(filter(None, witnesses)), self.plain.check.get("error", 0.0)
            self.check = {"status": "passed", "against": against, "error": error}

    def _locate(self, name: str) -> str:
        """Only checksums are kept, since copies of all the fields may not fit."""
        whole = _on_host(self.case.lasting()[name]).copy()
        plain = _on_host(self._repeat([self.plain.case.step])[name])
        bits = f"u{whole.itemsize}"
        text, ranks = "", world.current()
        if len(places := np.argwhere(whole.view(bits) != plain.view(bits))):
            at, rank = tuple(places[0]), f" of rank {ranks.rank}" if ranks.size > 1 else ""
            text = f" at {checks.place(at)}{rank} ({whole[at]} against {plain[at]})"
        return max(ranks.gather(text), key=bool)


def _on_host(array: Any) -> npt.NDArray[Any]:
    return np.ascontiguousarray(array.get() if hasattr(array, "get") else array)


def _checksums(arrays: dict[str, Any]) -> dict[str, int]:
    return {name: zlib.crc32(_on_host(array).data) for name, array in arrays.items()}
