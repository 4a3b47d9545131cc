"""A backend that runs each call on two others and compares the fields afterwards."""

import dataclasses
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gt4py._core import definitions
from gt4py.next import backend as gt4py_backend

from bise import backend as bise_backend
from bise import files, toolchain
from bise._core import BiseError
from bise.checking import compare, recording, snapshot, verdicts
from bise.patches.gt4py import workers


class Mismatch(BiseError):
    """Two backends computed different values. `path` is the saved call, if it could be saved."""

    program: str
    field: str
    index: dict[str, int]
    path: Path | None


def cross_check(
    backend: Any,
    reference: Any,
    *,
    tolerance: float | None = None,
    folder: str | os.PathLike[str] = ".",
) -> Any:
    """A backend that computes as `backend` does, and raises `Mismatch` where `reference` differs.

    `reference` gets a copy of each call's arguments, on its own device. `tolerance` is a share of
    each field's largest magnitude: by default 1e-10 for float64 and 1e-4 for float32. The call
    that differs is saved in `folder`, for `bise replay`.
    """
    for role, given in (("backend", backend), ("reference", reference)):
        if not isinstance(given, gt4py_backend.Backend):
            raise BiseError(f"cross_check's {role} must be a GT4Py backend, not {given!r:.80}")
    verdicts.require_tolerance(tolerance, "cross_check's")
    return _CrossCheck(
        name=f"{backend.name}_against_{reference.name}",
        executor=_Deferring(),
        allocator=backend.allocator,
        transforms=backend.transforms,
        checked=backend,
        reference=reference,
        tolerance=tolerance,
        folder=Path(folder).absolute(),
    )


@dataclasses.dataclass(frozen=True)
class _Deferring(workers.Executor):
    """Leaves a variant to be compiled when first called, since the peers take minutes for each."""

    def __call__(self, definition: Any) -> Any:
        return _with_offsets(definition, {})


def _with_offsets(definition: Any, offset_provider: Mapping[str, Any]) -> Any:
    args = dataclasses.replace(definition.args, offset_provider=offset_provider)
    return dataclasses.replace(definition, args=args)


@dataclasses.dataclass(frozen=True)
class _CrossCheck(gt4py_backend.Backend):  # type: ignore[misc]
    name: str
    executor: Any
    allocator: Any
    transforms: Any
    checked: Any
    reference: Any
    tolerance: float | None
    folder: Path

    def load_artifact(self, artifact: Any) -> "_CheckedProgram":
        return _CheckedProgram(self, artifact)


def _library(backend: Any) -> Any:
    on_host = backend.allocator.__gt_device_type__ == definitions.DeviceType.CPU
    return np if on_host else toolchain.cupy()


class _CheckedProgram:
    def __init__(self, pair: _CrossCheck, definition: Any) -> None:
        self._pair, self._definition = pair, definition
        self._name = str(definition.data.id)
        self._parameters = [str(parameter.id) for parameter in definition.data.params]
        self._compiled: dict[int, Any] = {}

    def __call__(self, *args: Any, offset_provider: Mapping[str, Any], **keywords: Any) -> None:
        pair = self._pair
        args = bise_backend.in_order(self._parameters, args, keywords)
        before = snapshot.take([*args, *offset_provider.values()])
        copies = before.restore(_library(pair.reference), pair.reference)
        copied_offsets = dict(zip(offset_provider, copies[len(args) :], strict=True))
        self._run(pair.reference, copies[: len(args)], copied_offsets)
        self._run(pair.checked, args, offset_provider)

        copied_fields = compare.named_fields(self._parameters, copies[: len(args)])
        expected = {name: np.asarray(field.asnumpy()) for name, field in copied_fields.items()}
        fields = compare.named_fields(self._parameters, args)
        if difference := compare.first_difference(fields, expected, pair.tolerance):
            raise self._mismatch(difference, before, list(offset_provider), expected)

    def _run(self, backend: Any, args: Sequence[Any], offset_provider: Mapping[str, Any]) -> None:
        if id(backend) not in self._compiled:
            artifact = backend.executor(_with_offsets(self._definition, offset_provider))
            self._compiled[id(backend)] = backend.load_artifact(artifact)
        self._compiled[id(backend)](*args, offset_provider=offset_provider)

    def _mismatch(
        self,
        difference: compare.Difference,
        before: snapshot.Snapshot,
        offsets: list[str],
        expected: compare.Values,
    ) -> Mismatch:
        pair, path = self._pair, None
        try:
            call = recording.SavedCall(
                source=bise_backend.read(self._definition),
                engine=getattr(pair.checked.executor, "engine", "cpu"),
                reference=pair.reference.name,
                tolerance=pair.tolerance,
                call=before,
                offsets=offsets,
                expected=expected,
            )
            path = _save(call, pair.folder, self._name.strip("_"))
            outcome = f"'bise replay {path}' runs the call again"
        except (OSError, BiseError) as error:
            outcome = f"the call could not be saved in {pair.folder} ({error})"
        found = difference.describe(pair.checked.name, pair.reference.name)
        mismatch = Mismatch(f"{self._name}: {found}; {outcome}")
        mismatch.program, mismatch.path = self._name, path
        mismatch.field, mismatch.index = difference.field, difference.index
        return mismatch


def _save(call: recording.SavedCall, folder: Path, name: str) -> Path:
    path = folder / f"{name:.100}-{secrets.token_hex(4)}.npz"
    with files.replacing(path) as draft, draft.open("wb") as file:
        recording.save(call, file)
    return path
