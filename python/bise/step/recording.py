"""The whole steps that are under way, and what tells them about calls and looks."""

import functools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bise import _core, fields, toolchain
from bise.patches.gt4py import looks

active: dict[int, "Recording"] = looks.active
"""By thread."""


class Recording:
    def __init__(self, steps: _core.Steps) -> None:
        self.core = _core.Recording(steps, fields.describe)
        # They must live until the work is launched.
        self.streams: dict[int, Any] = {}
        self.last_stream: Any = None
        self.afterwards: dict[int, Callable[[], None]] = {}
        """What runs when the step has ended and its work is launched, by its owner's identity."""

    def _stream(self) -> int:
        return int(toolchain.cupy().cuda.get_current_stream().ptr) if self.streams else 0

    def look(self, field: Any, escapes: bool) -> None:
        self.core.look(field, escapes, self._stream())

    def assign(self, target: Any, source: Any, is_maximum: bool = False) -> bool:
        """Records a copy, a fill or a maximum, and says whether it could."""
        # Other threads' steps would have to give way to it.
        return len(active) == 1 and self.core.assign(target, source, is_maximum, self._stream())

    def send(self, given: Sequence[Any], received: Sequence[Any] = ()) -> bool:
        """Packs an exchange's buffers as part of the plan, and says whether it could.

        Messages may then arrive in `received`.
        """
        return len(active) == 1 and self.core.send(given, self._stream(), received)

    def receive(self, given: Sequence[Any]) -> bool:
        """Unpacks an exchange's buffers as part of the plan, and says whether it could."""
        return len(active) == 1 and self.core.receive(given, self._stream())

    def look_at_all(self) -> None:
        self.core.look_at_all(self._stream())

    def end(self, scratch: list[Any] | None) -> None:
        self.core.end(scratch, self._stream())


def current() -> Recording | None:
    """This thread's."""
    return active.get(threading.get_ident())


def _launch_all() -> None:
    for recording in list(active.values()):
        recording.look_at_all()


# Work that is pending at a fork would run in both processes. The child's calls run plain, since it
# may exit without returning from the step.
os.register_at_fork(before=_launch_all, after_in_child=active.clear)


def record(
    executable: _core.Executable,
    args: Sequence[Any],
    offset_provider: Mapping[str, Any],
    is_gpu: bool,
) -> bool:
    """Records a call in its thread's whole step, if there is one. Other threads' give way to it."""
    own, device, address = active.get(threading.get_ident()), 0, 0
    if is_gpu:
        current_device, current_stream = _cuda()
        stream = current_stream(device := current_device())
        address = stream.ptr
        if own is not None and stream is not own.last_stream:
            own.streams[id(stream)] = own.last_stream = stream
    if own is None or len(active) > 1:
        for other in list(active.values()):
            if other is not own:
                other.core.give_way(executable, args, offset_provider, device, address)
    if own is None:
        return False
    own.core.call(executable, tuple(args), offset_provider, device, address)
    return True


@functools.cache
def _cuda() -> tuple[Callable[[], int], Callable[[int], Any]]:
    cuda = toolchain.cupy().cuda
    return cuda.runtime.getDevice, cuda.get_current_stream
