"""From what `--backend` says to backends and their devices."""

import dataclasses
import pkgutil
from collections.abc import Sequence
from typing import Any

import bise
from bise import errors
from bise.bench import devices
from bise.patches.icon4py.imports import icon4py_extra

WHOLE_STEP = "whole-step"
"""A record's `mode`."""


@dataclasses.dataclass(frozen=True)
class Choice:
    name: str
    backend: Any
    """A GT4Py backend, or ICON4Py's description of one, which it adapts to each program."""
    device: devices.Device

    @property
    def is_bise(self) -> bool:
        return is_bise(self.backend)


def is_bise(backend: Any) -> bool:
    from bise.backend import Compiler

    return isinstance(getattr(backend, "executor", None), Compiler)


def require_bise(names: Sequence[str], choices: Sequence[Choice] = ()) -> None:
    """For `--whole-step`, which leaves the others plain. Without `choices` the names must tell."""
    may_be = not names or any(name in ("cpu", "gpu") or ":" in name for name in names)
    if not (any(choice.is_bise for choice in choices) if choices else may_be):
        raise bise.BiseError(
            "--whole-step needs one of Bise's backends; "
            f"add gpu or cpu to --backend {','.join(names)}"
        )


def choose(names: Sequence[str]) -> list[Choice]:
    """The named backends. With no name, Bise on the GPU if there is one, else on the CPU."""
    return [_choose(name) for name in dict.fromkeys(names or [devices.default_kind()])]


def device_kinds(names: Sequence[str]) -> list[str]:
    """`cpu` or `gpu` for each backend, without importing GT4Py for Bise's own."""
    return [
        name if name == "cpu" or name == devices.default_kind() else _choose(name).device.kind
        for name in dict.fromkeys(names or [devices.default_kind()])
    ]


def _choose(name: str) -> Choice:
    with errors.reworded(f"cannot use the backend '{name}'", bise.BiseError):
        if name not in ("cpu", "gpu"):
            return _choose_other(name)
        return Choice(name, device=devices.of_kind(name), backend=getattr(bise, name))


def _choose_other(name: str) -> Choice:
    with icon4py_extra():
        from gt4py.next.backend import Backend
        from icon4py.model.common import model_backends

    peers = {
        peer: description
        for peer, description in model_backends.BACKENDS.items()
        if description is not None and "backend_factory" in description
    }
    if name in peers:
        backend = peers[name]
        on_host = backend["device"] == model_backends.CPU
    elif ":" in name:
        try:
            backend = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise bise.BiseError(str(error)) from error
        if not isinstance(backend, Backend):
            raise bise.BiseError("it is not a GT4Py backend")
        on_host = model_backends.is_cpu_backend(backend)
    else:
        raise bise.BiseError(f"the choices are gpu, cpu, {', '.join(peers)} and module:symbol")
    return Choice(name, backend, devices.host() if on_host else devices.gpu())
