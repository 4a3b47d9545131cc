"""Tells from a file's first bytes how to read it."""

from pathlib import Path

from bise import BiseError, _core, errors
from bise.tracing import nsys
from bise.tracing.results import Trace

_EXPORT = "; convert it with 'nsys export --type sqlite'"
_REFUSED = {
    b"NVIDIA Tegra Profiler Report": f"is a report of Nsight Systems{_EXPORT}",
    b"NVR\0": "is a report of Nsight Compute; 'bise ncu' reads it",
    b"\x1f\x8b": "is compressed; unpack it with gunzip",
    b"PK\x03\x04": "is a ZIP archive; unpack it",
}


def read(
    path: Path | str,
    output: Path | str | None = None,
    *,
    step_range: str | None = None,
    skip: int = 0,
    process: int | None = None,
    device: int | None = None,
) -> Trace:
    """Read a timeline, or an SQLite export of Nsight Systems, and write a timeline to `output`.

    The other arguments apply to exports: a glob for the NVTX ranges that are the steps, how many
    of the first of those to leave out, a process's id and a GPU's number.
    """
    path, target = Path(path), None if output is None else Path(output)
    with errors.reworded(f"cannot read {path}"):
        if path.exists() and not path.is_file():
            raise BiseError(f"{path} is not a plain file")
        with path.open("rb") as file:
            start = file.read(100)
        if target and target.exists() and target.samefile(path):
            raise BiseError(f"the timeline would replace {path}, which is being read")
    for mark, complaint in _REFUSED.items():
        if start.startswith(mark):
            raise BiseError(f"{path} {complaint}")
    if path.suffix == ".qdstrm":
        raise BiseError(f"{path} is a raw capture; import it with QdstrmImporter{_EXPORT}")
    if start and nsys.MARK.startswith(start[: len(nsys.MARK)]):
        selection = nsys.Selection(step_range, skip, process, device)
        return Trace(nsys.read(path, start, selection, target))
    return Trace(_core.trace.from_timeline(path, target))
