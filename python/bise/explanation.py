"""What the compiler does with a call, a function or a whole step."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gt4py.next import common, utils

from bise import _core, backend, fields, inspection, rewinding, toolchain, watching
from bise._core import BiseError
from bise.step import WholeStep


class Line(NamedTuple):
    """A line of the user's source, with its part of the floor."""

    place: str
    text: str
    operations: float
    """With every branch taken."""
    likely_operations: float
    """If each mask skips half of what is under it, and with what a power costs on the target."""
    bytes: float


class Call(NamedTuple):
    """One variant of a program, and how often it is called."""

    name: str
    explained: _core.Explained
    times: int
    domains: Sequence[Any]
    """Of the fields that it writes; for a program that was not run, of all its fields."""
    device: int | None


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
    bound: str = "nothing"
    """`bytes`, `arithmetic` or `launches`."""
    lines: tuple[Line, ...] = ()
    """The most likely operations first."""
    seconds: float = 0.0
    """An estimate, at the target's full rates."""
    record: dict[str, Any] | None = None
    """As it is stored, if it was given a label."""

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str:
        return self.svg


@dataclasses.dataclass(frozen=True, repr=False)
class FunctionExplanation:
    """All the calls that a function makes. The figures are as an `Explanation`'s, for their sum."""

    text: str
    programs: Mapping[str, Explanation]
    """One call of each. A second variant is named like `solve #2`."""
    bytes: int
    floor_bytes: int
    floor_operations: float
    bound: str
    lines: tuple[Line, ...]
    seconds: float = 0.0
    record: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return self.text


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
) -> Explanation | FunctionExplanation | StepExplanation:
    """`bise.explain`, without a record."""
    if (step := whole_step_in(program)) is not None:
        if args or kwargs or offset_provider:
            raise BiseError("a whole step is explained without arguments, after it has been called")
        return of_step(step, target, schedule)
    return with_calls(program, args, kwargs, offset_provider, target, schedule)[0]


def whole_step_in(program: Any) -> WholeStep[..., Any] | None:
    """The callable itself, or a method's function, if that is a whole step."""
    step = getattr(program, "__func__", program)
    return step if isinstance(step, WholeStep) else None


def with_calls(
    program: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    offset_provider: Mapping[str, Any] | None,
    target: str | None,
    schedule: str | None,
) -> tuple[Explanation | FunctionExplanation, list[Call]]:
    """Of a program, an operator or a function."""
    if not inspection.is_program(program):
        named = {} if offset_provider is None else {"offset_provider": offset_provider}
        calls = _calls_of(program, args, kwargs | named, target, schedule)
        counted = {label: (call.explained, call.times) for label, call in calls.items()}
        return of_calls(rewinding.name_of(program), counted), list(calls.values())
    tables = offset_provider or {}
    return _of_call(inspection.lower_call(program, args, kwargs, tables), tables, target, schedule)


def of_call(
    call: inspection.Lowered, tables: Mapping[str, Any], target: str | None, schedule: str | None
) -> Explanation:
    return _of_call(call, tables, target, schedule)[0]


def _of_call(
    call: inspection.Lowered, tables: Mapping[str, Any], target: str | None, schedule: str | None
) -> tuple[Explanation, list[Call]]:
    found = _explained(call.source, call.definition, call.arguments, tables, target, schedule)
    domains = [field.domain for field in _fields(call.arguments)]
    only = Call(call.definition.__name__, found, 1, domains, _device(call.arguments))
    return _explanation(found, gtir=f"{call.gtir}\n"), [only]


def _calls_of(
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    target: str | None,
    schedule: str | None,
) -> dict[str, Call]:
    _core.check_target(target or "cpu")
    _core.normal_schedule(schedule or "")
    with rewinding.rewinding(function, args, kwargs) as rewind:
        census = rewind.run_first()
    rewinding.require_calls(census, rewinding.name_of(function))
    labels, calls = census.labels(), {}
    for call, count in census:
        if isinstance(call.reading, str):
            raise BiseError(f"cannot explain {call.name}: {call.reading}")
        given = call.reading.program.source, call.definition, call.args, call.offset_provider
        found = _explained(*given, target, schedule)
        domains = [field.domain for field in call.outputs().values()]
        calls[labels[call.variant]] = Call(call.name, found, count, domains, _device(call.args))
    return calls


