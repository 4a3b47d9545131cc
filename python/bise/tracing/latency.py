"""Measures launch latency in fresh processes, and makes a benchmark record of each."""

import json
import subprocess
import sys
from typing import Any

import bise
from bise import _core

type Run = dict[str, Any]

_COLD_SAMPLES = 8


def measure(device: int, samples: int) -> Run:
    """In a process of its own, since latency differs more between processes than within one."""
    command = [sys.executable, "-m", __name__, str(device), str(samples)]
    child = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if child.returncode:
        last_words = child.stderr.strip().splitlines()[-1:]
        raise bise.BiseError(
            *last_words or [f"the measurement ended with status {child.returncode}"]
        )
    run: Run = json.loads(child.stdout.splitlines()[-1])
    return run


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


if __name__ == "__main__":
    try:
        print(_core.trace.measure_latency(int(sys.argv[1]), int(sys.argv[2]), _COLD_SAMPLES))
    except bise.BiseError as error:
        sys.exit(str(error))
