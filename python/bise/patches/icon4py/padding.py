"""Makes arguments of what Fortran passes, without the unused rows for granules that run on Bise.

ICON gives every array `nproma` rows, and the bindings make them all part of its field. The compiler
would then reckon with three times the vertices that there are, and choose slower kernels.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from gt4py.next import common

_COUNTS = {"Cell": "num_cells", "Edge": "num_edges", "Vertex": "num_vertices"}
# These come as bare arrays, with the points last.
_POINTS_LAST = {"rbf_vec_coeff_e": "Edge", "rbf_vec_coeff_v": "Vertex"}
_DEFAULT_BACKEND = 0


class _Known(dict[Any, Any]):
    """A parameter's arguments, by what Fortran has passed. Bise knows a field by its identity."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __missing__(self, passed: Any) -> Any:
        return self.setdefault(passed, self._make(passed))


class Converter:
    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._is_ours: dict[str, bool] = {}
        """By granule. One with another backend gets all rows."""
        self._known: dict[str, dict[str, _Known]] = {}
        """By function and parameter."""

    def arguments(self, function: Any, ffi: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """For one of the bindings' functions, from what Fortran has passed."""
        name = function._fun.__name__
        known = self._known.get(name) or self._learn(name, function._mapping, ffi, given)
        return {key: known[key][value] if key in known else value for key, value in given.items()}

    def _learn(
        self, name: str, mappers: Mapping[str, Any], ffi: Any, given: Mapping[str, Any]
    ) -> dict[str, _Known]:
        granule, _, action = name.rpartition("_")
        if name == "grid_init":
            self._counts = {dim: given[count] for dim, count in _COUNTS.items() if count in given}
        if action == "init":
            self._is_ours[granule] = given.get("backend") == _DEFAULT_BACKEND
            self._known.clear()
        counts = self._counts if self._is_ours.get(granule) else {}

        def convert(key: str, passed: Any) -> Any:
            return _cut(mappers[key](passed, ffi=ffi), key, counts)

        known = {key: _Known(functools.partial(convert, key)) for key in mappers}
        if action != "init":
            self._known[name] = known
        return known


def _cut(whole: Any, name: str, counts: Mapping[str, int]) -> Any:
    if isinstance(whole, common.Field):
        count = counts.get(whole.domain.dims[0].value)
        return whole[:count, ...] if count and count < whole.shape[0] else whole
    count = counts.get(_POINTS_LAST.get(name, ""))
    return whole[..., :count] if count and whole is not None else whole
