"""Measures launch latency in fresh processes, and makes a benchmark record of each."""

import json
from typing import Any

import bise
from bise import _core
from bise.bench import child

type Run = dict[str, Any]

_COLD_SAMPLES = 8


def measure(device: int, samples: int) -> Run:
    """In a process of its own, since latency differs more between processes than within one."""
    run: Run = json.loads(child.call(_measure_here, device, samples))
    return run


def _measure_here(device: int, samples: int) -> str:
    return _core.trace.measure_latency(device, samples, _COLD_SAMPLES)


def as_record(run: Run, label: str | None) -> dict[str, Any]:
    timings = [
        {"kind": "command"} | {key: value for key, value in timing.items() if value}
        for timing in run["timings"]
    ]
    return {
        "source": "command",
        "label": label,
        "versions": {"bise": bise.__version__, "cuda_driver": run["driver"]},
        "machine": {"gpu": run["gpu"]},
        "cases": [
            {"experiment": "latency", "backend": "cuda", "device": "gpu", "results": timings}
        ],
    }
