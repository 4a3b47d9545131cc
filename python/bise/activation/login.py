"""A CPU backend that also fills the cache with CUDA kernels, for a login node that has no GPU."""

import dataclasses
import functools
import re
from typing import Any

from bise import _core, backend, fields, toolchain
from bise.patches.gt4py import workers


@dataclasses.dataclass(frozen=True)
class _Compiler(workers.Executor):
    capability: int

    def __call__(self, definition: Any) -> backend.Artifact:
        # Naming a schedule leaves the C to the first call, which most variants never get.
        artifact = backend.Compiler("cpu", schedule="")(definition)
        cuda = (toolchain.nvrtc_path(), self.capability)
        tables = dict(definition.args.offset_provider)
        _core.compile_ahead(artifact.source, tables, fields.describe, cuda)
        return artifact


@functools.cache
def compiling_for(capability: str) -> Any:
    digits = re.fullmatch(r"(?:sm_?)?([1-9][0-9]?)\.?([0-9])[af]?", capability.strip().lower())
    if digits is None:
        raise _core.BiseError(
            f"BISE_COMPILE_FOR is '{capability}', not a compute capability such as 90 for an H100"
        )
    number = int(digits[1] + digits[2])
    return backend.make(f"bise_cpu_for_sm{number}", _Compiler(number))
