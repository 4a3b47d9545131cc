"""Experiments: from a TOML file and a grid to the state that ICON4Py's granules start from.

`load` reads one, and `prepare` checks it and finds its grid. Importing this package is quick: GT4Py
and ICON4Py are imported by `prepare`, and the factories run in `Prepared.start`.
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
