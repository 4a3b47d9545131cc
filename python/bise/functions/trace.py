"""`bise.trace`: says where any callable's time goes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bise import rewinding, tracing
from bise.bench import devices, program_results
from bise.functions import records
from bise.functions.records import File
from bise.tracing.recording import Method


def trace(
    function: Callable[..., object],
    /,
    *args: Any,
    name: str | None = None,
    label: str | None = None,
    before: Callable[[], object] = lambda: None,
    steps: int = 5,
    method: Method = "auto",
    history: File | bool = True,
    output: File | None = None,
    **kwargs: Any,
) -> tracing.Trace:
    """Traces `steps` calls of `function(*args, **kwargs)`, and writes the timeline to `output`.

    Its fields are restored before each call and at the end, and `before` is as for `benchmark`.
    With a `label`, the times also go to the history, in a record of the mode `traced`.
    """
    name = name or rewinding.name_of(function)
    keeping = records.keeping(label, history, None) if label else None
    with rewinding.rewinding(function, args, kwargs, before) as rewind:
        rewinding.require_calls(census := rewind.run_first(), name)
        rewind.settle(devices.of_kind(census.device).free_bytes())
        path = Path(output) if output else None
        how: dict[str, Any] = {"steps": steps, "method": method, "device": census.device}
        found = tracing.record(rewind.work, path, before=rewind.prepare, label=label or name, **how)
    if keeping:
        facts = program_results.facts(census)
        means = {each["name"]: [each["kernel_seconds"]] for each in found.data["programs"]}
        result = {"kind": "function", "name": name, "wall": found.data["step_seconds"]}
        result["programs"] = program_results.timed(facts, {} if census.is_whole_step else means)
        source = rewinding.file_of(function)
        keeping.save(records.draft(name, census, [result], source=source, mode="traced"))
    return found
