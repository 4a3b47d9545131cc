"""A program or an operator as it was at one moment, to be keyed or parsed later.

GT4Py parses a function when it is decorated, with the text and the variables that it has then. A
`Definition` holds on to those, so parsing it later gives the same, whatever has changed since.
"""

import contextlib
import dataclasses
import enum
import functools
import linecache
import logging
import os
import types
import typing
from typing import Any

import attrs
from gt4py.eve import utils as eve_utils
from gt4py.next import config, named_collections
from gt4py.next.ffront import decorator, fbuiltins, func_to_foast, func_to_past, stages
from gt4py.next.type_system import type_translation

from bise import releases
from bise.caches import keys
from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "parse a definition later than it is made",
    expects={
        "gt4py.next.ffront.func_to_foast": "func_to_foast",
        "gt4py.next.ffront.func_to_past": "func_to_past",
        "gt4py.next.ffront.stages:DSLProgramDef": "definition debug",
        "gt4py.next.ffront.stages:DSLFieldOperatorDef": "definition debug",
        "gt4py.next.ffront.stages:PASTProgramDef": "past_node closure_vars",
        "gt4py.next.ffront.stages:FOASTOperatorDef": "foast_node closure_vars",
        "gt4py.next.type_system.type_translation": "from_type_hint from_value NamespaceProxy",
    },
)
PATCH.check()

ATTRIBUTE = "_bise_definition"
"""Of a function, its last definition. Of a program or an operator, the one that it was made of."""

_PACKAGES = ("gt4py._core", "gt4py.eve", "gt4py.next", "bise.patches.gt4py")


@dataclasses.dataclass(eq=False)
class Definition:
    stage: Any
    """GT4Py's own record, with the function and the decorator's arguments."""
    code: types.CodeType
    lines: list[str]
    """Of the whole file."""
    hints: dict[str, Any]
    references: dict[keys.Names, Any]
    made: dict[Any, Any] = dataclasses.field(default_factory=dict, repr=False)
    """What has been made of it, or read from the cache."""

    @property
    def name(self) -> str:
        return self.code.co_name

    @property
    def is_program(self) -> bool:
        return isinstance(self.stage, stages.DSLProgramDef)

    def is_like(self, other: "Definition") -> bool:
        pairs = zip(self.references.values(), other.references.values(), strict=False)
        return (
            self.stage is other.stage
            and self.code is other.code
            and self.lines is other.lines
            and self.hints == other.hints
            and self.references.keys() == other.references.keys()
            and all(mine is theirs for mine, theirs in pairs)
        )

    @functools.cached_property
    def key(self) -> str | None:
        """Of all that its syntax tree and its lowering depend on, with the operators it calls."""
        try:
            hints = {
                name: None if hint is types.NoneType else type_translation.from_type_hint(hint)
                for name, hint in self.hints.items()
            }
            options = vars(self.stage) | {"definition": None}
            file = os.path.basename(os.path.realpath(self.code.co_filename))  # noqa: PTH119
            text = (file, self._text_key, self.code.co_firstlineno, self.code.co_qualname)
            return keys.of((software(), text, hints, options, self.references), simplify)
        except (keys.Unkeyable, ValueError) as error:  # GT4Py will say if anything is wrong.
            logging.getLogger(__name__).info("%s is not cached: %s", self.name, error)
            return None

    @functools.cached_property
    def parsed(self) -> Any:
        """GT4Py's stage with the typed syntax tree."""
        for value in self.references.values():
            if isinstance(value, decorator.FieldOperator):
                value.__gt_type__()  # Here the stack is shallow.
        parse = func_to_past.func_to_past if self.is_program else func_to_foast.func_to_foast
        parsed = parse(dataclasses.replace(self.stage, definition=self._function()))
        variables = parsed.closure_vars.items()
        variables = {name: self.references.get((name,), value) for name, value in variables}
        return dataclasses.replace(parsed, closure_vars=variables)

    @functools.cached_property
    def _text_key(self) -> str:
        return keys.of("".join(self.lines))

    def _function(self) -> types.FunctionType:
        """A copy that has the text and the variables of that moment."""
        own = self.stage.definition
        # `inspect` finds the lines under this name, and reports the path that it comes to.
        folder, file = os.path.split(self.code.co_filename)
        alias = os.path.join(folder, self._text_key, os.pardir, file)  # noqa: PTH118
        linecache.cache[alias] = (0, None, self.lines, alias)
        variables = {names[0]: self._as_it_was(names[:1]) for names in self.references}
        copy = types.FunctionType(
            self.code.replace(co_filename=alias),
            own.__globals__ | variables,
            own.__name__,
            own.__defaults__,
            tuple(types.CellType(variables[name]) for name in self.code.co_freevars),
        )
        copy.__annotations__ = self.hints
        return copy

    def _as_it_was(self, names: keys.Names) -> Any:
        value = self.references[names]
        if not _is_namespace(value):
            return value
        inner = (each for each in self.references if each[:-1] == names)
        members = {each[-1]: self._as_it_was(each) for each in inner}
        if not isinstance(value, types.ModuleType):
            return eve_utils.FrozenNamespace(**members)
        # The annotations of local variables are not in the code, and may name other members.
        module = types.ModuleType(value.__name__)
        vars(module).update(members, __getattr__=functools.partial(getattr, value))
        return module


