"""Finds all that ICON4Py's states and granules hold, and puts it back later."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import gt4py.next as gtx

from bise.activation import granules

# These hold nothing that a time step changes.
_FIXED = ("icon4py.model.common.grid", "icon4py.model.common.decomposition")


class Snapshot:
    """The fields' values, and each object's attributes: time levels, flags, wrapped methods."""

    def __init__(self, owners: Mapping[str, Any]) -> None:
        self._arrays = [(field, field.ndarray.copy(order="K")) for field in fields(owners).values()]
        members = [
            part if isinstance(part, dict) else vars(part)
            for _, part in _parts("", dict(owners), set())
            if not isinstance(part, gtx.Field | list | tuple)
        ]
        self._members = [(own, dict(own)) for own in members]

    def restore(self) -> None:
        """Fields keep their addresses."""
        for field, values in self._arrays:
            field.ndarray[...] = values
        for own, before in self._members:
            own.clear()
            own.update(before)


def fields(owners: Mapping[str, Any]) -> dict[str, Any]:
    """Each field once, by its path at this moment."""
    parts = _parts("", dict(owners), set())
    return {path[1:]: part for path, part in parts if isinstance(part, gtx.Field)}


def scratch(own: Any) -> dict[str, Any]:
    """Of the driver's granules, by the paths of `fields({"granules": own})`."""
    lists = (
        (granules.dycore_scratch, own.solve_nonhydro),
        (granules.diffusion_scratch, own.diffusion),
        (granules.tracer_scratch, own.tracer_advection),
        (granules.physics_scratch, own.physics),
    )
    dead = {id(field) for find, one in lists if one is not None for field in find(one).values()}
    return {path: field for path, field in fields({"granules": own}).items() if id(field) in dead}


def _parts(path: str, owner: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The fields, containers and objects of ICON4Py that `owner` is or holds, each once."""
    module = type(owner).__module__
    if id(owner) in seen or module.startswith(_FIXED):
        return
    if isinstance(owner, gtx.Field):
        members = {}
    elif isinstance(owner, dict):
        members = owner
    elif isinstance(owner, list | tuple):
        members = dict(zip(getattr(owner, "_fields", itertools.count()), owner, strict=False))
    elif module.startswith("icon4py.") and hasattr(owner, "__dict__"):
        members = vars(owner)
    else:
        return
    seen.add(id(owner))
    yield path, owner
    for name, member in members.items():
        yield from _parts(f"{path}.{name}", member, seen)