def of_calls(name: str, calls: Mapping[str, tuple[_core.Explained, int]]) -> FunctionExplanation:
    """`calls` has each one's count too, by its label."""
    overview = _core.Overview(name, [(label, *each) for label, each in calls.items()])
    programs = {label: _explanation(found) for label, (found, _) in calls.items()}
    return FunctionExplanation(overview.text(), programs, **_figures(overview))


def as_run(call: watching.Call, reading: watching.Reading) -> _core.Explained:
    """For the machine that runs it, with the schedule that it has there."""
    device = _device(call.args)
    return _core.explain(
        reading.program.executable,
        call.args,
        call.offset_provider,
        target="cpu" if device is None else None,
        device=device,
        nvrtc=None if device is None else toolchain.nvrtc_path(),
        lines=inspection.source_lines([call.definition]),
    )


def _explained(
    source: bytes,
    definition: Any,
    args: Sequence[Any],
    tables: Mapping[str, Any],
    target: str | None,
    schedule: str | None,
) -> _core.Explained:
    device = _device(args)
    own, gpu, nvrtc = machine(device, target)
    # The tuning file counts only for the machine that holds the fields.
    engine = "interpreter" if gpu != own else "cpu" if device is None else "gpu"
    return _core.explain(
        backend.Program(source, engine, schedule).executable,
        args,
        tables,
        target=target or None,
        device=device,
        nvrtc=nvrtc,
        lines=inspection.source_lines([definition]),
    )


def _fields(args: Sequence[Any]) -> list[Any]:
    given = utils.flatten_nested_tuple(tuple(args))
    return [each for each in given if isinstance(each, common.Field)]


def _device(args: Sequence[Any]) -> int | None:
    devices = (fields.describe(each).device for each in _fields(args))
    return next((device for device in devices if device is not None), None)


def of_step(
    step: WholeStep[..., Any],
    target: str | None,
    schedule: str | None,
    programs: Sequence[Any] = (),
) -> StepExplanation:
    """The lines of source that it quotes are those of `programs`."""
    name = getattr(step, "__qualname__", "the function")
    if not len(step.steps):
        raise BiseError(f"{name} has no recorded sequence yet; call it once, with programs on Bise")
    device = _core.step_device(step.steps)
    _, _, nvrtc = machine(device, target)
    found = _core.explain_step(
        step.steps, name, target=target or None, device=device, nvrtc=nvrtc, changes=schedule
    )
    definitions = (program.definition_stage.definition for program in programs)
    return StepExplanation(found, inspection.source_lines(definitions))


def default_target(device: int | None) -> str:
    return "H100" if device is None else f"sm_{_core.compute_capability(device)}"


def machine(device: int | None, target: str | None) -> tuple[int | None, int | None, str | None]:
    """The compute capabilities of the device and of the target, and NVRTC for the latter."""
    own = None if device is None else _core.compute_capability(device)
    gpu = _core.check_target(target or default_target(device))
    nvrtc = None
    if gpu is not None:
        with contextlib.suppress(BiseError):  # The text says what is unknown without it.
            nvrtc = toolchain.nvrtc_path()
    return own, gpu, nvrtc


def _explanation(found: _core.Explained, **earlier_stages: str) -> Explanation:
    stages = earlier_stages | dict(found.stages)
    return Explanation(found.text, found.svg, stages, **_figures(found))


def _figures(found: _core.Explained | _core.Overview) -> dict[str, Any]:
    figures: dict[str, Any] = json.loads(found.figures())
    return figures | {"lines": tuple(Line(**line) for line in figures["lines"])}
