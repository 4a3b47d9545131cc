"""Backends that check Bise itself. They are slow, and need no GPU."""

import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bise import _core, backend, toolchain

interpreter = backend.make("bise_interpreter", backend.Compiler("interpreter"))
"""The reference interpreter, on the program before any optimisation."""

emulated_gpu = backend.make("bise_emulated_gpu", backend.Compiler("emulated_gpu"))
"""The CUDA kernels' own text, run thread by thread on the host."""


class _ReportingProgram(backend.Program):
    def __init__(self, source: bytes, report: Callable[[str], object]) -> None:
        super().__init__(source, "cpu")
        self._report = report
        self._reported: set[str] = set()

    def run(self, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> None:
        ir = self.executable.inspect(args, offset_provider).ir
        if ir not in self._reported:
            self._report(ir)
            self._reported.add(ir)
        super().run(args, offset_provider)


def _read(report: Callable[[str], object], definition: Any) -> Any:
    load = functools.partial(_ReportingProgram, backend.read(definition), report)
    return types.SimpleNamespace(load=load)


def reporting_cpu(report: Callable[[str], object], name: str = "bise_reporting_cpu") -> Any:
    """Hands the IR of each different call to `report`, then runs it as `bise.cpu` does.

    GT4Py's compile workers copy `report`, so one that has state needs GT4PY_BUILD_JOBS_MODE=serial.
    """
    return backend.make(name, functools.partial(_read, report))


def _compile_cuda(ir: str) -> None:
    _core.report_plan(ir, gpu=True, cuda=(toolchain.nvrtc_path(), 90))


cuda_compile_only = reporting_cpu(_compile_cuda, "bise_cuda_compile_only")
"""Compiles each call's CUDA for an H100 with NVRTC, then runs it as `bise.cpu` does."""
