"""Makes the dycore's maximum of the vertical CFL number part of a whole step's plan.

ICON4Py takes it with the array library, from a field's raw array, which would cut the plan there.
So inside a whole step those lines get a stand-in for both. The plan reduces the field along its
columns, in the kernel that computes it. The array library finishes when the step has ended, or
when other code reads `max_vertical_cfl`, which thus gets just what plain execution would give it.
"""

import copy
import functools
import importlib
import math
import sys
import threading
import weakref
from types import FrameType
from typing import Any, ClassVar

from gt4py.next import common

from bise.patches import Patch
from bise.patches.gt4py.looks import active
from bise.patches.icon4py import DYCORE, scratch

_VELOCITY = "icon4py.model.atmosphere.dycore.velocity_advection"
_STATES = "icon4py.model.common.states.nonhydro_states"
_RESULT = "max_vertical_cfl"
_GOES_ON = "_bise_goes_on"

PATCH = Patch(
    "ICON4Py",
    "take the CFL maximum in the plan",
    expects={f"{_STATES}:DiagnosticStateNonHydro": _RESULT},
    sources={DYCORE: scratch.PATCH.sources[DYCORE]},
)


def install(velocity: Any) -> None:
    """For the velocity advection of a dycore whose source is the one that was checked."""
    field = velocity._vertical_cfl
    if "_maximum" not in vars(field) and PATCH.fits(_STATES):
        _hooked_state()
        cells = slice(velocity._start_cell_lateral_boundary_level_4, velocity._end_cell_halo)
        vars(field)["_maximum"] = _Maximum(field[cells, :])
        object.__setattr__(field, "__class__", _with_stand_ins(field.__class__))


class Relay:
    """A state that lasts, for a caller that makes a new one for each substep.

    A plan's maximum stays unfinished in it until the last substep.
    """

    def __init__(self, state: Any, start: Any) -> None:
        self.state: Any = state.__class__.__new__(state.__class__)
        vars(self.state)[_RESULT] = start

    def take_fields(self, state: Any, *, goes_on: bool) -> None:
        own = vars(self.state)
        own.update(vars(state), **{_RESULT: own[_RESULT], _GOES_ON: goes_on})


class _Maximum:
    """Stands for the array and its library in `maximum(max(array[a:b, :].ravel()), earlier)`.

    A state holds it in place of the result, until that is needed.
    """

    unseen: ClassVar[Any] = None
    """The last result that a state has got, until other code than those lines reads it."""

    def __init__(self, source: Any) -> None:
        self._source, self._library = source, source.array_ns
        self._array = self._library.empty(source.shape[0], source.dtype.scalar_type)
        self._columns = common._field(self._array, domain=common.Domain(source.domain[0]))
        self._state: weakref.ref[Any] | None = None
        self._start: Any = None
        self._is_clear = False
        self.thread: int | None = None

    def __getitem__(self, _index: Any) -> "_Maximum":
        return self

    def ravel(self, order: str) -> "_Maximum":
        return self

    def max(self, _array: "_Maximum") -> "_Maximum":
        return self

    def maximum(self, _new: "_Maximum", earlier: Any) -> "_Maximum":
        self.thread = threading.get_ident()
        recording = active[self.thread]
        if earlier is not self:
            self._hand_over()
            self._clear()
            # An owner may change it before it is used.
            self._start = earlier if earlier is _Maximum.unseen else copy.copy(earlier)
            self._state = weakref.ref(sys._getframe(1).f_locals["diagnostic_state"])
        self._is_clear = False
        if not recording.assign(self._columns, self._source, is_maximum=True):
            self._launch()
            self._library.maximum(self._array, self._source.ndarray.max(axis=1), out=self._array)
        recording.afterwards[id(self)] = self._finish
        return self

    def value(self) -> Any:
        self._launch()
        return self._library.maximum(self._array.max(), self._start)

    def _launch(self) -> None:
        """`ndarray` would make later calls launch at once, too."""
        for recording in list(active.values()):
            recording.look(self._columns, False)

    def _clear(self) -> None:
        if not self._is_clear:
            self._launch()
            self._array.fill(-math.inf)
            self._is_clear = True

    def _finish(self) -> None:
        """A GPU is busy now, and would wait for the clearing at the start of the next step."""
        if self._state and getattr(self._state(), _GOES_ON, False):
            return
        self._hand_over()
        self._clear()

    def _hand_over(self) -> None:
        state = self._state and self._state()
        if state is not None and vars(state)[_RESULT] is self:
            vars(state)[_RESULT] = _Maximum.unseen = self.value()


def _maximum_for(caller: FrameType) -> _Maximum | None:
    """If the caller is one of those lines, in a whole step."""
    if caller.f_globals.get("__name__") != _VELOCITY or threading.get_ident() not in active:
        return None
    given = caller.f_locals
    if type(given.get("diagnostic_state")) is not _hooked_state():
        return None
    found: _Maximum | None = vars(given["self"]._vertical_cfl).get("_maximum")
    return found


class _StandIn:
    """An attribute of the field, which is another thing for those lines alone."""

    def __set_name__(self, owner: Any, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, field: Any, kind: Any = None) -> Any:
        if (maximum := _maximum_for(sys._getframe(1))) is not None:
            return maximum
        return getattr(super(self._owner, kind if field is None else field), self._name)


@functools.cache
def _with_stand_ins(kind: Any) -> Any:
    def as_plain_field(field: Any, _protocol: int) -> Any:
        return kind, (field.domain, field.ndarray)

    members = {"ndarray": _StandIn(), "array_ns": _StandIn(), "__reduce_ex__": as_plain_field}
    return type(kind.__name__, (kind,), members)


def _get_result(state: Any) -> Any:
    held = vars(state)[_RESULT]
    if held is _Maximum.unseen and _maximum_for(sys._getframe(1)) is None:
        _Maximum.unseen = None
    if not isinstance(held, _Maximum) or held is _maximum_for(sys._getframe(1)):
        return held
    value = held.value()
    # The reader may change it in place. Another thread's value may be outdated by now.
    if held.thread == threading.get_ident():
        _set_result(state, value)
    return value


def _set_result(state: Any, value: Any) -> None:
    vars(state)[_RESULT] = value


@functools.cache
def _hooked_state() -> Any:
    """The class of the diagnostic state, which from now on lets no `_Maximum` out."""
    kind = importlib.import_module(_STATES).DiagnosticStateNonHydro
    setattr(kind, _RESULT, property(_get_result, _set_result))
    kind.__getstate__ = lambda state: vars(state) | {_RESULT: getattr(state, _RESULT)}
    return kind
