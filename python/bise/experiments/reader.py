"""Reads experiments: the built-in ones, and users' TOML files."""

import dataclasses
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import bise
from bise import files
from bise.experiments import tables, text
from bise.experiments.experiment import (
    LEVELS,
    PRECISIONS,
    TOPOGRAPHIES,
    VERSION,
    Experiment,
    Grid,
    Subdivision,
    Topography,
)
from bise.experiments.options import PLAIN, SECTIONS, SHARED, SUBSTEPS, Options, Value
from bise.experiments.tables import Keys

type Place = str | os.PathLike[str]

_BUILT_IN = Path(__file__).parent / "builtin"
_RANKS = range(1, 2**20 + 1)
_DEEPEST_BASE = 16


def builtin() -> list[Experiment]:
    return [_read(path) for path in _built_in_files().values()]


def load(
    name_or_path: Place,
    *,
    levels: int | None = None,
    precision: str | None = None,
    ranks: int | None = None,
    namelist: Place | None = None,
    extpar: Place | None = None,
) -> Experiment:
    """A built-in experiment or a file's. The other arguments override what it says."""
    path = _find(os.fspath(name_or_path), Path())
    overrides = _given(levels=levels, precision=precision, ranks=ranks)
    experiment = _read(path, overridden=overrides.keys())
    if namelist is not None:
        experiment = _with_namelist(experiment, text.path_of(namelist), overrides.keys())
    if extpar is not None:
        ground = Topography("extpar", os.fspath(extpar), Path.cwd())
        experiment = dataclasses.replace(experiment, topography=ground)
    return dataclasses.replace(experiment, **_sizes(Keys(Path(experiment.name), overrides)))


def from_grid(
    grid: str, levels: int = 80, *, mountains: bool = False, moist: bool = False
) -> Experiment:
    """The baroclinic wave in ICON4Py's default configuration, on a file or a grid such as R2B4."""
    stem = str(Subdivision.parse(grid) or Path(grid).stem)
    return Experiment(
        name=stem + "-mountains" * mountains + "-moist" * moist,
        grid=Grid(grid, Path.cwd()),
        topography=Topography("rough") if mountains else Topography(),
        options=dataclasses.replace(PLAIN, moist=moist),
        **_sizes(Keys(Path(stem), {"levels": levels})),
    )


def _built_in_files() -> dict[str, Path]:
    paths = sorted(_BUILT_IN.glob("*.toml"), key=lambda path: path.stem)
    return {path.stem: path for path in paths}


def _find(name: str, folder: Path) -> Path:
    built_in = _built_in_files()
    for known, path in built_in.items():
        if tables.normal(known) == tables.normal(name):
            return path
    path = folder / text.path_of(name)
    if not os.path.exists(path):  # noqa: PTH110
        raise bise.BiseError(
            f"the experiment '{name}' is neither a file nor built in; {text.advice(name, built_in)}"
        )
    return path


def _read(path: Path, depth: int = 0, overridden: Collection[str] = ()) -> Experiment:
    """`overridden` names what the caller will replace."""
    table = Keys.read(path)
    if (version := table.whole("version", range(1, 1000)) or VERSION) > VERSION:
        raise table.error("version", f"is {version}, and this Bise reads versions 1 to {VERSION}")
    base, namelist = table.words("base"), table.words("namelist")
    # A built-in experiment has no folder of its own to look for grids in.
    folder = None if path.parent == _BUILT_IN else path.absolute().parent
    said = _given(
        name=files.printable(table.words("name") or path.stem),
        description=files.printable(table.words("description") or ""),
        grid=_grid(table.table("grid", short_for="file"), folder),
        topography=_topography(table.table("topography", short_for="kind"), folder),
        **_sizes(table),
    )
    options = _options(table)
    table.close()

    if base is None and "grid" not in said:
        raise table.error("grid", "is missing: name a file, a grid such as R2B4, or a 'base'")
    if depth > _DEEPEST_BASE:
        raise table.error("base", f"leads in a circle, or through over {_DEEPEST_BASE} files")
    own = {*overridden, *said, *options, *(key for name in SECTIONS for key in options[name])}
    experiment = (
        _base(_find(base, path.parent), version, depth, own) if base else Experiment(**said)
    )
    experiment = dataclasses.replace(experiment, version=min(version, experiment.version))
    if namelist:
        experiment = _with_namelist(experiment, path.parent / text.path_of(namelist), own)
    return dataclasses.replace(experiment, **said, options=_overlaid(experiment.options, options))


