"""Looks at a program's call without running it, whichever backend the program has."""

from collections.abc import Mapping, Sequence
from typing import Any

from gt4py.next.otf import arguments, toolchain, workflow
from gt4py.next.type_system import type_translation

from bise import _core, backend

# It moved between GT4Py's releases.
_Definition = getattr(workflow, "ConcreteArtifact", None) or toolchain.ConcreteArtifact


def inspect_call(
    program: Any, args: Sequence[Any], kwargs: Mapping[str, Any], offset_provider: Mapping[str, Any]
) -> _core.Inspection:
    """The IR of a `gtx.program` for these arguments, and the bytes that it must move."""
    names = [parameter.id for parameter in program.past_stage.past_node.params]
    ordered = [*args, *(kwargs[name] for name in names[len(args) :])]
    types = tuple(type_translation.from_value(value) for value in ordered)
    known = arguments.CompileTimeArgs(types, {}, offset_provider, None, {})
    lowered = backend.TRANSFORMS(_Definition(program.definition_stage, known))
    executable = backend.Program(backend.read(lowered), "interpreter").executable
    return executable.inspect([arguments.extract(value) for value in ordered], offset_provider)
