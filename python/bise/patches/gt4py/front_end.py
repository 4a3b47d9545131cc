"""Spares GT4Py's front end the work that an earlier run has done, and that no run needs.

GT4Py parses and checks each program and operator when it is decorated, which is most of the time
that ICON4Py takes to import. Here one whose type is in the cache has passed those checks, and is
parsed only if something asks for its syntax tree.
"""

import contextlib
import contextvars
import functools
import pickle
from collections.abc import Callable, Iterator
from typing import Any

from gt4py.next import backend
from gt4py.next.ffront import decorator
from gt4py.next.ffront.past_passes import linters

from bise import caches
from bise.patches import Patch
from bise.patches.gt4py import definitions, trees
from bise.patches.gt4py.definitions import Definition

PATCH = Patch(
    "GT4Py",
    "take the types of programs and operators from the cache",
    expects={
        "gt4py.next.ffront.decorator:Program": (
            "__post_init__ __gt_type__ past_stage definition_stage _frontend_transforms"
        ),
        "gt4py.next.ffront.decorator:FieldOperator": (
            "__post_init__ __gt_type__ __gt_gtir__ __gt_itir__ foast_stage _frontend_transforms"
        ),
        "gt4py.next.ffront.past_passes.linters:linter_factory": "cached",
    },
)
PATCH.check()

libraries: set[str] = set()
"""Packages whose definitions are checked when first used. A run uses few of a library's."""

standard_transforms: list[Any] = [backend.DEFAULT_TRANSFORMS]
"""Those that parse and check as GT4Py does."""

_is_sharing = contextvars.ContextVar("is_sharing", default=False)


@contextlib.contextmanager
def sharing_operators() -> Iterator[None]:
    """Inside, an operator is lowered only once. The result must not be changed, as passes do."""
    token = _is_sharing.set(True)
    try:
        yield
    finally:
        _is_sharing.reset(token)


def type_of(definition: Definition) -> Any:
    """Raises what GT4Py would when it is decorated."""

    def check() -> bytes:
        trees.install()  # Checking that it fits takes time, which a warm start saves.
        if not definition.is_program:
            return pickle.dumps(definition.parsed.foast_node.type)
        with sharing_operators():
            linters.linter_factory(cached=False)(definition.parsed)
        return pickle.dumps(definition.parsed.past_node.type)

    if "type" not in definition.made:
        key = definition.key and f"type {definition.key}"
        stored = caches.PROGRAMS.get_or_make(key, f"parsing {definition.name}", check)
        definition.made["type"] = pickle.loads(stored)
    return definition.made["type"]


@functools.cache
def install() -> None:
    # Where DaCe is installed, `Program` is a class derived from the one that has these.
    program = next(kind for kind in decorator.Program.__mro__ if "past_stage" in vars(kind))
    for kind, stage in ((program, "past_stage"), (decorator.FieldOperator, "foast_stage")):
        kind.__post_init__ = _defining(kind.__post_init__, stage)
        kind.__gt_type__ = _from_definition(kind.__gt_type__, type_of)
        parsed = functools.cached_property(_from_definition(vars(kind)[stage].func, _parsed))
        parsed.__set_name__(kind, stage)
        setattr(kind, stage, parsed)
    for name in ("__gt_gtir__", "__gt_itir__"):
        setattr(decorator.FieldOperator, name, _shared(getattr(decorator.FieldOperator, name)))


def _defining(theirs: Callable[[Any], None], stage: str) -> Callable[[Any], None]:
    @functools.wraps(theirs)
    def define(made: Any) -> None:
        is_usual = stage not in vars(made) and any(
            made._frontend_transforms is each for each in standard_transforms
        )
        definition = is_usual and caches.PROGRAMS.is_on and definitions.of(made.definition_stage)
        if not definition:
            return theirs(made)
        vars(made)[definitions.ATTRIBUTE] = definition
        if str(made.definition.__module__).partition(".")[0] not in libraries:
            type_of(definition)

    return define


def _from_definition(
    theirs: Callable[[Any], Any], ours: Callable[[Definition], Any]
) -> Callable[[Any], Any]:
    @functools.wraps(theirs)
    def method(made: Any) -> Any:
        definition = vars(made).get(definitions.ATTRIBUTE)
        return theirs(made) if definition is None else ours(definition)

    return method


def _parsed(definition: Definition) -> Any:
    type_of(definition)
    return definition.parsed


def _shared(theirs: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(theirs)
    def lower(operator: Any) -> Any:
        if not _is_sharing.get():
            return theirs(operator)
        if "_bise_lowered" not in vars(operator):
            vars(operator)["_bise_lowered"] = theirs(operator)
        return vars(operator)["_bise_lowered"]

    return lower
