"""`bise.explain`: what the compiler does with a call."""

import contextlib
import dataclasses
import linecache
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gt4py.next import utils

from bise import _core, backend, fields, inspection, toolchain
from bise._core import BiseError


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    """`print` shows the text, and a notebook the drawing."""

    text: str
    svg: str
    """The data flow between fields and kernels."""
    stages: Mapping[str, str]
    """The program at each stage, in order, from `gtir` to `source`."""
    bytes: int
    floor_bytes: int

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str:
        return self.svg


def explain(
    program: Any,
    /,
    *args: Any,
    offset_provider: Mapping[str, Any] | None = None,
    target: str | None = None,
    schedule: str | None = None,
    **kwargs: Any,
) -> Explanation:
    """Explains the call `program(*args, **kwargs)`, which is not run and needs no GPU.

    `program` is a GT4Py program or operator with any backend. `target` is `cpu` or a GPU such as
    `H100`, `A100` or `sm_86`; the default is the GPU that holds the fields, or else an H100.
    """
    tables = offset_provider or {}
    return of_call(inspection.lower_call(program, args, kwargs, tables), tables, target, schedule)


def of_call(
    call: inspection.Lowered, tables: Mapping[str, Any], target: str | None, schedule: str | None
) -> Explanation:
    given = utils.flatten_nested_tuple(tuple(call.arguments))
    devices = (fields.describe(each).device for each in given if hasattr(each, "ndarray"))
    device = next((device for device in devices if device is not None), None)
    own = None if device is None else _core.compute_capability(device)
    gpu = _core.check_target(target or ("H100" if own is None else f"sm_{own}"))
    # The tuning file counts only for the machine that holds the fields.
    engine = "interpreter" if gpu != own else "cpu" if device is None else "gpu"
    nvrtc = None
    if gpu is not None:
        with contextlib.suppress(BiseError):  # The text says what is unknown without it.
            nvrtc = toolchain.nvrtc_path()
    found = _core.explain(
        backend.Program(call.source, engine, schedule).executable,
        call.arguments,
        tables,
        gpu=gpu,
        nvrtc=nvrtc,
        lines=_source_lines(call.gtir),
    )
    stages = {"gtir": f"{call.gtir}\n", **dict(found.stages)}
    return Explanation(found.text, found.svg, stages, found.bytes, found.floor_bytes)


def _source_lines(gtir: Any) -> dict[str, str]:
    """By `file.py:12`. Where two files share a name, a line that both have is left out."""
    texts: dict[str, set[str]] = {}
    pending = [gtir]
    while pending:  # GT4Py's own walk recurses, and programs nest thousands deep.
        node = pending.pop()
        if isinstance(node, list | tuple):
            pending.extend(node)
        elif hasattr(node, "iter_children_values"):
            pending.extend(node.iter_children_values())
            if (at := getattr(node, "location", None)) and at.filename:
                place = f"{Path(at.filename).name}:{at.line}"
                texts.setdefault(place, set()).add(linecache.getline(at.filename, at.line))
    return {place: found.pop() for place, found in texts.items() if len(found) == 1}
