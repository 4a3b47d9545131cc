"""Runs a saved call again, and compares it with what the reference computed then."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bise import backend, toolchain
from bise._core import BiseError
from bise.checking import compare, recording, verdicts


def replay(
    path: Path,
    engine: str | None,
    tolerance: float | None = None,
    tell: Callable[[verdicts.Verdict], object] = lambda verdict: None,
) -> tuple[bool, str]:
    """Whether the results agree now, and a sentence that says so.

    `engine` and `tolerance` override the file's. `tell` gets each field's verdict.
    """
    verdicts.require_tolerance(tolerance)
    saved = recording.load(path)
    tolerance = saved.tolerance if tolerance is None else tolerance
    engine = engine or saved.engine
    values = saved.call.restore(toolchain.cupy() if engine == "gpu" else np)
    program = backend.load(saved.source, engine)
    name, parameters = program.executable.name, program.executable.parameters
    args, entries = values[: len(parameters)], values[len(parameters) :]
    if len(values) != len(parameters) + len(saved.offsets):
        raise BiseError(f"cannot replay {path}: its arguments do not fit its program")
    fields = compare.named_fields(parameters, args)
    layouts = {name: (field.ndarray.shape, field.ndarray.dtype) for name, field in fields.items()}
    if layouts != {name: (array.shape, array.dtype) for name, array in saved.expected.items()}:
        raise BiseError(f"cannot replay {path}: its results do not fit its arguments")

    program(*args, offset_provider=dict(zip(saved.offsets, entries, strict=True)))
    for label, field in fields.items():
        got, words = np.asarray(field.asnumpy()), verdicts.place_in(field)
        limit = verdicts.limit_for(got.dtype, tolerance)
        tell(verdicts.judge(label, got, saved.expected[label], limit, words))
    if difference := compare.first_difference(fields, saved.expected, tolerance):
        return False, f"{name}: {difference.describe(f'bise_{engine}', saved.reference)}"
    return True, f"{name}: bise_{engine} agrees with {saved.reference} on all {len(fields)} fields"
