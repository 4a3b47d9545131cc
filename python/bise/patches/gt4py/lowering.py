"""Lowers a program once for all its variants and all runs.

GT4Py lowers each variant anew. They differ only in the constants that stand for static arguments,
so the cache holds the program without those, in the form that the runtime takes.
"""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from gt4py.next import utils
from gt4py.next.iterator.ir_utils import ir_makers
from gt4py.next.otf import arguments

from bise import _core, caches
from bise.caches import keys
from bise.patches import Patch
from bise.patches.gt4py import definitions, front_end, trees

PATCH = Patch(
    "GT4Py",
    "take lowered programs from the cache",
    expects={
        "gt4py.next.otf.arguments:CompileTimeArgs": "offset_provider argument_descriptor_contexts",
        "gt4py.next.otf.arguments:StaticArg": "value",
        "gt4py.next.iterator.ir_utils.ir_makers": "literal_from_tuple_value",
    },
)
PATCH.check()


def source_of(stage: Any, known: Any, lower: Callable[[Any, Any], bytes]) -> bytes:
    """`known` is GT4Py's `CompileTimeArgs`. `lower` takes any stage and those, in GT4Py's way."""
    definition = definitions.of(stage) if caches.PROGRAMS.is_on else None
    general, constants = _without_constants(known)
    known_key = None
    with contextlib.suppress(keys.Unkeyable):
        known_key = keys.of(general, definitions.simplify)
    if definition is None or known_key is None:
        return lower(stage, known)

    def make() -> bytes:
        trees.install()
        with front_end.sharing_operators():
            return lower(definition.parsed, general)

    if known_key not in definition.made:
        key = definition.key and f"source {definition.key} {known_key}"
        work = f"lowering {definition.name}"
        definition.made[known_key] = caches.PROGRAMS.get_or_make(key, work, make)
    source: bytes = definition.made[known_key]
    return _core.with_constants(source, constants) if constants else source


def _without_constants(known: Any) -> tuple[Any, list[tuple[str, Any]]]:
    """The tables go too. The lowering does not need them, and so cannot depend on them."""
    contexts = dict(known.argument_descriptor_contexts)
    given = {
        name: descriptor
        for name, descriptor in contexts.get(arguments.StaticArg, {}).items()
        if any(each is not None for each in utils.flatten_nested_tuple(descriptor))
    }
    constants = []
    are_whole = all(isinstance(each, arguments.StaticArg) for each in given.values())
    if are_whole and contexts.keys() == {arguments.StaticArg}:
        contexts = {}
        constants = [
            (name, ir_makers.literal_from_tuple_value(given[name].value)) for name in given
        ]
    general = dataclasses.replace(known, offset_provider={}, argument_descriptor_contexts=contexts)
    return general, constants
