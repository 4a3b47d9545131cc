"""`bise.benchmark`: times any callable and its programs, as `bise bench` does the granules."""

import collections
import dataclasses
import math
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bise import results, rewinding
from bise._core import BiseError
from bise.bench import devices, measure, program_results, provenance, sampling
from bise.bench.request import STENCIL_SECONDS
from bise.functions import records
from bise.functions.answers import Answers
from bise.functions.records import File


@dataclasses.dataclass(frozen=True, repr=False)
class Benchmark:
    """`print` and a notebook show its tables."""

    text: str
    record: results.Record
    """As it is stored. `bise.results.compare` takes it."""
    seconds: float
    """The median wall time of one call."""
    programs: dict[str, float]
    """Each one's median device time in one call of the function. A whole step has none."""
    fields: dict[str, dict[str, Any]]
    """Each checked field's verdict, as in the record."""

    def __repr__(self) -> str:
        return self.text


class _Subject(sampling.Subject):
    """After each sample of the whole, it takes one of the programs."""

    def __init__(self, device: devices.Device, restore: measure.Work, work: measure.Work) -> None:
        super().__init__(device, restore, {"": work})
        self.programs: dict[str, list[float]] = collections.defaultdict(list)

    def warm_up(self) -> None:
        super().warm_up()
        self.programs.clear()

    def sample(self) -> None:
        super().sample()
        if self.failure is None and self.watch is measure.compiled_calls:
            for _, work in self.parts():
                self._device.flush_caches()
                costs = measure.program_costs(work, self._device, sampling.PROGRAM_LEAD)
                for name, cost in costs.items():
                    self.programs[name].append(cost.seconds)


def benchmark(
    function: Callable[..., object],
    /,
    *args: Any,
    name: str | None = None,
    label: str | None = None,
    before: Callable[[], object] = lambda: None,
    reference: File | None = None,
    save_reference: File | None = None,
    tolerance: float | None = None,
    checked: Sequence[str] = (),
    sampling_time: float = STENCIL_SECONDS,
    interval: float = 1.0,
    history: File | bool = True,
    output: File | None = None,
    **kwargs: Any,
) -> Benchmark:
    """Times `function(*args, **kwargs)`, and adds a record to the history.

    Its fields are restored before each call and at the end. `before` then runs ahead of each call,
    to reset any other state. `name` replaces the function's own, and `label` names the record.

    The fields that it changes or returns go to `save_reference`, and are compared with `reference`,
    within `tolerance` of their largest magnitudes. `checked` has patterns that pick among them.
    A wrong answer is recorded without a time, and raises `BiseError`.

    Sampling ends when the median is known to `interval` percent, or after `sampling_time` seconds.
    """
    for option, value in (("sampling_time", sampling_time), ("interval", interval)):
        if not 0 < value < math.inf:
            raise BiseError(f"{option} must be a positive number, not {value}")
    name = name or rewinding.name_of(function)
    keeping = records.keeping(label, history, output, [reference, save_reference])
    paths = (Path(each) if each else None for each in (reference, save_reference))
    answers = Answers(name, next(paths), next(paths), tolerance, checked)
    load = provenance.Load()

    with rewinding.rewinding(function, args, kwargs, before) as rewind:
        rewinding.require_calls(census := rewind.run_first(), name)
        device, backend = devices.of_kind(census.device), records.backend_of(census)
        rewind.settle(device.free_bytes())
        # The calls are those of a second run, since a first one may have more to do.
        rewind.prepare()
        outcome = rewind.run_again()
        rewinding.require_calls(census := outcome.census, f"the second time, {name}")
        check = answers.check(outcome, backend)
        del outcome

        subject = _Subject(device, rewind.prepare, rewind.work)
        if census.is_whole_step:
            subject.watch = measure.launches
        if check["status"] != "wrong":
            with load.watching():
                sampling.interleave([subject], interval / 100, sampling_time)
            if subject.failure is not None:
                raise BiseError(f"{name} failed while it was timed: {subject.failure}")
            rewind.prepare()
            check = answers.check(rewind.run_again(), backend)
        facts = program_results.facts(census)
        result = {"kind": "function", "name": name, "check": check} | subject.times("")
        result |= program_results.totals(facts)
        result["programs"] = program_results.timed(facts, subject.programs)
        if census.is_whole_step:
            rewind.prepare()
            result["launches"] = measure.kernels_launched(rewind.work)

    source = rewinding.file_of(function)
    record = keeping.save(records.draft(name, census, [result], source=source, load=load))
    text = "\n\n".join([records.table(record), *answers.notes])
    if check["status"] == "wrong":
        raise BiseError(f"the answer of {name} has changed\n\n{text}")
    answers.save()
    programs = {program: statistics.median(each) for program, each in subject.programs.items()}
    fields = {each["name"]: each for each in check.get("fields", ())}
    return Benchmark(text, record, statistics.median(subject.series[""].wall), programs, fields)
