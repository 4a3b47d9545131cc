"""Backends that check Bise itself. They are slow, and need no GPU."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from bise import _core, backend, toolchain

interpreter = backend.make("bise_interpreter", backend.Compiler("interpreter"))
"""The reference interpreter, on the program before any optimisation."""

emulated_gpu = backend.make("bise_emulated_gpu", backend.Compiler("emulated_gpu"))
"""The CUDA kernels' own text, run thread by thread on the host."""


class _CompilingCuda(backend.Program):
    def __init__(self, source: bytes) -> None:
        super().__init__(source, "cpu")
        self._compiled: set[str] = set()

    def run(self, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> None:
        ir = self.executable.inspect(args, offset_provider).ir
        if ir not in self._compiled:
            _core.report_plan(ir, gpu=True, cuda=(toolchain.nvrtc_path(), 90))
            self._compiled.add(ir)
        super().run(args, offset_provider)


@dataclasses.dataclass(frozen=True)
class _CudaArtifact:
    source: bytes

    def load(self) -> _CompilingCuda:
        return _CompilingCuda(self.source)


def _read(definition: Any) -> _CudaArtifact:
    return _CudaArtifact(backend.read(definition))


cuda_compile_only = backend.make("bise_cuda_compile_only", _read)
"""Compiles each call's CUDA for an H100 with NVRTC, then runs it as `bise.cpu` does."""
