"""Makes the dycore's maximum of the vertical CFL number part of a whole step's plan.

ICON4Py takes it with the array library, from a field's raw array, which would cut the plan there.
So inside a whole step those two lines get stand-ins. The plan reduces the field along its columns,
in the kernel that computes it, and the array library finishes when the step has ended.
"""

import functools
import sys
import threading
import weakref
from typing import Any

from gt4py.next import common

from bise.patches import Patch
from bise.patches.gt4py.looks import active
from bise.patches.icon4py import DYCORE, scratch

_VELOCITY = "icon4py.model.atmosphere.dycore.velocity_advection"

PATCH = Patch(
    "ICON4Py", "take the CFL maximum in the plan", sources={DYCORE: scratch.PATCH.sources[DYCORE]}
)

# The columns' maxima of so many calls are kept apart, so that each result has its own value.
_ROWS = 16


def install(solve_nonhydro: Any) -> None:
    """For a granule whose source is the one that was checked."""
    field = solve_nonhydro.velocity_advection._vertical_cfl
    if "_maxima" not in vars(field):
        vars(field)["_maxima"] = _Maxima(field)
        object.__setattr__(field, "__class__", _with_stand_ins(type(field)))


class _StandIn:
    """An attribute of the field, which is another thing for those two lines alone."""

    def __set_name__(self, owner: Any, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, field: Any, kind: Any = None) -> Any:
        caller = sys._getframe(1)
        if caller.f_globals.get("__name__") != _VELOCITY or threading.get_ident() not in active:
            return getattr(super(self._owner, kind if field is None else field), self._name)
        # The field's slices have its class, but only the field itself gets here.
        field._maxima.state = caller.f_locals["diagnostic_state"]
        return field._maxima


@functools.cache
def _with_stand_ins(kind: Any) -> Any:
    def as_plain_field(field: Any, _protocol: int) -> Any:
        return kind, (field.domain, field.ndarray)

    members = {"ndarray": _StandIn(), "array_ns": _StandIn(), "__reduce_ex__": as_plain_field}
    return type(kind.__name__, (kind,), members)


class _Maxima:
    """Stands for the array and its library in `maximum(max(array[a:b, :].ravel()), earlier)`."""

    def __init__(self, field: Any) -> None:
        self.state: Any = None
        """The diagnostic state that gets the result."""
        self._field, self._library = weakref.ref(field), field.array_ns
        self._cells: slice | None = None
        self._rows: list[Any] = []
        self._results: list[weakref.ref[_Result]] = []

    def __getitem__(self, index: tuple[slice, slice]) -> "_Maxima":
        if index[0] != self._cells:
            self._finish()
            field: Any = self._field()
            self._cells, self._source = index[0], field[index]
            shape = (_ROWS, self._source.shape[0])
            self._array = self._library.empty(shape, field.dtype.scalar_type)
            columns = common.Domain(self._source.domain[0])
            self._rows = [common._field(row, domain=columns) for row in self._array]
        return self

    def ravel(self, order: str) -> "_Maxima":
        return self

    def max(self, array: "_Maxima") -> "_Maxima":
        return self

    def maximum(self, new: "_Maxima", earlier: Any) -> "_Result":
        recording = active[threading.get_ident()]
        if self._results and earlier is self._results[-1]() and earlier.rows < _ROWS:
            start, rows = earlier.start, earlier.rows + 1
        else:
            self._finish()
            start, rows = _known(earlier), 1
            self._array.fill(-float("inf"))
        if not recording.assign(self._rows[rows - 1], self._source, is_maximum=True):
            self._rows[rows - 1].ndarray[...] = self._source.ndarray.max(axis=1)
        result = _Result(self, start, rows)
        self._results.append(weakref.ref(result))
        recording.afterwards[id(self.state)] = functools.partial(self._hand_over, self.state)
        return result

    def value(self, start: Any, rows: int) -> Any:
        _launch(self._rows[:rows])
        return self._library.maximum(self._array[:rows].max(), start)

    def _finish(self) -> None:
        """Afterwards the rows are free."""
        for result in self._results:
            _known(result())
        _launch(self._rows[: len(self._results)])
        self._results.clear()

    def _hand_over(self, state: Any) -> None:
        state.max_vertical_cfl = _known(state.max_vertical_cfl)
        self.state = None


class _Result:
    """The maximum so far. Code inside the step that uses it gets its value."""

    def __init__(self, maxima: _Maxima, start: Any, rows: int) -> None:
        self._maxima, self.start, self.rows = maxima, start, rows

    @functools.cached_property
    def value(self) -> Any:
        return self._maxima.value(self.start, self.rows)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.value, name)


def _launch(rows: list[Any]) -> None:
    for recording in list(active.values()):
        for row in rows:
            recording.look(row, False)


def _known(value: Any) -> Any:
    return value.value if isinstance(value, _Result) else value


def _passing_on(name: str) -> Any:
    return lambda result, *given, **keywords: getattr(result.value, name)(*given, **keywords)


# Python looks these up on the class.
_SPECIAL = "array getitem float bool format str repr abs neg lt le eq ne gt ge"
_ARITHMETIC = "add radd sub rsub mul rmul truediv rtruediv pow rpow"
for _name in f"{_SPECIAL} {_ARITHMETIC}".split():
    setattr(_Result, f"__{_name}__", _passing_on(f"__{_name}__"))
