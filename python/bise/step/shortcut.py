"""Takes a repeated call of a `gtx.program` in a whole step straight to its compiled program.

GT4Py's own way there passes the keywords through four functions and enters two hooks, which is half
of the host's time for ICON4Py's dycore. It is still taken whenever it would do more than choose the
variant: without `PYTHONOPTIMIZE`, with metrics or hooks in use, and for any call that is unusual.
"""

import functools
import operator
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from gt4py.next import config
from gt4py.next.ffront import decorator
from gt4py.next.instrumentation import hooks

from bise.step.recording import active

checks_arguments = __debug__
"""Whether GT4Py does, at each call."""

_OWNER = next(kind for kind in decorator.Program.__mro__ if "__call__" in vars(kind))
_STANDARD = vars(_OWNER)["__call__"]
_HOOKS = (hooks.program_call_context, hooks.compiled_program_call_context)

_getters: dict[int, list[Callable[[Mapping[str, Any]], tuple[Any, ...]]]] = {}
"""By the identity of a pool of variants, and the number of positional arguments: the others."""


def _in_order(names: list[str]) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
    if len(names) > 1:
        return operator.itemgetter(*names)
    return lambda keywords: tuple(keywords[name] for name in names)


def _learn(pool: Any) -> list[Callable[[Mapping[str, Any]], tuple[Any, ...]]]:
    signature = pool.program_type.definition
    names = list(signature.pos_or_kw_args)
    is_usual = pool.backend.name.startswith("bise_") and not (
        signature.pos_only_args
        or signature.kw_only_args
        or pool._is_generic
        or pool._primitive_values_extractor
    )
    getters = [_in_order(names[given:]) for given in range(len(names) + 1)] if is_usual else []
    _getters[id(pool)] = getters
    weakref.finalize(pool, _getters.pop, id(pool), None)
    return getters


def _call(
    program: Any,
    /,
    *args: Any,
    offset_provider: Any = None,
    enable_jit: Any = None,
    **keywords: Any,
) -> None:
    pool, compiled = program.__dict__["_compiled_programs"], None
    getters = _getters[id(pool)] if id(pool) in _getters else _learn(pool)
    tables = {} if offset_provider is None else offset_provider
    if len(args) + len(keywords) == len(getters) - 1:
        try:
            given = args + getters[len(args)](keywords)
        except KeyError:
            pass
        else:
            # The pool's own key. Should a release change it, no variant is found.
            static = pool._argument_descriptor_cache_key_from_args(*given)
            identities = hash(tuple(zip(tables, map(id, tables.values()), strict=True)))
            compiled = pool.compiled_programs.get((static, identities, None))
    if compiled is None:
        _STANDARD(program, *args, offset_provider=tables, enable_jit=enable_jit, **keywords)
    else:
        compiled(*given, offset_provider=tables)


class _Choice:
    """Stands for `Program.__call__`, and is that method outside whole steps."""

    def __get__(self, program: Any, owner: Any = None) -> Any:
        if program is None:
            return _STANDARD
        is_direct = (
            active
            and not checks_arguments
            and not config.COLLECT_METRICS_LEVEL
            and not (_HOOKS[0].registry or _HOOKS[1].registry)
            and "_compiled_programs" in program.__dict__
        )
        return types.MethodType(_call if is_direct else _STANDARD, program)


@functools.cache
def install() -> None:
    setattr(_OWNER, "__call__", _Choice())  # noqa: B010
