"""Lets a program write a field that has a neighbour dimension.

GT4Py's lowering refuses such an output, because it cannot give that dimension a range. Bise writes
all neighbours of each point, so the lowering is shown the output without the dimension.
"""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import gt4py.next as gtx
from gt4py.next.ffront import program_ast
from gt4py.next.type_system import type_specifications as types

from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "lower programs that write a field with a neighbour dimension",
    expects={
        "gt4py.next.ffront.stages:PASTProgramDef": "past_node",
        "gt4py.next.ffront.program_ast:Program": "body",
        "gt4py.next.ffront.program_ast:Call": "kwargs",
    },
)
PATCH.check()


@dataclasses.dataclass(frozen=True)
class Lowering:
    """Takes the place of the step that lowers a program's syntax tree to GTIR."""

    standard: Callable[[Any], Any]

    def __call__(self, definition: Any) -> Any:
        tree = definition.data.past_node
        body = [_with_dense_output(call) for call in tree.body]
        if any(new is not old for new, old in zip(body, tree.body, strict=True)):
            data = dataclasses.replace(definition.data, past_node=_changed(tree, body=body))
            definition = dataclasses.replace(definition, data=data)
        return self.standard(definition)


def _changed(node: Any, **changes: Any) -> Any:
    node = copy.copy(node)
    for name, value in changes.items():
        object.__setattr__(node, name, value)
    return node


def _is_local(dim: Any) -> bool:
    return isinstance(dim, gtx.Dimension) and dim.kind == gtx.DimensionKind.LOCAL


def _dense(kind: Any) -> Any:
    if isinstance(kind, types.FieldType):
        return _changed(kind, dims=[dim for dim in kind.dims if not _is_local(dim)])
    return _changed(kind, types=[_dense(item) for item in kind.types])


def _with_dense_output(call: Any) -> Any:
    out = call.kwargs["out"]
    dense = _dense(out.type)
    if dense == out.type:
        return call
    # A slice or a domain may ask for some of the neighbours. GT4Py's refusal stands for those.
    for part in (out, call.kwargs.get("domain", out)):
        for node in part.pre_walk_values().if_isinstance(program_ast.Expr):
            if isinstance(node, program_ast.Slice) or _is_local(getattr(node.type, "dim", None)):
                return call
    return _changed(call, kwargs=call.kwargs | {"out": _changed(out, type=dense)})