def of(stage: Any) -> Definition | None:
    """As it is now. `None` for one that is left to GT4Py, which may also refuse it."""
    if type(stage) not in (stages.DSLProgramDef, stages.DSLFieldOperatorDef):
        return None
    function = stage.definition
    if not isinstance(function, types.FunctionType) or hasattr(function, "__wrapped__"):
        return None
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    try:
        hints, references = (
            typing.get_type_hints(function),
            keys.references(function, _is_namespace),
        )
    except Exception:  # An annotation is any expression.
        return None
    is_whole = any(isinstance(value, keys.Whole) for value in references.values())
    is_hidden = any((name,) not in references for name in code.co_freevars)
    if not lines or is_whole or is_hidden or stage.debug or config.DEBUG:
        return None
    new = Definition(stage, code, lines, hints, references)
    if (last := vars(function).get(ATTRIBUTE)) is not None and new.is_like(last):
        return typing.cast(Definition, last)
    vars(function)[ATTRIBUTE] = new
    return new


def simplify(value: Any) -> Any:
    """For `keys.of`: GT4Py's types, dimensions, offsets, builtins, syntax trees and operators."""
    kind = type(value)
    if _is_namespace(value) or kind is type_translation.NamespaceProxy:
        return None  # The members that are used are listed themselves.
    if isinstance(value, type):
        is_known = value.__module__.partition(".")[0] in ("builtins", "numpy", "gt4py")
        return keys.name_of(value) if is_known else type_translation.from_value(value)
    if kind.__module__.startswith("gt4py."):
        if isinstance(value, decorator.FieldOperator):
            return _operator_key(value)
        if isinstance(value, fbuiltins.BuiltInFunction) and value.name.startswith("gt4py."):
            return value.name
        if isinstance(value, str):
            return "".join(value)
        if attrs.has(kind):
            return [getattr(value, field.name) for field in attrs.fields(kind)]
        if dataclasses.is_dataclass(kind):
            return [getattr(value, field.name) for field in dataclasses.fields(kind)]
    if isinstance(value, named_collections.CUSTOM_NAMED_COLLECTION_TYPES):  # A scan's first state.
        with contextlib.suppress(ValueError):
            own = type_translation.from_value(value)
            return own, [getattr(value, name) for name in own.keys]
    raise keys.Unkeyable(keys.name_of(kind))


def _operator_key(operator: Any) -> str:
    if (definition := vars(operator).get(ATTRIBUTE)) is not None and definition.key is not None:
        return typing.cast(str, definition.key)
    # It is older than Bise's hold on GT4Py. Its tree has the constants and types that it took.
    if "_bise_tree_key" not in vars(operator):
        vars(operator)["_bise_tree_key"] = keys.of(operator.foast_stage, simplify)
    return typing.cast(str, vars(operator)["_bise_tree_key"])


def _is_namespace(value: Any) -> bool:
    return isinstance(value, types.ModuleType | enum.EnumType | eve_utils.FrozenNamespace)


def software() -> tuple[str, ...]:
    """What a lowering depends on besides the program."""
    return keys.of_software(), releases.gt4py_version(), keys.of_source(*_PACKAGES)
