"""A model with the interface of `Case` that compiles in a moment, and backends that misbehave."""

import copy
import dataclasses
import types

import gt4py.next as gtx
import numpy as np
from gt4py.next import neighbor_sum
from icon4py.model.common import model_backends
from icon4py.model.common.model_options import setup_program

import bise
from bise import backend as bise_backend
from bise.bench import checks
from bise.experiments.options import PLAIN
from toy import C2E, C2EDim, Cell, CellColumns, Edge, EdgeColumns, K

CELLS, LEVELS = 600, 4


@gtx.field_operator
def _relax(flux: EdgeColumns, w: CellColumns, rate: float, at_first: bool) -> CellColumns:
    return w + rate * neighbor_sum(flux(C2E), axis=C2EDim) if at_first else 0.5 * w + rate


@gtx.program(grid_type=gtx.GridType.UNSTRUCTURED)
def relax(
    flux: EdgeColumns,
    w: CellColumns,
    rate: float,
    at_first: bool,
    cells: gtx.int32,
    levels: gtx.int32,
):
    _relax(flux, w, rate, at_first, out=w, domain={Cell: (0, cells), K: (0, levels)})


@gtx.field_operator
def _smooth(w: CellColumns, strongly: bool) -> CellColumns:
    return 0.25 * w if strongly else 0.75 * w


@gtx.program(grid_type=gtx.GridType.UNSTRUCTURED)
def smooth(w: CellColumns, vn: CellColumns, strongly: bool):
    _smooth(w, strongly, out=vn)


class Model:
    substeps = 3
    parts = ("dycore", "diffusion")
    moisture = None

    def __init__(self, start, backend):
        allocator = model_backends.get_allocator(backend)
        values = np.random.default_rng(0).random((CELLS, LEVELS))
        self.w, self.vn, self.between = (
            gtx.as_field([Cell, K], values, allocator=allocator) for _ in range(3)
        )
        rows = (np.arange(3 * CELLS, dtype=np.int32) % CELLS).reshape(CELLS, 3)
        self._relax = setup_program(
            program=relax,
            backend=backend,
            constant_args={
                "flux": gtx.as_field([Edge, K], values, allocator=allocator),
                "rate": start.rate,
            },
            variants={"at_first": [False, True]},
            horizontal_sizes={"cells": gtx.int32(CELLS)},
            vertical_sizes={"levels": gtx.int32(LEVELS)},
            offset_provider={
                "C2E": gtx.as_connectivity([Cell, C2EDim], Edge, rows, allocator=allocator)
            },
        )
        self._smooth = setup_program(
            program=smooth, backend=backend, variants={"strongly": [False, True]}
        )
        self._entries = {"dycore": self._substep, "diffusion": self._diffuse}

    def as_whole_steps(self):
        whole = copy.copy(self)
        whole._entries = {
            name: bise.whole_step(entry, scratch=self.scratch())
            for name, entry in self._entries.items()
        }
        return whole

    def scratch(self):
        return [self.between]

    def entry_point(self, granule):
        return self._entries[granule]

    def _substep(self, index):
        self._relax(w=self.w, at_first=index == 0)

    def _diffuse(self):
        self._smooth(self.w, self.between, strongly=False)
        self._smooth(self.between, self.vn, strongly=False)

    def substep(self, index):
        self._entries["dycore"](index)

    def dycore(self):
        for index in range(self.substeps):
            self.substep(index)

    def diffusion(self):
        self._entries["diffusion"]()

    def step(self):
        self.dycore()
        self.diffusion()

    def prognostics(self):
        return {name: np.array(getattr(self, name, self.w).asnumpy()) for name in checks.TOLERANCES}

    def lasting(self):
        return {"w": self.w.ndarray, "vn": self.vn.ndarray}

    def save(self, on_host):
        return self.w.ndarray.copy()

    def restore(self, saved):
        self.w.ndarray[...] = saved


def prepared(rate=0.5):
    facts = {"experiment": "toy", "grid": "toy.nc", "cells": CELLS, "levels": LEVELS}
    return types.SimpleNamespace(
        facts=lambda: facts | {"time_step": 1.0, "stand_in": True, "options_id": str(rate)},
        start=lambda: types.SimpleNamespace(rate=rate),
        memory=types.SimpleNamespace(case_bytes=1, saved_bytes=1),
        experiment=types.SimpleNamespace(options=PLAIN),
    )


compiled = []
"""The name of each program that `noting` compiled, with its static arguments."""


def _noting(definition):
    static = next(iter(definition.args.argument_descriptor_contexts.values()), {})
    compiled.append((str(definition.data.id), {name for name in static if static[name]}))
    return bise.cpu.executor(definition)


def _tampering(change):
    """Computes as `bise.cpu` does, then calls `change` with the array that `relax` wrote."""

    def compile_(definition):
        program = bise.cpu.executor(definition).load()

        def run(*args, **keywords):
            program(*args, **keywords)
            if definition.data.id == "relax":
                change(args[1].ndarray)

        return types.SimpleNamespace(load=lambda: run)

    return bise_backend.make("tampering", compile_)


def _refusing(definition):
    if definition.data.id == "relax":
        raise NotImplementedError("no neighbour sums")
    return bise.cpu.executor(definition)


def _add(amount):
    def change(array):
        array[7, 2] += amount

    return change


twin = dataclasses.replace(bise.cpu, name="twin")
noting = bise_backend.make("noting", _noting, model_backends.get_allocator(None))
wrong = _tampering(_add(0.1))
infinite = _tampering(_add(np.inf))
refusing = bise_backend.make("refusing", _refusing)
