"""Looks at a program's call without running it, whichever backend the program has."""

import dataclasses
import inspect
import linecache
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gt4py.next import common, utils
from gt4py.next.ffront import source_utils
from gt4py.next.otf import arguments
from gt4py.next.type_system import type_translation

from bise import _core, backend
from bise._core import BiseError


@dataclasses.dataclass(frozen=True)
class Lowered:
    stage: Any
    known: Any
    """GT4Py's record of the definition, and its `CompileTimeArgs`."""
    source: bytes
    arguments: list[Any]

    @property
    def definition(self) -> Any:
        """The Python function."""
        return self.stage.definition

    @property
    def gtir(self) -> Any:
        """It is lowered again, since the cache has only the source."""
        return backend.TRANSFORMS(backend.Concrete(self.stage, self.known)).data


def is_program(value: Any) -> bool:
    """Or an operator."""
    return hasattr(value, "definition_stage")


def lower_call(
    program: Any, args: Sequence[Any], kwargs: Mapping[str, Any], offset_provider: Mapping[str, Any]
) -> Lowered:
    """`program` is a `gtx.program` or an operator."""
    named = dict(kwargs)
    if hasattr(program, "foast_stage"):
        node = program.foast_stage.foast_node
        names = [*(each.id for each in getattr(node, "definition", node).params), "out"]
        if hasattr(node, "axis"):
            del names[0]  # A scan's state.
        if "domain" in named and "out" in named:
            named["out"] = _restricted(named["out"], named.pop("domain"))
    elif hasattr(program, "past_stage"):
        names = [each.id for each in program.past_stage.past_node.params]
    else:
        raise BiseError(f"expected a GT4Py program or operator, not {type(program).__name__}")

    named |= getattr(program, "bound_args", {})
    open_names = [name for name in names if name not in named]
    faults = [f"has no parameter '{name}'" for name in named if name not in names]
    faults += [f"lacks the argument '{name}'" for name in open_names[len(args) :]]
    if len(args) > len(open_names):
        faults.append(f"takes {len(open_names)} arguments by position, not {len(args)}")
    if faults:
        raise BiseError(f"{program.definition_stage.definition.__name__} {faults[0]}")
    named |= zip(open_names, args, strict=True)

    types = tuple(type_translation.from_value(named[name]) for name in names)
    known = arguments.CompileTimeArgs(types, {}, offset_provider, None, {})
    stage = program.definition_stage
    given = [arguments.extract(named[name]) for name in names]
    return Lowered(stage, known, backend.lower(stage, known), given)


def _restricted(out: Any, domain: Any) -> Any:
    domains = utils.tree_map(common.domain)(domain)
    if isinstance(domains, tuple):
        return utils.tree_map(lambda field, own: field[own])(out, domains)
    return utils.tree_map(lambda field: field[domains])(out)


def source_lines(definitions: Iterable[Any]) -> dict[str, str]:
    """The text of these programs and of the operators that they call, by `file.py:12`.

    Where two files share a name, a line that both have is left out.
    """
    texts: dict[str, set[str]] = {}
    pending, seen = list(definitions), set()
    while pending:
        if not inspect.isfunction(function := pending.pop()) or function in seen:
            continue
        seen.add(function)
        code = function.__code__
        last = max(end or 0 for _, end, _, _ in code.co_positions())
        for number in range(code.co_firstlineno, last + 1):
            text = linecache.getline(code.co_filename, number).strip()
            for more in range(number + 1, last + 1):  # A bracket alone says little.
                if not text.endswith(("(", "[")):
                    break
                text += linecache.getline(code.co_filename, more).strip()
            texts.setdefault(f"{Path(code.co_filename).name}:{number}", set()).add(text)
        named = source_utils.get_closure_vars_from_function(function).values()
        pending += [each.definition_stage.definition for each in named if is_program(each)]
    return {place: found.pop() for place, found in texts.items() if len(found) == 1}


def inspect_call(
    program: Any, args: Sequence[Any], kwargs: Mapping[str, Any], offset_provider: Mapping[str, Any]
) -> _core.Inspection:
    """The IR of a program for these arguments, and the bytes that it must move."""
    call = lower_call(program, args, kwargs, offset_provider)
    executable = backend.Program(call.source, "interpreter").executable
    return executable.inspect(call.arguments, offset_provider)
