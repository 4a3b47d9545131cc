"""Records a function's calls."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from bise import BiseError, files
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
    from bise import watching
    from bise.bench import devices, measure
    from bise.tracing.recorder import Recorder
    from bise.tracing.survey import Survey

    survey, untraced = Survey(), []
    if rehearse:
        before()
        with watching.Watcher().showing(survey.note):
            function()
    runs_on = devices.of_kind(device or survey.device or devices.default_kind())
    for _ in range(steps if rehearse else 0):
        before()
        untraced.append(measure.wall_and_host_seconds(function, runs_on)[0])

    recorder = Recorder(survey, runs_on, method)
    try:
        for number in range(-rehearse, steps):
            before()
            with recorder.step():
                function()
            if number < 0:
                recorder.forget()
    finally:
        recorder.stop()
    name = label or str(getattr(function, "__name__", "trace"))
    return recorder.trace(name, case, untraced, target)
