"""Watches ICON4Py's granules compile their programs, or makes them compile on demand.

A granule hands each program to `setup_program`, with the arguments to compile in. Only there can
horizontal bounds be told from vertical ones, so that function is wrapped while a case is built.
"""

import contextlib
import dataclasses
import functools
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import gt4py.next as gtx

from bise.patches import Patch
from bise.patches.icon4py import DIFFUSION, DYCORE
from bise.patches.icon4py.imports import icon4py_extra

PATCH = Patch(
    "ICON4Py",
    "learn what the granules compile into their programs",
    expects={
        "icon4py.model.common.model_options:setup_program": (
            "program backend constant_args horizontal_sizes vertical_sizes variants offset_provider"
        ),
        "icon4py.model.common.model_options": "customize_backend",
        "icon4py.model.atmosphere.dycore.velocity_advection": "setup_program",
        DYCORE: "setup_program",
        DIFFUSION: "setup_program",
    },
)

_ATTRIBUTE = "_bise_statics"


@dataclasses.dataclass(frozen=True)
class Statics:
    """The parameters whose values a granule has compiled into a program."""

    horizontal: tuple[str, ...] = ()
    vertical: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()
    flags: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    """Each with the values for which there is a variant."""

    def names(self) -> tuple[str, ...]:
        return (*self.horizontal, *self.vertical, *self.flags, *self.constants)


def statics_of(program: Any) -> Statics:
    return getattr(program, _ATTRIBUTE, None) or Statics()


def for_backend(program: Any, backend: Any, static: Sequence[str]) -> Any:
    """`program` with ICON4Py's options for it on `backend`, to be compiled at its first call."""
    with icon4py_extra():
        from icon4py.model.common import model_options

    return program.with_backend(
        model_options.customize_backend(program, backend)
    ).with_compilation_options(enable_jit=True, static_params=tuple(static))


@contextlib.contextmanager
def watched(*, on_demand: bool = False) -> Iterator[list[float]]:
    """Surround the building of granules. Yields the `time.monotonic` of each one's requests."""
    with icon4py_extra():
        from icon4py.model.common import model_options

        PATCH.check()

    original = model_options.setup_program
    requests: list[float] = []

    def setup_program(*, program: Any, backend: Any, **given: Any) -> Any:
        requests.append(time.monotonic())
        constants, horizontal, vertical, flags = (
            given.get(name) or {}
            for name in ("constant_args", "horizontal_sizes", "vertical_sizes", "variants")
        )
        scalars = tuple(name for name, value in constants.items() if gtx.is_scalar_type(value))
        statics = Statics(tuple(horizontal), tuple(vertical), scalars, flags)
        if on_demand:
            bound = functools.partial(
                for_backend(program, backend, statics.names()),
                **(constants | horizontal | vertical),
                offset_provider=given.get("offset_provider") or {},
            )
        else:
            bound = original(program=program, backend=backend, **given)
        vars(bound.func)[_ATTRIBUTE] = statics
        return bound

    with contextlib.ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            is_granule = name.startswith("icon4py.model.atmosphere")
            if is_granule and vars(module).get("setup_program") is original:
                stack.enter_context(mock.patch.object(module, "setup_program", setup_program))
        yield requests
