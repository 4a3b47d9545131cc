"""Records a function's calls."""

import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from bise import BiseError, _core
from bise.tracing.results import Trace

if TYPE_CHECKING:
    from bise.bench.devices import Device

Method = Literal["auto", "cupti", "events"]


def record(
    function: Callable[[], object],
    output: Path | str | None = None,
    *,
    steps: int = 5,
    before: Callable[[], object] = lambda: None,
    rehearse: bool = True,
    device: str | None = None,
    method: Method = "auto",
    label: str | None = None,
    case: str | None = None,
) -> Trace:
    """Trace `steps` calls of `function`, and write the timeline to `output`.

    `before` runs ahead of each call, and is not measured. With `rehearse` the function is first
    called `steps + 2` times more: to compile and find the floors, untraced, and to warm the tracer.
    `device` is `gpu` or `cpu`: by default where the programs run, or else the GPU if there is one.
    """
    if steps < 1:
        raise BiseError("a trace needs at least one step")
    if method not in get_args(Method) or device not in ("gpu", "cpu", None):
        raise BiseError("the method is 'auto', 'cupti' or 'events', and the device 'gpu' or 'cpu'")
    target = None if output is None else require_writable(Path(output))
    # These import GT4Py and NumPy.
    from bise.tracing import clocks
    from bise.tracing.spans import Spans
    from bise.tracing.survey import Survey

    survey, untraced = Survey(), []
    if rehearse:
        before()
        survey.take(function)
    runs_on = _device(device, survey.on_gpu)
    for _ in range(steps if rehearse else 0):
        before()
        runs_on.synchronize()
        began = time.perf_counter()
        function()
        runs_on.synchronize()
        untraced.append(time.perf_counter() - began)

    clock = clocks.start(runs_on, method)
    spans = Spans(clock, survey.floors)
    try:
        for number in range(-rehearse, steps):
            before()
            with spans.hooked():
                spans.step(function)
            if number < 0:
                spans.all.clear()
    finally:
        clock.stop()

    about = {
        "label": label or getattr(function, "__name__", "trace"),
        "device": runs_on.name,
        "method": clock.method,
        "case": case,
        "copy_bandwidth": runs_on.copy_bandwidth() if survey.floors else None,
        "untraced_seconds": statistics.median(untraced) if untraced else None,
        "notes": [*clock.notes, *survey.notes.values()],
    }
    return Trace(_core.trace.from_spans(json.dumps(about), spans.all, clock.cupti, target))


def require_writable(path: Path) -> Path:
    """Fails before the long work, not after it."""
    folder = next(parent for parent in (*path.absolute().parents, Path("/")) if parent.exists())
    if path.exists() and not path.is_file():
        raise BiseError(f"cannot write {path}: it is not a plain file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BiseError(f"cannot write {path}: {folder} is not a folder that may be written")
    return path


def _device(named: str | None, programs_on_gpu: set[bool]) -> "Device":
    from bise.bench import devices

    if named or programs_on_gpu:
        on_gpu = named == "gpu" if named else any(programs_on_gpu)
        return devices.gpu() if on_gpu else devices.host()
    try:
        return devices.gpu()
    except BiseError:
        return devices.host()
