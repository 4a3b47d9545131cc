"""Takes down the program calls that any callable makes."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import gt4py.next as gtx
import numpy as np
from gt4py.next import utils

from bise import _core, backend, fields, inspection, watching
from bise.screening.captures import Call, Capture, Content
from bise.screening.sketch import Sketch


def capture(
    work: Callable[[], object], *, run: bool = True, group: str = "", variant: str = ""
) -> Capture:
    """Calls `work`, and returns each different call of a program, as `group/program[variant]`.

    Without `run` Bise's programs leave their outputs alone. On `bise.testing.interpreter` nothing
    is then compiled either.
    """
    collector = Collector()
    token = backend.diversion.set(None if run else lambda *_: None)
    try:
        census = watching.Watcher().census(work, collector.take)
    finally:
        backend.diversion.reset(token)
    return collector.capture(census, group, variant)


class Collector:
    def __init__(self) -> None:
        self._taken: dict[Any, Call | str] = {}

    def take(self, call: watching.Call) -> None:
        """For the first call of each variant, before it runs."""
        try:
            self._taken[call.variant] = _call(call)
        except _core.BiseError as error:
            self._taken[call.variant] = str(error)

    def capture(self, census: watching.Census, group: str = "", variant: str = "") -> Capture:
        found = Capture()
        for call, count in census:
            label = (f"{group}/" if group else "") + call.name + (f"[{variant}]" if variant else "")
            taken = self._taken[call.variant]
            if isinstance(taken, Call):
                taken = dataclasses.replace(taken, count=count)
            found.add(label, taken)
        return found


def _is_field(value: Any) -> bool:
    return hasattr(value, "domain")


def _call(call: watching.Call) -> Call:
    if isinstance(call.reading, str):
        raise _core.BiseError(call.reading)
    ir, program = call.reading.inspection.located_ir, call.reading.program
    tables = [call.offset_provider.get(name) for name in program.executable.offsets]
    given = [*utils.flatten_nested_tuple(tuple(call.args)), *filter(_is_field, tables)]
    contents: list[Content] = []
    seen: dict[tuple[Any, ...], int] = {}
    declarations = _core.RawProgram(ir).fields()
    for field, declared in zip(filter(_is_field, given), declarations, strict=True):
        view = (fields.describe(field).address, declared.dtype, *declared.shape, *declared.strides)
        if not declared.is_used:
            contents.append(None)
        elif view in seen:
            contents.append(seen[view])
        else:
            seen[view] = len(contents)
            contents.append(_sketch(field, declared))
    scalars = [np.asarray(value).item() for value in given if not _is_field(value)]
    texts = inspection.source_lines([call.definition])
    lines = {place: texts[place].strip() for place in re.findall("#@ (.+)", ir) if place in texts}
    return Call(ir, contents, scalars, engine=program.engine, lines=lines)


def _sketch(field: Any, declared: _core.RawField) -> Sketch:
    values, kinds = field.asnumpy(), [dim.kind for dim in field.domain.dims]
    if gtx.DimensionKind.LOCAL in kinds:
        values = np.moveaxis(values, kinds.index(gtx.DimensionKind.LOCAL), -1)
        kinds.remove(gtx.DimensionKind.LOCAL)
    else:
        values = values[..., np.newaxis]
    values = values[tuple(map(slice, declared.shape))]  # A broadcast axis has one element.
    # Where a table or an index points decides what the caches hold, so no sample can replace it.
    is_index = values.dtype.kind in "iu" and gtx.DimensionKind.VERTICAL not in kinds
    if is_index or gtx.DimensionKind.HORIZONTAL not in kinds:
        return Sketch.whole(values)
    return Sketch.along(values, kinds.index(gtx.DimensionKind.HORIZONTAL))
