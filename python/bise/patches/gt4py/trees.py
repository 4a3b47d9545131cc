"""Faster ways to two things that GT4Py does for each syntax tree that a pass rebuilds.

They are nearly half of its front end's time: it copies source locations, which cannot change, and
it searches each new scope for symbols with a general visitor.
"""

import functools
from typing import Any, NamedTuple

from gt4py.eve import concepts, traits, trees

from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "rebuild syntax trees in its faster ways",
    sources={
        "gt4py.eve.traits:SymbolTableTrait": "190d9b64b0c22379",
        "gt4py.eve.concepts:SourceLocation": "1218fb0b3b72e005",
    },
)


class _Layout(NamedTuple):
    """Of a class of nodes."""

    fields: tuple[str, ...]
    declaring: tuple[str, ...]
    """The fields that hold the name of a new symbol."""
    builtins: Any
    is_scope: bool


class _Clash(Exception):
    """Two symbols have one name. GT4Py says what follows from that."""


def symbols_in(scope: Any) -> dict[str, Any]:
    """By name, in GT4Py's order. Those of inner scopes are left out."""
    found: dict[str, Any] = {}

    def declare(name: str, node: Any) -> None:
        if name in found:
            raise _Clash
        found[name] = node

    def search(value: Any) -> None:
        if (layout := _layout(value.__class__)) is None:
            for child in trees.iter_children_values(value):
                search(child)
            return
        if layout.builtins:
            search(layout.builtins)
        for field in layout.declaring:
            declare(getattr(value, field), value)
        annex = getattr(value, "__node_annex__", None)
        if (handed_up := getattr(annex, "propagated_symbols", None)) is not None:
            for name, node in handed_up.items():
                declare(name, node)
        elif not layout.is_scope:
            search_fields(value, layout)

    def search_fields(node: Any, layout: _Layout) -> None:
        for field in layout.fields:
            if not _is_leaf((child := getattr(node, field)).__class__):
                search(child)

    own = _layout(scope.__class__)
    search(own.builtins)
    search_fields(scope, own)
    return found


@functools.cache
def _layout(kind: Any) -> Any:
    if concepts.Node not in kind.__mro__:
        return None
    types = {name: field.type for name, field in kind.__datamodel_fields__.items()}
    declaring = (
        name for name in types if concepts.SymbolName in getattr(types[name], "__mro__", ())
    )
    builtins = getattr(kind, "_NODE_SYMBOLS_", ())
    return _Layout(
        tuple(types), tuple(declaring), builtins, traits.SymbolTableTrait in kind.__mro__
    )


@functools.cache
def _is_leaf(kind: Any) -> bool:
    has_a_rule = trees.iter_children_values.dispatch(
        kind
    ) is not trees.iter_children_values.dispatch(object)
    return issubclass(kind, str) or not (has_a_rule or hasattr(kind, "iter_children_values"))


@functools.cache
def install() -> None:
    if PATCH.fits(concepts.__name__):
        concepts.SourceLocation.__deepcopy__ = lambda location, _memo: location
    if PATCH.fits(traits.__name__):
        collector = traits.SymbolTableTrait.SymbolsCollector
        theirs = collector.apply

        @functools.wraps(theirs)
        def apply(scope: Any) -> Any:
            try:
                return symbols_in(scope)
            except _Clash:
                return theirs(scope)

        collector.apply = staticmethod(apply)
