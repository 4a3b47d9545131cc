"""Experiments: from a TOML file and a grid to ICON4Py's granules, ready to step.

`load` reads one, and `prepare` checks it and finds its grid. `Prepared.start` runs the factories
and gives the `wave`, which a `case` steps. Importing this package imports no GT4Py or ICON4Py.
"""

from bise.experiments.experiment import Experiment
from bise.experiments.memory import Estimate, estimate
from bise.experiments.preparation import Prepared, prepare
from bise.experiments.reader import builtin, from_grid, load

__all__ = [
    "Estimate",
    "Experiment",
    "Prepared",
    "builtin",
    "estimate",
    "from_grid",
    "load",
    "prepare",
]
