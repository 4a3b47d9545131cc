"""The program calls of a time step, as the granules make them."""

import dataclasses
import itertools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from gt4py.next.ffront import decorator, program_ast
from gt4py.next.instrumentation import hooks

import bise
from bise.bench import backends, patterns
from bise.inspection import Lowered, lower_call
from bise.patches.icon4py import compiling
from bise.step import recording
from bise.watching import hooked as hooked


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    program: Any
    arguments: dict[str, Any]
    """In the order of the parameters. The fields are the granule's own, not copies."""
    offset_provider: Mapping[str, Any]
    granule: str = ""

    @property
    def name(self) -> str:
        return str(self.program.__name__)

    @property
    def statics(self) -> compiling.Statics:
        return compiling.statics_of(self.program)

    @property
    def flags(self) -> dict[str, Any]:
        """The arguments that choose between the program's variants."""
        choices = self.statics.flags
        return {name: self.arguments[name] for name in choices if len(choices[name]) > 1}

    @property
    def variant(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.flags.items())

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.flags else self.name

    def outputs(self) -> list[str]:
        """The parameters that the program may write."""
        written = {
            str(name.id)
            for statement in self.program.past_stage.past_node.body
            for name in statement.kwargs["out"].pre_walk_values().if_isinstance(program_ast.Name)
        }
        return [name for name in self.arguments if name in written]

    def in_every_variant(self) -> list["Call"]:
        """This call with each setting of its flags that the granule compiles."""
        settings = itertools.product(*(self.statics.flags[name] for name in self.flags))
        changes = (dict(zip(self.flags, values, strict=True)) for values in settings)
        return [dataclasses.replace(self, arguments=self.arguments | each) for each in changes]

    def lower(self) -> Lowered:
        return lower_call(self.program, [], self.arguments, self.offset_provider)


def is_put_off(backend: Any) -> bool:
    """Whether a call on `backend` would now be recorded by a whole step, and not run."""
    return backends.is_bise(backend) and threading.get_ident() in recording.active


def watch(work: Callable[[], object], visitor: Callable[[Call], None], granule: str = "") -> None:
    """Do `work`, and show `visitor` each call just before it runs. Its own calls are not shown."""
    is_visiting = False

    def before(
        program: Any, args: Any, offset_provider: Any, enable_jit: Any, kwargs: Any
    ) -> Iterator[None]:
        nonlocal is_visiting
        if not is_visiting:
            names = [str(parameter.id) for parameter in program.past_stage.past_node.params]
            given = dict(zip(names, args, strict=False)) | kwargs
            is_visiting = True
            try:
                visitor(Call(program, {n: given[n] for n in names}, offset_provider, granule))
            finally:
                is_visiting = False
        yield

    with hooked(hooks.program_call_context, before):
        work()


def visit(case: Any, visitor: Callable[[Call], None]) -> None:
    """Take a time step, and show `visitor` each call while its fields hold its inputs."""
    for granule in case.parts:
        watch(getattr(case, granule), visitor, granule)


def of_step(case: Any) -> list[Call]:
    """Take a time step, and return its calls in order."""
    found: list[Call] = []
    visit(case, found.append)
    return found


def distinct(calls: Iterable[Call]) -> list[Call]:
    """The first call of each variant."""
    firsts: dict[str, Call] = {}
    for call in calls:
        firsts.setdefault(call.label, call)
    return list(firsts.values())


def select(calls: Sequence[Call], texts: Sequence[str]) -> list[Call]:
    """The calls that any pattern matches. Each pattern must match one."""
    chosen: set[Call] = set()
    for pattern in patterns.parse(texts):
        names = pattern.programs({call.name for call in calls})
        named = [call for call in calls if call.name in names]
        matched = [call for call in named if pattern.admits(call.flags)]
        if not matched:
            labels = "; ".join(call.label for call in distinct(named))
            raise bise.BiseError(f"no variant matches '{pattern.text}'. The variants are {labels}")
        chosen.update(matched)
    return [call for call in calls if call in chosen]


def require_known(texts: Sequence[str]) -> None:
    """Refuse a pattern that matches no program which ICON4Py's imported granules have."""
    known = {
        value.__name__
        for name, module in list(sys.modules.items())
        if name.startswith(("icon4py.model.atmosphere", "icon4py.model.common"))
        for value in vars(module).values()
        if isinstance(value, decorator.Program)
    }
    for pattern in patterns.parse(texts):
        pattern.programs(known, listed=False)
