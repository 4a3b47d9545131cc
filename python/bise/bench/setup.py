"""From what the user asked for to cases that are ready to step."""

import dataclasses
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import bise
from bise import toolchain
from bise.bench import backends, grids
from bise.bench.backends import Choice
from bise.bench.progress import stage
from bise.bench.request import Request

if TYPE_CHECKING:
    from bise.bench.case import Case


@dataclasses.dataclass
class Site:
    """An experiment's static fields and initial state, and the backends to run it on."""

    choices: list[Choice]
    facts: dict[str, Any]
    start: Any
    compile_seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    """For each backend's last case, from ICON4Py's first request for a program until all are."""

    def case(self, choice: Choice, *, on_demand: bool = False) -> "Case":
        """A case that has taken its first time step, which differs from all later ones.

        `on_demand` compiles only the variants that are called, but one after the other.
        """
        from bise.bench import case, compiling

        with stage(f"Compiling for {choice.name} and taking the first step"):
            with compiling.watched(on_demand=on_demand) as requests:
                model = case.Case(self.start, choice.backend)
            self.compile_seconds[choice.name] = time.monotonic() - (requests.first or 0)
            model.step()
            choice.device.synchronize()
        return model

    def carrier(self) -> Choice:
        """The backend that steps the model for programs that run alone: the quickest to compile."""
        if any(choice.device.kind == "gpu" for choice in self.choices):
            try:
                toolchain.cupy()
                toolchain.nvrtc_path()
                return backends.choose(["gpu"])[0]
            except bise.BiseError:
                pass
        return backends.choose(["cpu"])[0]


def prepare(request: Request, backend_names: Sequence[str], patterns: Sequence[str] = ()) -> Site:
    """`patterns` are only checked, so that a misspelt program is named before the long wait."""
    grid, levels = request.grid or "R2B4", request.levels or 80
    with stage("Finding or generating the grid"):
        grid_file = grids.locate(grid, levels)
    # Imported this late so that a wrong grid or backend is reported without the wait.
    with stage("Importing GT4Py and ICON4Py"):
        choices = backends.choose(backend_names)
        from bise.bench import calls, case, wave  # noqa: F401

        calls.require_known(patterns)
    with stage("Computing the static fields and the initial state"):
        start = wave.BaroclinicWave(grid_file, levels, mountains=request.mountains)
    facts = {"experiment": grid_file.stem, "grid": grid, "cells": start.cells, "levels": levels}
    return Site(choices, facts | {"stand_in": False, "time_step": start.time_step}, start)
