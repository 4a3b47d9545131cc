"""What each rank of `test_ranks.py` runs: python ranks.py EXPERIMENT OUTPUT."""

import sys
import warnings
from pathlib import Path

import numpy as np

import bise
from bise import experiments
from bise.experiments import topography
from bise.parallel import world


def third_step(start):
    from bise.bench import case as cases
    from bise.bench import compiling

    with compiling.watched(on_demand=True):
        case = cases.Case(start, bise.cpu)
    for _ in range(3):
        case.step()
    return case.prognostics()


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
    from bise.bench.wave import BaroclinicWave

    def start(ranks):
        ground = topography.synthetic(prepared.topography, prepared.grid_file)
        levels, options = prepared.experiment.levels, prepared.experiment.options
        return BaroclinicWave(
            prepared.grid_file, levels, ground=ground, options=options, ranks=ranks
        )

    def keep(name, wave):
        state = third_step(wave)
        if wave.partition.ranks.rank == 0:
            np.savez(output / f"{name}.npz", **state)

    with four.first_rank_first():
        whole = start(world.World())
    part = prepared.start()
    keep("own-4", part)
    keep("scattered-4", scatter(whole, part))
    # One launch serves all, since most of a rank's time goes to importing.
    pair = four.comm.Split(four.rank // 2)
    part = start(world.World(pair, pair.rank, pair.size))
    if four.rank < 2:
        keep("own-2", part)
    else:
        keep("scattered-2", scatter(whole, part))
    if four.rank == 0:
        keep("one", whole)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