def _base(path: Path, version: int, depth: int, overridden: Collection[str]) -> Experiment:
    """A file of version 1 keeps the options that it was written for, and so its references."""
    experiment = _read(path, depth + 1, overridden)
    family = _BUILT_IN / "version_1" / f"{path.stem.partition('_')[0]}.toml"
    if version > 1 or path.parent != _BUILT_IN or not family.exists():
        return experiment
    earlier = _options(Keys.read(family))
    return dataclasses.replace(experiment, options=_overlaid(Options(), earlier))


def _with_namelist(experiment: Experiment, path: Path, overridden: Collection[str]) -> Experiment:
    from bise.experiments import namelist

    return namelist.applied(experiment, path, overridden)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _sizes(table: Keys) -> dict[str, Any]:
    return _given(
        levels=table.whole("levels", LEVELS),
        precision=table.choice("precision", PRECISIONS),
        ranks=table.whole("ranks", _RANKS),
    )


def _grid(table: Keys | None, folder: Path | None) -> Grid | None:
    if table is None:
        return None
    file, archive, kind = table.words("file"), table.words("archive"), table.words("stand_in")
    stand_in = Subdivision.parse(kind) if kind else None
    if kind and stand_in is None:
        raise table.error("stand_in", f"is '{kind}', but must be a name such as R19B07")
    cells = table.whole("cells", range(1, 1 + (stand_in.cells if stand_in else 2**31)))
    table.close()
    if file is None:
        raise table.error("file", "is missing")
    if archive and not archive.replace("_", "").replace("-", "").isalnum():
        raise table.error("archive", f"is '{archive}', but must be letters, digits, '_' and '-'")
    return Grid(file, folder, archive, cells or (stand_in.cells if stand_in else None), stand_in)


def _topography(table: Keys | None, folder: Path | None) -> Topography | None:
    if table is None:
        return None
    kind, file = table.choice("kind", TOPOGRAPHIES), table.words("file")
    table.close()
    if kind is None and file is None:
        raise table.error("kind", f"is missing; there are {', '.join(TOPOGRAPHIES)}")
    if file and kind not in (None, "extpar"):
        raise table.error("file", f"names an extpar file, but the kind is '{kind}'")
    return Topography(kind or "extpar", file, folder)


def _options(table: Keys) -> dict[str, Any]:
    """The fields of `Options` that the file gives. ICON4Py's are checked when it is imported."""
    given = _given(
        time_step=table.number("time_step", may_be_zero=False),
        substeps=table.whole("substeps", SUBSTEPS),
        second_order_divdamp_factor=table.number("second_order_divdamp_factor", may_be_zero=True),
        prepare_advection=table.switch("prepare_advection"),
        moist=table.switch("moist"),
    )
    sections: dict[str, dict[str, Value]] = {}
    for name in SECTIONS:
        section = table.table(name)
        sections[name] = section.rest() if section else {}
    for key, others in SHARED.items():
        for other in others:
            if key in sections[other]:
                value = sections[other].pop(key)
                if sections["dycore"].setdefault(key, value) != value:
                    raise table.error(key, "has two values; give it once, under [dycore]")
    return given | sections


def _overlaid(options: Options, changes: dict[str, Any]) -> Options:
    merged = dict(changes)
    for name in SECTIONS:
        merged[name] = {**getattr(options, name), **changes[name]}
    return dataclasses.replace(options, **merged)
