"""Measures a device's rate of arithmetic, with a kernel that Bise compiles like any other."""

import statistics

import numpy as np

from bise import _core, toolchain
from bise.bench.devices import Device

# Independent chains, so that no operation waits for the one before it.
_CHAINS = 12
_LINKS = 64
_POINTS = {"cpu": 2**18, "gpu": 2**24}
_REPEATS = 5


def _program(points: int) -> str:
    lines = ["program rate", "axis I", f"field x float64 [I 0..{points} *1]", "%x = load x"]
    for chain in range(_CHAINS):
        lines += [f"%c{chain} = const float64 {chain}", f"%0_{chain} = plus %x, %c{chain}"]
    for link in range(1, _LINKS):
        operation = "multiplies" if link % 2 else "plus"
        lines += [f"%{link}_{c} = {operation} %{link - 1}_{c}, %x" for c in range(_CHAINS)]
    lines.append("%sum0 = neg %x")
    lines += [f"%sum{c + 1} = plus %sum{c}, %{_LINKS - 1}_{c}" for c in range(_CHAINS)]
    lines += [f"field y float64 [I 0..{points} *1]", "statement"]
    return "\n".join([*lines, f"store y [I 0..{points}] %sum{_CHAINS}"])


def arithmetic_rate(device: Device) -> float:
    """Additions and multiplications of float64 each second."""
    points, is_gpu = _POINTS[device.kind], device.kind == "gpu"
    program = _core.RawProgram(_program(points))
    library = toolchain.cupy() if is_gpu else np
    arrays = [library.linspace(0.25, 0.75, points) for _ in "xy"]
    buffers = [(x.data.ptr if is_gpu else x.ctypes.data, x.nbytes) for x in arrays]
    nvrtc, ordinal = (toolchain.nvrtc_path(), arrays[0].device.id) if is_gpu else (None, 0)
    routine = program.compile(device.kind, schedule="", nvrtc=nvrtc, device=ordinal)
    device.synchronize()
    times = []
    for _ in range(_REPEATS):
        begin = device.mark()
        routine.run(buffers, [], library.cuda.get_current_stream().ptr if is_gpu else 0)
        times.append(device.seconds_between(begin, device.mark()))
    return program.inspect().operations / statistics.median(times)
