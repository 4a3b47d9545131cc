"""`bise.explain`: what the compiler does with a call, or with a whole step."""

import contextlib
import dataclasses
import json
import linecache
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gt4py.next import utils

from bise import _core, backend, fields, inspection, toolchain
from bise._core import BiseError
from bise.step import WholeStep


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
    floor_operations: float = 0.0
    """In additions of float64, with every branch taken."""

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str:
        return self.svg


class StepExplanation:
    """A whole step beside its plain execution. `print` shows the text."""

    def __init__(self, found: _core.ExplainedStep, lines: dict[str, str]) -> None:
        self._found, self._lines = found, lines
        self.text = found.text()
        self.sequences: list[dict[str, Any]] = json.loads(found.json())
        """The figures of the text, with every field."""

    def __repr__(self) -> str:
        return self.text

    def programs(
        self, wanted: Callable[[str], bool] = lambda name: True
    ) -> Iterator[tuple[str, Explanation]]:
        """What runs in the place of the calls whose programs are `wanted`, each with its place."""
        for number, (place, names) in enumerate(self._found.programs()):
            if any(map(wanted, names)):
                found = self._found.explain(number, self._lines)
                yield place, _explanation(found)


def explain(
    program: Any,
    /,
    *args: Any,
    offset_provider: Mapping[str, Any] | None = None,
    target: str | None = None,
    schedule: str | None = None,
    **kwargs: Any,
) -> Explanation | StepExplanation:
    """Explains the call `program(*args, **kwargs)`, which is not run and needs no GPU.

    `program` is a GT4Py program or operator with any backend. `target` is `cpu` or a GPU such as
    `H100`, `GH200` or `sm_86`; the default is the GPU that holds the fields, or else an H100.

    For a result of `bise.whole_step`, with no arguments, it explains the sequences that it has run.
    """
    step = getattr(program, "__func__", program)  # A method's.
    if isinstance(step, WholeStep):
        if args or kwargs or offset_provider:
            raise BiseError("a whole step is explained without arguments, after it has been called")
        return of_step(step, target, schedule)
    tables = offset_provider or {}
    return of_call(inspection.lower_call(program, args, kwargs, tables), tables, target, schedule)


def of_call(
    call: inspection.Lowered, tables: Mapping[str, Any], target: str | None, schedule: str | None
) -> Explanation:
    given = utils.flatten_nested_tuple(tuple(call.arguments))
    devices = (fields.describe(each).device for each in given if hasattr(each, "ndarray"))
    device = next((device for device in devices if device is not None), None)
    own, gpu, nvrtc = _machine(device, target)
    # The tuning file counts only for the machine that holds the fields.
    engine = "interpreter" if gpu != own else "cpu" if device is None else "gpu"
    found = _core.explain(
        backend.Program(call.source, engine, schedule).executable,
        call.arguments,
        tables,
        target=target or None,
        device=device,
        nvrtc=nvrtc,
        lines=_source_lines(call.gtir),
    )
    return _explanation(found, gtir=f"{call.gtir}\n")


def of_step(
    step: WholeStep[..., Any], target: str | None, schedule: str | None, gtirs: Sequence[Any] = ()
) -> StepExplanation:
    """The lines of source that it quotes are those of the programs in `gtirs`."""
    name = getattr(step, "__qualname__", "the function")
    if not len(step.steps):
        raise BiseError(f"{name} has no recorded sequence yet; call it once, with programs on Bise")
    device = _core.step_device(step.steps)
    _, _, nvrtc = _machine(device, target)
    found = _core.explain_step(
        step.steps, name, target=target or None, device=device, nvrtc=nvrtc, changes=schedule
    )
    return StepExplanation(found, _source_lines(list(gtirs)))


def _machine(device: int | None, target: str | None) -> tuple[int | None, int | None, str | None]:
    """The compute capabilities of the device and of the target, and NVRTC for the latter."""
    own = None if device is None else _core.compute_capability(device)
    gpu = _core.check_target(target or ("H100" if own is None else f"sm_{own}"))
    nvrtc = None
    if gpu is not None:
        with contextlib.suppress(BiseError):  # The text says what is unknown without it.
            nvrtc = toolchain.nvrtc_path()
    return own, gpu, nvrtc


def _explanation(found: _core.Explained, **earlier_stages: str) -> Explanation:
    stages = earlier_stages | dict(found.stages)
    return Explanation(
        found.text, found.svg, stages, found.bytes, found.floor_bytes, found.floor_operations
    )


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
