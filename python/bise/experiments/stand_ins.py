"""Generated grids with the kind, size and spacing of those that an experiment names.

The generator cuts a limited area from a whole sphere, which at 1 km has half a billion cells. So
the area is cut from a coarse sphere, shrunk to the spacing, moved to the Alps and measured anew.
"""

import itertools
import math
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from bise.experiments import grids, netcdf
from bise.experiments.experiment import Subdivision
from bise.experiments.grid_faults import EARTH_RADIUS, unit_vectors
from bise.patches.icon4py.imports import icon4py_extra

type Points = npt.NDArray[np.float64]

_VERSION = 1
_CENTRE = math.radians(8.0), math.radians(47.0)
# The share of the sphere around the middle of a face that stays clear of the pentagons.
_LARGEST_SHARE = 0.085
# Spring dynamics takes many minutes on large grids, and changes no neighbour.
_QUICK = {"optimize_global": False, "max_cells": None, "fields": "icon4py", "resume": False}


def provide(kind: Subdivision, cells: int | None) -> Path:
    """The global grid `kind`, or about `cells` cells of it. Generated once."""
    name = str(kind)

    def generate(path: Path) -> None:
        with icon4py_extra():
            import grid_generator

        if cells is None:
            grid_generator.generate_grid_to_netcdf(name, path, **_QUICK)
        else:
            _cut(grid_generator, cells, path)
            _shrink(path, kind)

    return grids.cached(f"stand-in-{_VERSION}-{name}{f'-{cells}' if cells else ''}", generate)


def local_axes(up: Points) -> Points:
    """East, north and up, as rows."""
    east = _unit(np.cross([0.0, 0.0, 1.0] if abs(up[2]) < 0.99 else [0.0, 1.0, 0.0], up))
    return np.stack([east, np.cross(up, east), up])


def _cut(generator: Any, cells: int, path: Path) -> None:
    spheres = itertools.starmap(Subdivision, itertools.product((2, 3, 5), range(1, 16)))
    parent = min(
        (sphere for sphere in spheres if sphere.cells * _LARGEST_SHARE >= cells),
        key=lambda sphere: sphere.cells,
    )
    face = generator.generate_grid("R1B0", optimize_global=False)
    # Cells differ in size across a face. A coarser sphere tells which radius holds the share.
    coarse = generator.generate_grid(
        str(Subdivision(parent.root, min(parent.bisections, 4))), optimize_global=False
    )
    nearness = coarse.cell_center_xyz @ face.cell_center_xyz[0]
    circle = generator.Region.circle(
        lon=float(face.lon[0]),
        lat=float(face.lat[0]),
        radius_degrees=math.degrees(math.acos(np.quantile(nearness, 1 - cells / parent.cells))),
    )
    spec = generator.LimitedAreaGridSpec(
        str(parent),
        circle,
        selection=generator.RegionSelectionOptions(inclusion="center"),
        local_optimization_iterations=0,
    )
    generator.generate_grid_to_netcdf(spec, path, **_QUICK)


def _shrink(path: Path, kind: Subdivision) -> None:
    with netcdf.opened(path, mode="a") as file:
        corners = file["vertex_of_cell"][:] - 1
        vertices = unit_vectors(file["vlon"][:], file["vlat"][:])
        # The stereographic projection keeps each cell's shape.
        plane = vertices @ local_axes(_unit(vertices.mean(axis=0))).T
        plane /= 1 + plane[:, 2:]
        plane[:, 2] = 1
        wanted = 4 * math.pi / kind.cells
        plane[:, :2] *= math.sqrt(wanted / _areas(*plane[corners]).mean())
        _measure(file, _unit(plane @ local_axes(unit_vectors(*_CENTRE))))
        # ICON4Py takes the mean spacing from the first two.
        file.grid_root, file.grid_level = np.int32(kind.root), np.int32(kind.bisections)
        file.uuidOfHGrid = str(uuid.uuid5(uuid.UUID(file.uuidOfHGrid), path.name))
        for stale in [name for name in file.ncattrs() if name.startswith("mean_")]:
            file.delncattr(stale)


def _measure(file: Any, vertices: Points) -> None:
    """Write the coordinates, lengths and areas that follow from the vertices."""
    a, b, c = vertices[file["vertex_of_cell"][:] - 1]
    ends, sides = file["edge_vertices"][:] - 1, file["adjacent_cell_of_edge"][:] - 1
    cells = _unit(np.cross(b - a, c - a))
    cells *= np.sign(np.sum(cells * a, axis=-1, keepdims=True))
    edges = _unit(vertices[ends].sum(axis=0))
    for prefix, points in {"c": cells, "e": edges, "v": vertices}.items():
        file[f"{prefix}lon"][:] = np.arctan2(points[:, 1], points[:, 0])
        file[f"{prefix}lat"][:] = np.arcsin(points[:, 2])
    # Beyond the boundary, the cell inside is mirrored.
    to_cells = _distances(edges, cells[np.where(sides < 0, sides[::-1], sides)])
    to_vertices = _distances(edges, vertices[ends])
    file["edge_cell_distance"][:], file["dual_edge_length"][:] = to_cells, to_cells.sum(axis=0)
    file["edge_vert_distance"][:], file["edge_length"][:] = to_vertices, to_vertices.sum(axis=0)
    file["cell_area"][:] = _areas(a, b, c) * EARTH_RADIUS**2
    kites = to_vertices * to_cells.sum(axis=0) / 2
    file["dual_area"][:] = np.bincount(ends.ravel(), kites.ravel(), len(vertices))


def _unit(vectors: Any) -> Points:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _distances(a: Points, b: Points) -> Points:
    return np.asarray(2 * EARTH_RADIUS * np.arcsin(np.linalg.norm(a - b, axis=-1) / 2))


def _areas(a: Points, b: Points, c: Points) -> Points:
    return np.asarray(np.linalg.norm(np.cross(b - a, c - a), axis=-1) / 2)
