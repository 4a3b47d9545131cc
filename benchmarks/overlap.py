"""How much of the dycore's halo exchanges is hidden on a rank that has a device to itself.

    mpirun -n 2 python -OO benchmarks/overlap.py R2B5 --delays 0 100 200

Ranks that share a GPU take turns on it, so their traces say nothing of overlap. Here they only set
up together. The first then steps alone, and its messages take the delay and carry nothing, as if
they left from the device's memory over a link of that speed. Its halos keep their first values.
"""

import argparse
import functools
import statistics
import sys
import types
from typing import Any

import bise
from bise import tracing
from bise.bench import devices, measure, relaunch, setup
from bise.bench.request import Request
from bise.parallel import world
from whole_step_identity import positive

_ARRIVED = types.SimpleNamespace(finish=lambda _stream: None, is_ready=lambda: True)
_WARM_UP = 3
_SAMPLES = 15


def cut_off(exchange: Any) -> None:
    """Each field gets a buffer on the device, in which its present halo keeps arriving."""
    make, filled = exchange._buffer, set()

    def own_buffer(dim: Any, _number: int, field: Any) -> Any:
        buffer = make(dim, id(field), field)
        if buffer not in filled:
            buffer._received[...] = field.ndarray[buffer._rows.halo]
            filled.add(buffer)
        return buffer

    exchange._buffer, exchange._is_staged = own_buffer, False
    exchange._post = lambda _dim, _buffers: _ARRIVED


def wall_ms(work: measure.Work, reset: measure.Work, device: devices.Device) -> float:
    samples = []
    for _ in range(_WARM_UP + _SAMPLES):
        reset()
        samples.append(measure.wall_and_host_seconds(work, device)[0])
    return 1e3 * statistics.median(samples[_WARM_UP:])


def report(case: Any, device: devices.Device, delays: list[int]) -> None:
    cut_off(case.exchange)
    reset, whole = functools.partial(case.restore, case.save()), case.as_whole_steps()
    cells = case.states.current.rho.shape[0]
    print(f"The dycore's step in ms, on {device.name}, for {cells:,} cells with the halo:")
    print("delay in µs    plain    whole   traced  kernels  exchanges   hidden")
    for delay in delays:
        case.exchange.delay = delay / 1e6
        plain, planned = (wall_ms(each.dycore, reset, device) for each in (case, whole))
        trace = tracing.record(whole.dycore, before=reset, device=device.kind).data
        kernels = sum(program["kernel_seconds"] for program in trace["programs"])
        under_way = sum(exchange["seconds"] for exchange in trace["exchanges"])
        hidden = sum(exchange["hidden_seconds"] for exchange in trace["exchanges"])
        print(
            f"{delay:11} {plain:8.2f} {planned:8.2f} {1e3 * trace['wall_seconds']:8.2f} "
            f"{1e3 * kernels:8.2f} {1e3 * under_way:10.2f} {hidden / under_way:8.0%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time one rank's dycore behind a slow link.")
    parser.add_argument("grid", help="a global one, as for bise bench --grid")
    parser.add_argument("--levels", type=positive, default=80)
    parser.add_argument("--backend", help="cpu or gpu; gpu if there is one")
    parser.add_argument("--delays", type=int, nargs="+", default=[0, 100, 200], metavar="µs")
    options = parser.parse_args()
    relaunch.enter_production()
    with world.as_one() as ranks:
        if ranks.size < 2:
            parser.error("start it on two ranks or more")
        request = Request(grid=options.grid, levels=options.levels)
        site = setup.prepare(request, [options.backend or devices.default_kind()])
        (choice,) = site.choices
        case = site.case(choice, on_demand=True)
        if ranks.rank == 0:
            report(case, choice.device, options.delays)
        ranks.rest()


if __name__ == "__main__":
    try:
        main()
    except bise.BiseError as error:
        sys.exit(f"error: {error}")
