"""Keeps the old path of each module that has moved importable. Both paths give one module."""

import importlib
import importlib.machinery
import sys
from types import ModuleType

MODULES = {
    "bise.activation.hooks": "bise.patches.icon4py.hooks",
    "bise.bench.case": "bise.experiments.case",
    "bise.bench.commands": "bise.toolchain",
    "bise.bench.compiling": "bise.patches.icon4py.compiling",
    "bise.bench.grids": "bise.experiments.grids",
    "bise.bench.imports": "bise.patches.icon4py.imports",
    "bise.bench.result": "bise.bench.measure",
    "bise.bench.wave": "bise.experiments.wave",
    "bise.cli.options": "bise.bench.options",
    "bise.cli.relaunch": "bise.bench.relaunch",
    "bise.experiments.static_fields.blocks": "bise.patches.icon4py.blocks",
    "bise.experiments.static_fields.initial_state": "bise.patches.icon4py.fast_wave",
    "bise.experiments.static_fields.shortcuts": "bise.patches.icon4py.fast_fields",
    "bise.experiments.store": "bise.caches.store",
    "bise.fortran.measure": "bise.bench.via_fortran",
    "bise.nesting": "bise.patches.gt4py.nesting",
    "bise.parallel.partition": "bise.experiments.partition",
    "bise.parallel.timing": "bise.bench.rank_timing",
    "bise.sparse_outputs": "bise.patches.gt4py.sparse_outputs",
    "bise.step.looks": "bise.patches.gt4py.looks",
    "bise.step.shortcut": "bise.patches.gt4py.shortcut",
    "bise.tuning.file": "bise.tuning_file",
    "bise.workers": "bise.patches.gt4py.workers",
}


class Finder:
    """For `sys.meta_path`. It is its own loader."""

    def find_spec(self, name: str, *_where: object) -> importlib.machinery.ModuleSpec | None:
        if name not in MODULES:
            return None
        return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, _spec: object) -> None:
        """Python makes an empty one, and afterwards takes what it finds in `sys.modules`."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MODULES[module.__name__])
