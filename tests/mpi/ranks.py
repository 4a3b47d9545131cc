"""What each rank of `test_ranks.py` runs: python ranks.py EXPERIMENT OUTPUT."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

import bise
import poison
import whole_step_identity as identity
from bise import experiments
from bise.experiments import topography
from bise.parallel import world


def built(start):
    from bise.experiments import case
    from bise.patches.icon4py import compiling

    with compiling.watched(on_demand=True):
        return case.Case(start, bise.cpu)


def share_programs():
    """A part's second case takes the programs of its first, which halves GT4Py's work."""
    from bise.patches.icon4py import compiling

    made, for_backend = {}, compiling.for_backend

    def once(program, backend, static):
        if (key := (program.definition, *static)) not in made:
            made[key] = for_backend(program, backend, static)
        return made[key]

    compiling.for_backend = once


def scatter(whole, part):
    """Give `part` its rows of one rank's fields. The mask of the halo is the part's own."""
    from icon4py.model.common import dimension

    dims = {dim.value: dim for dim in dimension.horizontal_dims()}
    for name, array in whole.arrays.items():
        if array.axes and array.axes[0][0] in dims:
            rows = part.partition.layout.global_index(dims[array.axes[0][0]])
            array = type(array)(array.values[rows], array.axes)
        if not name.endswith("mask_prog_halo_c"):
            part.arrays[name] = array
    return part


def main(experiment, output):
    warnings.simplefilter("ignore")
    four = world.join()
    prepared = experiments.prepare(experiments.load(experiment))
    from bise.experiments.wave import BaroclinicWave

    def start(ranks):
        ground = topography.synthetic(prepared.topography, prepared.grid_file)
        levels, options = prepared.experiment.levels, prepared.experiment.options
        return BaroclinicWave(
            prepared.grid_file, levels, ground=ground, options=options, ranks=ranks
        )

    def keep(name, case, ranks):
        for _ in range(3):
            case.step()
        state = case.prognostics()
        if ranks.rank == 0:
            np.savez(output / f"{name}.npz", **state)

    import ring

    ring.check(four, bise.cpu)
    share_programs()
    # The other ranks then find the static fields and the kernels in the cache.
    with four.first_rank_first():
        whole = start(world.World())
        if four.rank == 0:
            keep("one", built(whole), four)
    part = prepared.start()
    # GT4Py tells variants apart by the identity of their tables.
    grid = part.grid(bise.cpu.allocator)
    part.grid = lambda _allocator: grid
    keep("own-4", built(part), four)
    keep("scattered-4", built(scatter(whole, part)), four)
    # One launch serves all, since most of a rank's time goes to importing.
    comm = four.comm.Split(four.rank // 2)
    pair = world.World(comm, comm.rank, comm.size)
    part = start(pair)
    if four.rank < 2:
        case = built(part)
        found = identity.compare(case, 4, ["declared"])
        keep("own-2", case, pair)
    else:
        case = built(scatter(whole, part))
        found = poison.spoiled(case, identity.scratch(case), poison.time_steps({}, {}))
        keep("scattered-2", case, pair)
    (output / f"found-{four.rank}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
