"""Records a function's calls."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from bise import BiseError, _core, files
from bise.tracing.results import Trace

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
    if target := None if output is None else Path(output):
        files.require_writable(target)
    # These import GT4Py and NumPy.
    from bise.bench import devices, measure
    from bise.tracing import clocks
    from bise.tracing.spans import Spans
    from bise.tracing.survey import Survey

    survey, untraced = Survey(), []
    if rehearse:
        before()
        survey.take(function)
    runs_on = devices.of_kind(device or survey.device or devices.default_kind())
    for _ in range(steps if rehearse else 0):
        before()
        untraced.append(measure.wall_and_host_seconds(function, runs_on)[0])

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
        "notes": [*clock.notes, *survey.notes],
    }
    return Trace(_core.trace.from_spans(json.dumps(about), spans.all, clock.cupti, target))
