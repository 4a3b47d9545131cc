"""Steps a case with NaN, between the granules' calls, in what those calls wrote to some fields."""

import numpy as np

import whole_step_identity as identity
from bise.bench import checks

# No program computes this, and it is too small to upset one that reads it.
_MARK = 1.2345e-30


def spoiled(case, suspects, calls):
    """A line for each other field that the poison reaches. `calls` yields after each call."""
    start = identity.Start(case)

    def run(after_each_call):
        for _ in calls(case):
            after_each_call()
        fields = identity.fields(case)
        start.restore()
        return fields

    clean = run(lambda: None)
    checks.require_finite("the run without poison", clean)

    for field in suspects.values():
        field.ndarray[...] = _MARK
    written = {path: values != _MARK for path, values in run(lambda: None).items()}
    idle = [f"no call writes {path}" for path in suspects if not written[path].any()]

    def poison():
        for path, field in suspects.items():
            field.ndarray[written[path]] = np.nan

    kept = {path: values for path, values in clean.items() if path not in suspects}
    with np.errstate(invalid="ignore"):
        return [*idle, *identity.differences(run(poison), kept)]


def time_steps(*changes):
    """`calls` for a time step with each of these changes to the dycore's arguments."""

    def calls(case):
        for arguments in changes:
            for index in range(case.substeps):
                yield case.substep(index, **arguments)
            yield case.diffusion()

    return calls
