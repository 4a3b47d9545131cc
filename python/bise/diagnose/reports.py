"""Turns a binary .ncu-rep report into raw CSV, with `ncu` or else NVIDIA's `ncu_report`."""

import csv
import importlib
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bise import _core, errors
from bise.diagnose import tools

_MAGIC = b"NVR\0"
_MOST_BYTES = 16 * 10**9
_SHAPES = {"Grid Size": "launch__grid_dim_", "Block Size": "launch__block_dim_"}


def as_export(file: Path, scratch: Path) -> Path:
    """`file` itself if it is text, or else `scratch` with its export."""
    if not _is_report(file):
        return file
    if file.stat().st_size > _MOST_BYTES:
        raise _core.BiseError(f"{file} exceeds the limit of 16 GB; profile fewer launches")
    if ncu := tools.find("ncu"):
        try:
            export(ncu, file, scratch)
            return scratch
        except _core.BiseError:
            # The module may be of a later release than the program, and read more.
            if _reader() is None:
                raise
    if (reader := _reader()) is None:
        raise _core.BiseError(
            f"{file}: reading a report needs Nsight Compute's ncu or `pip install ncu-report`. "
            "Or export it where ncu is: ncu --import REPORT --csv --page raw"
        )
    _export_with(reader, file, scratch)
    return scratch


def export(ncu: Path, report: Path, target: Path, options: Sequence[str] = ()) -> None:
    command = [str(ncu), "--import", str(report.absolute()), "--csv", "--page", "raw", *options]
    with errors.reworded(f"{report}: cannot export it with {ncu}"), target.open("w+b") as output:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"LC_ALL": "C"},
        )
        # It reports a damaged file on standard output, and not always in its status.
        output.seek(0)
        faults = [line for line in output if line.startswith(b"==ERROR==")]
    if done.returncode or faults:
        said = b" ".join(faults[:3]).replace(b"==ERROR==", b"").decode(errors="replace").split()
        raise _unreadable(report, " ".join(said) or f"ncu ended with status {done.returncode}")


def _unreadable(report: Path, cause: object) -> _core.BiseError:
    return _core.BiseError(
        f"{report}: the report is cut off, damaged, or of a later Nsight Compute ({cause})"
    )


def _is_report(file: Path) -> bool:
    try:
        # A pipe can be read only once.
        if not file.is_file():
            return False
        with file.open("rb") as source:
            start = source.read(len(_MAGIC))
    except OSError:
        return False  # The reader of exports names the cause.
    return start == _MAGIC or (bool(start) and file.suffix == ".ncu-repz")


def _reader() -> Any:
    try:
        return importlib.import_module("ncu_report")
    except ImportError:
        return None


def _export_with(reader: Any, report: Path, target: Path) -> None:
    names = _core.diagnose.metric_names()
    # The reader gives plain units, and Bise needs to be told only that of time.
    units = ["ns" if name.startswith("gpu__time_duration") else "" for name in names]
    identity = ["Kernel Name", *_SHAPES, "CC"]
    if report.suffix != ".ncu-repz" and not _core.diagnose.is_whole_report(report):
        raise _core.BiseError(f"{report}: the report is cut off")
    try:
        with target.open("w", newline="", encoding="utf-8") as output:
            rows = csv.writer(output, quoting=csv.QUOTE_ALL)
            rows.writerows([["ID", *identity, *names], [""] * (1 + len(identity)) + units])
            context = reader.load_report(str(report))
            launches = (action for launches in context for action in launches)
            rows.writerows([index, *_row(action, names)] for index, action in enumerate(launches))
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise _unreadable(report, error) from error


def _row(action: Any, names: Sequence[str]) -> list[str]:
    def value(name: str) -> str:
        metric = action.metric_by_name(name)
        found = None if metric is None else metric.value()
        # With six decimals, a point cannot be taken for a thousands separator.
        return f"{found:.6f}" if isinstance(found, float) else "" if found is None else str(found)

    shapes = [f"({', '.join(value(start + axis) for axis in 'xyz')})" for start in _SHAPES.values()]
    capability = [value(f"device__attribute_compute_capability_{n}") for n in ("major", "minor")]
    name = action.name(action.NameBase_DEMANGLED)
    return [name, *shapes, ".".join(capability).strip("."), *map(value, names)]
