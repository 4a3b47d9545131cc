"""Times captured calls against their floors.

That happens in another process. A kernel that crashes takes the process or its GPU context with
it, and a new one goes on with the remaining calls.
"""

import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import os
import signal
import statistics
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from bise import _core, toolchain
from bise._core import BiseError
from bise.bench import devices, rates
from bise.screening.captures import Call
from bise.screening.replay import Compiled, Replay

# Seconds for which a GPU is held while the kernels are queued. The next is tried if it ran out.
_LEADS = (5e-4, 5e-3, 5e-2)


class Options(NamedTuple):
    backend: str
    """`cpu` or `gpu`."""
    schedule: str
    samples: int


@dataclasses.dataclass(frozen=True)
class Machine:
    name: str
    copy_bandwidth: float
    arithmetic_rate: float


@dataclasses.dataclass(frozen=True)
class Floor:
    seconds: float
    bound: Literal["bytes", "arithmetic"]
    bytes: int
    operations: float


@dataclasses.dataclass(frozen=True)
class Timing:
    samples: list[float]
    floor: Floor
    launches: int

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)

    @property
    def ratio(self) -> float | None:
        """None for a call that has nothing to do."""
        return self.seconds / self.floor.seconds if self.floor.seconds else None


def floor(program: _core.Inspection, machine: Machine) -> Floor:
    moved = program.bytes_read + program.bytes_written
    moving = moved / machine.copy_bandwidth
    computing = program.operations / machine.arithmetic_rate
    bound: Literal["bytes", "arithmetic"] = "arithmetic" if computing > moving else "bytes"
    return Floor(max(moving, computing), bound, moved, program.operations)


def time_all(
    calls: Mapping[str, Call], options: Options, machine: Machine | None = None
) -> tuple[Machine, dict[str, Timing | str]]:
    """Each call's timing, or the cause of its failure. The machine is measured unless given."""
    context = multiprocessing.get_context("spawn")
    outcomes: dict[str, Timing | str] = {}
    while machine is None or len(outcomes) < len(calls):
        left = {label: call for label, call in calls.items() if label not in outcomes}
        receiver, sender = context.Pipe(duplex=False)
        arguments = (sender, list(left.values()), options, machine)
        worker = context.Process(target=_work, args=arguments, daemon=True)
        worker.start()
        sender.close()
        messages: list[Machine | Timing | str] = []
        with receiver, contextlib.suppress(EOFError):
            while True:
                messages.append(receiver.recv())
        worker.join()
        ending = _ending(worker.exitcode)
        if not messages or not isinstance(messages[0], Machine):
            raise BiseError(messages[0] if messages else f"while compiling, {ending}")
        machine = messages[0]
        found = [each for each in messages if not isinstance(each, Machine)]
        if worker.exitcode:
            found.append(ending)
        outcomes |= zip(left, found, strict=False)
    return machine, outcomes


def _ending(status: int | None) -> str:
    cause = signal.strsignal(-status) if status and status < 0 else f"status {status}"
    return f"the process ended: {cause}"


def _work(sender: Connection, calls: list[Call], options: Options, machine: Machine | None) -> None:
    """Sends the machine, then an outcome for each call. It stops early if the GPU is lost."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    backend, schedule, samples = options
    try:
        device = devices.of_kind(backend)
        if backend == "gpu":
            toolchain.nvrtc_path()  # Without it every call would fail alike.
        machine = machine or Machine(
            device.name, device.copy_bandwidth(), rates.arithmetic_rate(device)
        )
    except (RuntimeError, MemoryError) as error:
        sender.send(str(error))
        return
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        # The longest first, so that none of them is left to run alone at the end.
        by_length = sorted(enumerate(calls), key=lambda each: -len(each[1].ir))
        futures = {n: threads.submit(Compiled, call, backend, schedule) for n, call in by_length}
    sender.send(machine)
    for number in range(len(calls)):
        try:
            sender.send(_time(futures[number].result(), device, machine, samples))
        except Exception as error:
            sender.send(str(error) or type(error).__name__)
            try:
                device.synchronize()
            except RuntimeError:
                return


def _time(compiled: Compiled, device: devices.Device, machine: Machine, samples: int) -> Timing:
    replay = Replay(compiled)
    before = _core.counters()[0]
    replay.run()  # It loads the kernels, and allocates their scratch memory.
    launches = _core.counters()[0] - before
    seconds = [sample(replay, device) for _ in range(samples)]
    return Timing(seconds, floor(compiled.program.inspect(), machine), launches)


def sample(
    replay: Replay, device: devices.Device, routine: _core.RawRoutine | None = None
) -> float:
    for lead in _LEADS:
        replay.restore()
        device.flush_caches()
        device.hold(lead)
        begin = device.mark()
        replay.run(routine)
        end = device.mark()
        if device.kind == "cpu" or not device.has_reached(begin):
            break
    return device.seconds_between(begin, end)
