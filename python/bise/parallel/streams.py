"""Orders CuPy's current stream, on which all of Bise's GPU work runs, with other streams."""

from typing import Any

from bise import toolchain


def mark() -> Any:
    """An event at the end of the work that the current stream has been given."""
    event = toolchain.cupy().cuda.Event(disable_timing=True)
    event.record()
    return event


def follow(stream: int) -> None:
    """The current stream's next work waits for all that `stream` has been given."""
    _order(stream, toolchain.cupy().cuda.get_current_stream().ptr)


def precede(stream: int) -> None:
    """The next work of `stream` waits for all that the current stream has been given."""
    _order(toolchain.cupy().cuda.get_current_stream().ptr, stream)


def is_idle(stream: int | None = None) -> bool:
    """Whether all that it has been given has ended. Without one, the current stream is asked."""
    cuda = toolchain.cupy().cuda
    return not cuda.runtime.streamQuery(cuda.get_current_stream().ptr if stream is None else stream)


def address(stream: Any) -> int:
    """Of one of CuPy's streams, or of any that follows CUDA's stream protocol."""
    return int(stream.ptr if hasattr(stream, "ptr") else stream.__cuda_stream__()[1])


def _order(first: int, second: int) -> None:
    if first != second:
        cuda = toolchain.cupy().cuda
        event = cuda.Event(disable_timing=True)  # The driver keeps it until the wait has ended.
        cuda.runtime.eventRecord(event.ptr, first)
        cuda.runtime.streamWaitEvent(second, event.ptr)
