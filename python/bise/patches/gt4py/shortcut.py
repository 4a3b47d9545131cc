"""Takes a repeated call of a `gtx.program` straight to its compiled program.

GT4Py's own way there passes the keywords through four functions and enters two hooks, which is half
of the host's time for ICON4Py's dycore. It is still taken whenever it would do more than choose the
variant: without `PYTHONOPTIMIZE`, with metrics or hooks in use, and for any call that is unusual.
"""

import functools
import sys
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from gt4py.next import common, config
from gt4py.next.ffront import decorator
from gt4py.next.instrumentation import hooks
from gt4py.next.otf import arguments

from bise import _core
from bise.patches import Patch

PATCH = Patch(
    "GT4Py",
    "take a repeated call straight to its compiled program",
    expects={
        "gt4py.next.ffront.decorator:Program": "_compiled_programs",
        "gt4py.next.otf.compiled_program:CompiledProgramsPool": (
            "compiled_programs program_type argument_descriptor_mapping _is_generic "
            "_primitive_values_extractor _argument_descriptor_cache_key_from_args"
        ),
        "gt4py.next.common": "hash_offset_provider_items_by_id",
        "gt4py.next.config": "COLLECT_METRICS_LEVEL",
        "gt4py.next.instrumentation.hooks:program_call_context": "registry",
        "gt4py.next.instrumentation.hooks:compiled_program_call_context": "registry",
    },
)
PATCH.check()

checks_arguments = __debug__
"""Whether GT4Py does, at each call."""

_OWNER = next(kind for kind in decorator.Program.__mro__ if "__call__" in vars(kind))
_STANDARD = vars(_OWNER)["__call__"]

_shortcuts: dict[int, _core.Shortcut | None] = {}
"""By the address of GT4Py's pool of a program's variants."""


def _choose(program: Any, given: Sequence[Any], offset_provider: Mapping[str, Any]) -> Any:
    """What takes the call, if the pool has a variant for it that is Bise's."""
    pool = program._compiled_programs
    static = pool._argument_descriptor_cache_key_from_args(*given)
    key = (static, common.hash_offset_provider_items_by_id(offset_provider), None)
    return getattr(pool.compiled_programs.get(key), "take_bise_call", None)


def _learn(pool: Any, address: int) -> _core.Shortcut | None:
    signature, descriptors = pool.program_type.definition, pool.argument_descriptor_mapping
    if descriptors is None:
        return None
    names, statics = list(signature.pos_or_kw_args), descriptors.get(arguments.StaticArg, ())
    is_usual = (
        not (signature.pos_only_args or signature.kw_only_args)
        and not (pool._is_generic or pool._primitive_values_extractor)
        and set(descriptors) <= {arguments.StaticArg}
        and set(statics) <= set(names)
    )
    positions = [number for number, name in enumerate(names) if name in statics]
    shortcut = _core.Shortcut(names, positions, _choose, _STANDARD) if is_usual else None
    _shortcuts[address] = shortcut
    weakref.finalize(pool, _shortcuts.pop, address, None)
    return shortcut


@functools.cache
def install() -> None:
    obstacles = [
        (sys.modules[__name__], "checks_arguments"),
        (config, "COLLECT_METRICS_LEVEL"),
        (hooks.program_call_context, "registry"),
        (hooks.compiled_program_call_context, "registry"),
    ]
    dispatch = _core.Dispatch(_STANDARD, obstacles, "_compiled_programs", _shortcuts, _learn)
    setattr(_OWNER, "__call__", dispatch)  # noqa: B010
