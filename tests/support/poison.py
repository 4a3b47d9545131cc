"""Steps a case with NaN, between the granules' calls, in what those calls wrote to some fields."""

import numpy as np

import whole_step_identity as identity
from bise.bench import checks

# By the kind of number. No program computes a mark, and it is too small to upset one that reads it.
_MARK = {"f": 1.2345e-30, "i": -1}
_POISON = {"f": np.nan, "i": 2**30}


def spoiled(case, suspects, calls):
    """A line for each other field that the poison reaches. `calls` yields after each call."""
    start = identity.Start(case)

    def run(after_each_call):
        for _ in calls(case):
            after_each_call()
        fields = identity.fields(case)
        start.restore()
        return fields

    return spoiled_in(run, suspects)


def spoiled_in(run, suspects):
    """`run` returns host copies of all fields. Then it puts them back as they began."""
    clean = run(lambda: None)
    checks.require_finite("the run without poison", clean)

    kinds = {path: field.ndarray.dtype.kind for path, field in suspects.items()}
    for path, field in suspects.items():
        field.ndarray[...] = _MARK[kinds[path]]
    marked = run(lambda: None)
    written = {path: marked[path] != _MARK[kinds[path]] for path in suspects}
    idle = [f"no call writes {path}" for path in suspects if not written[path].any()]

    def poison():
        for path, field in suspects.items():
            field.ndarray[written[path]] = _POISON[kinds[path]]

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
