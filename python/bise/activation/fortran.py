"""Orders calls from Fortran with OpenACC. This module imports nothing heavy."""

from types import ModuleType

from bise.patches.icon4py import PY2FGEN, hooks


def install() -> None:
    hooks.after_import(PY2FGEN, _surround_calls)


def _surround_calls(_module: ModuleType) -> None:
    from bise.parallel import openacc
    from bise.patches.icon4py import bindings

    bindings.install(openacc.ordered, lambda: openacc.queue() is not None, openacc.advise)
