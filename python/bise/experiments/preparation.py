"""Checks an experiment, cheapest first, and finds its grid and its ground."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bise
from bise import files
from bise.experiments import memory
from bise.experiments.experiment import Description, Experiment
from bise.parallel import world

if TYPE_CHECKING:
    from bise.experiments.topography import Heights
    from bise.experiments.wave import BaroclinicWave


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prepared(Description):
    experiment: Experiment
    grid_file: Path
    stand_in: bool
    #: A kind of synthetic ground, or `extpar` and the file's name.
    topography: str
    #: The heights, if they are from a file.
    ground: "Heights | None" = dataclasses.field(repr=False, compare=False)
    time_step: float
    notify: Callable[[str], object] = dataclasses.field(repr=False, compare=False)

    @property
    def memory(self) -> memory.Estimate:
        own = self.experiment
        return memory.estimate(self.cells // own.ranks, own.levels, moist=own.options.moist)

    def facts(self) -> dict[str, Any]:
        """What a result must say of its experiment, as JSON's types."""
        from bise.experiments import identity

        experiment, options = self.experiment, self.experiment.options
        name = files.printable(Path(experiment.grid.file).name)
        ground = self.topography if self.ground is None else identity.of_array(self.ground)
        return {
            "experiment": experiment.name,
            "grid": f"stand-in for {name}" if self.stand_in else name,
            "grid_id": identity.of_grid(self.grid_file)[:16],
            "cells": self.cells,
            "edges": self.edges,
            "vertices": self.vertices,
            "levels": experiment.levels,
            "limited_area": self.limited_area,
            "stand_in": self.stand_in,
            "topography": self.topography,
            "time_step": self.time_step,
            "substeps": options.substeps,
            "precision": experiment.precision,
            "ranks": experiment.ranks,
            "defaulted": list(experiment.defaulted),
            "options_id": identity.of_values(options.as_values(), ground)[:16],
        }

    def start(self) -> "BaroclinicWave":
        """The static fields and the initial state, from the cache if it has them."""
        from bise.experiments import configs, topography

        configs.require_precision(self.experiment.precision)
        from bise.experiments.wave import BaroclinicWave

        levels, options, ground = self.experiment.levels, self.experiment.options, self.ground
        if ground is None:
            ground = topography.synthetic(self.topography, self.grid_file)
        wave = BaroclinicWave(self.grid_file, levels, ground=ground, options=options)
        if wave.not_cached:
            self.notify(f"The static fields are not kept for the next run: {wave.not_cached}")
        return wave


def prepare(
    experiment: Experiment,
    *,
    grid_dir: str | os.PathLike[str] | None = None,
    download: bool | None = None,
    cases: Sequence[str] = ("cpu",),
    notify: Callable[[str], object] = print,
) -> Prepared:
    """`cases` has `gpu` or `cpu` for each `Case` that will be held at one time.

    Without any, only the grid and the ground are checked, and ICON4Py is not imported.
    """
    from bise.experiments import configs, grids, sources
    from bise.experiments import download as downloads

    if cases:
        experiment = _on_these_ranks(experiment)
    folder, may_download = sources.grid_folder(grid_dir), downloads.allowed(download)
    grid, levels = experiment.grid, experiment.levels
    grid_file, stand_in = sources.present(grid, folder), False
    cells = grids.check(grid_file) if grid_file else sources.expected_cells(grid)
    if cases and grid_file:
        grids.require_divisible(grid_file, experiment.ranks)
    if cases and cells:
        moist = experiment.options.moist
        memory.require(experiment.name, cells, levels, cases, world.current(), moist=moist)
        configs.require_precision(experiment.precision)
        configs.check(experiment.options, levels)
    with world.current().first_rank_first():
        if grid_file is None:
            grid_file, stand_in = sources.obtain(grid, folder, may_download, notify)
    if cases and not cells:  # Only now is its size known.
        return prepare(experiment, grid_dir=folder, download=False, cases=cases, notify=notify)
    found = grids.describe(grid_file)
    if not stand_in and grid.cells not in (None, found.cells):
        notify(f"{grid_file} has {found.cells:,} cells, where {grid.cells:,} are expected")
    if experiment.defaulted:
        notify(f"Filled in where the namelist is silent: {', '.join(experiment.defaulted)}")
    topography, ground = _ground(experiment, grid_file, stand_in, folder, notify)
    return Prepared(
        experiment=experiment,
        grid_file=grid_file,
        **vars(found),
        stand_in=stand_in,
        topography=topography,
        ground=ground,
        time_step=experiment.options.time_step_for(found.spacing),
        notify=notify,
    )


def _on_these_ranks(experiment: Experiment) -> Experiment:
    """One that names no number of ranks runs on as many as there are."""
    from bise.experiments import grids

    grid, ranks = experiment.grid, (world.join() if experiment.ranks > 1 else world.current()).size
    if max(ranks, experiment.ranks) > 1 and grid.stand_in and grid.cells != grid.stand_in.cells:
        raise grids.undivided(experiment.name, max(ranks, experiment.ranks))
    if experiment.ranks not in (1, ranks):
        raise bise.BiseError(
            f"{experiment.name} is for {experiment.ranks} ranks, and this run has {ranks}; "
            f"start it with mpirun -n {experiment.ranks}"
        )
    return dataclasses.replace(experiment, ranks=ranks)


def _ground(
    experiment: Experiment,
    grid_file: Path,
    stand_in: bool,
    folder: Path | None,
    notify: Callable[[str], object],
) -> "tuple[str, Heights | None]":
    from bise.experiments import extpar, sources

    wanted = experiment.topography
    if wanted.kind != "extpar":
        return wanted.kind, None
    if stand_in:
        if wanted.file:
            notify(f"Using synthetic mountains: {wanted.file} is not for a stand-in")
        return "mountains", None
    if wanted.file:
        path = sources.find(wanted.file, wanted.folder, grid_file.parent, folder)
        if path is None:
            raise bise.BiseError(f"the extpar file {wanted.file} is not found")
        return f"extpar {path.name}", extpar.read(path, grid_file)
    for path in extpar.candidates(grid_file.parent, folder):
        try:
            return f"extpar {path.name}", extpar.read(path, grid_file)
        except extpar.OfAnotherGrid as error:
            notify(str(error))
    notify(f"Using synthetic mountains: there is no extpar file for {grid_file.name} beside it")
    return "mountains", None
