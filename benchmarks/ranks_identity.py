"""Whether the moist model on several ranks gives the bits that it gives on one.

    mpirun -n 3 python -OO benchmarks/ranks_identity.py R2B3 --backend gpu

The last rank runs ICON4Py's driver alone, and the others share the grid. They take the lone one's
static fields and first state where their own have other bits, and say how many those are. Then they
run plain and as whole steps, and on a GPU both again on a non-blocking stream. The exit status is 1
if a bit of the state or the tracers differs at any point, or if the state has not moved.
"""

import argparse
import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import bise
from bise import toolchain
from bise.bench import backends, devices
from bise.experiments import grids
from bise.parallel import world
from whole_step_identity import differences, positive, require_progress


def inputs(case: Any) -> dict[str, Any]:
    """Every field that a time step may read."""
    import snapshot

    found = snapshot.fields({"states": case.states, "granules": case.model.granules})
    for source, factory in case.model.static_field_factories._asdict().items():
        for name, provider in factory._providers.items():
            if hasattr(field := provider.fields.get(name), "domain"):
                found[f"{source}.{name}"] = field
    return found


def rows(case: Any, field: Any, entries: str) -> Any:
    """The whole grid's numbers for a field's rows: ALL of them, or the OWNED ones."""
    layout, dim = case.model.decomposition_info.as_host(), field.domain.dims[0]
    return layout.global_index(dim, layout.EntryType[entries])


def take_over(case: Any, whole: dict[str, Any]) -> int:
    """How many fields had other bits. Masks and tables are the part's own."""
    count = 0
    for path, field in inputs(case).items():
        if field.ndarray.dtype.kind == "f" and field.domain.dims[0].kind == "horizontal":
            values = whole[path][rows(case, field, "ALL")]
            count += values.tobytes() != field.asnumpy().tobytes()
            field.ndarray[...] = field.array_ns.asarray(values)
    return count


def faults(case: Any, expected: dict[str, Any]) -> list[str]:
    fields = vars(case.states.prognostics.current) | vars(case.states.tracers.current)
    owned = {name: rows(case, field, "OWNED") for name, field in fields.items()}
    found = {name: values[: len(owned[name])] for name, values in case.prognostics().items()}
    return list(differences(found, {name: expected[name][owned[name]] for name in found}))


def streams(kind: str) -> Iterator[tuple[str, Any]]:
    if kind == "cpu":
        yield "", contextlib.nullcontext()
    else:
        yield " on the legacy stream", toolchain.cupy().cuda.Stream.null
        yield " on a non-blocking stream", toolchain.cupy().cuda.Stream(non_blocking=True)


def compare(everyone: world.World, options: argparse.Namespace) -> bool:
    from moist_case import MoistCase

    last = everyone.size - 1
    comm = everyone.comm.Split(everyone.rank == last)
    own = world.World(comm, comm.rank, comm.size)
    with everyone.first_rank_first():
        grid = grids.locate(options.grid, options.levels)
    (choice,) = backends.choose([options.backend])
    case = MoistCase(grid, options.levels, choice.backend, options.steps, own)
    case.writes_output, case.substeps = False, case.substeps[:1] * options.steps
    first = {path: np.array(field.asnumpy()) for path, field in inputs(case).items()}
    taken = everyone.gather(take_over(case, everyone.comm.bcast(first, last)))
    print(f"On {choice.device.name}, ranks took at most {max(taken)} of {len(first)} fields.")
    start, before = case.save(), case.prognostics()

    expected, is_good = None, True
    for where, stream in streams(choice.device.kind):
        for whole in (False, True):
            if everyone.rank != last or expected is None:
                start.restore()
                choice.device.synchronize()
                with stream:
                    case.run(whole=whole, updrafts=False)
                choice.device.synchronize()
                require_progress(before, case.prognostics())
            expected = expected or everyone.comm.bcast(case.prognostics(), last)
            everyone.rest()
            found = everyone.gather([] if everyone.rank == last else faults(case, expected))
            lines = [f"rank {rank}: {line}" for rank, some in enumerate(found) for line in some]
            print(f"{last} ranks, {options.steps} steps, {'whole' if whole else 'plain'}{where}:")
            print(*(f"    {line}" for line in lines or ["bit-identical"]), sep="\n", flush=True)
            is_good &= not lines
    return is_good


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare several ranks with one.")
    parser.add_argument("grid", help="a global one, as for bise bench --grid")
    parser.add_argument("--levels", type=positive, default=20)
    parser.add_argument("--steps", type=positive, default=20)
    parser.add_argument("--backend", help="cpu or gpu; gpu if there is one")
    options = parser.parse_args()
    os.environ.setdefault("GT4PY_BUILD_JOBS_MODE", "serial")
    warnings.filterwarnings("ignore", category=RuntimeWarning)
    with world.as_one() as everyone:
        if everyone.size < 3:
            parser.error("start it on three ranks or more")
        options.backend = options.backend or devices.default_kind()
        return 0 if compare(everyone, options) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except bise.BiseError as error:
        sys.exit(f"error: {error}")
