"""How often `bise compare` cries wolf, and how often it catches a 10 % slowdown.

Each comparison takes three processes that time one stencil on Bise with the sampler of `bise
bench`: a baseline, an identical one, and one in which a delay on the device follows each call.
The model is set up once, and the call saved. Each process is forked from one that has imported
GT4Py, then opens the device, places its own copy of the fields and loads the kernels.

    python -OO benchmarks/false_alarms.py FOLDER --experiment mch_icon-ch1_medium --backend gpu

Records that FOLDER already has are kept, so a study can be continued, or just judged again.
"""

import argparse
import dataclasses
import functools
import importlib
import multiprocessing
import os
import pickle
import statistics
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bise import results
from bise.bench import devices, provenance, setup
from bise.bench.request import Request

SLOWDOWN = 0.10
SECONDS = 0.25
ROLES = ("baseline", "identical", "slowed")
STENCIL = "compute_averaged_vn_and_fluxes[at_first_substep=False]"
# GT4Py imports these if it can, and once one has opened the GPU, no forked child can.
OPEN_THE_GPU = ("cupy", "dace", "jax", "torch")


@dataclasses.dataclass
class Field:
    """What Bise needs of a field."""

    ndarray: Any
    domain: Any


@dataclasses.dataclass
class Table(Field):
    codomain: Any
    skip_value: int | None


def main() -> None:
    parser = argparse.ArgumentParser(description="False alarms and catches of 'bise compare'.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--experiment", default="mch_icon-ch1_medium")
    parser.add_argument("--stencil", default=STENCIL)
    parser.add_argument("--backend", choices=("gpu", "cpu"), default="gpu")
    parser.add_argument("--comparisons", type=int, default=100)
    parser.add_argument("--processes", type=int, default=4, help="how many start side by side")
    parser.add_argument("--start", choices=("fork", "spawn"), default="fork")
    parser.add_argument("--lock", type=Path, help="held while timing [default: FOLDER/lock]")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    options.lock = options.lock or options.folder / "lock"
    # On the CPU the delay is outside the compiled program, and so not in the device's time.
    options.clock = "device" if options.backend == "gpu" else "wall"

    files = [
        [options.folder / f"{number:03}-{role}.json" for role in ROLES]
        for number in range(options.comparisons)
    ]
    if missing := [file for three in files for file in three if not file.exists()]:
        with tempfile.TemporaryDirectory() as scratch:
            options.call = Path(scratch) / "call"
            measure(options, missing)
    judge(files, options.clock)


def measure(options: argparse.Namespace, files: list[Path]) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as helper:
        helper.submit(save_call, options).result()
    load_call(options.call)
    with multiprocessing.get_context(options.start).Pool(options.processes, None, (), 1) as pool:
        delay = pool.apply(calibrate, [options])
        pool.map(functools.partial(record, options, delay), files, chunksize=1)


def save_call(options: argparse.Namespace) -> None:
    os.environ["GT4PY_BUILD_JOBS_MODE"] = "serial"
    warnings.simplefilter("ignore")
    site = setup.prepare(Request(options.experiment), ["cpu"], [options.stencil])
    from bise import backend
    from bise.bench import stencils

    stencil = stencils.alone(site, site.choices[0], [options.stencil])[0]
    stencil.restore()
    order = "F" if options.backend == "gpu" else "C"

    def plain(value: Any) -> Any:
        if not hasattr(value, "ndarray"):
            return value
        parts = np.asarray(value.ndarray, order=order), value.domain
        is_table = hasattr(value, "skip_value")
        return Table(*parts, value.codomain, value.skip_value) if is_table else Field(*parts)

    def save(program: backend.Program, args: Any, offset_provider: Any) -> None:
        call = {
            "source": program.source,
            "arguments": dict(zip(stencil.call.arguments, map(plain, args), strict=True)),
            "outputs": stencil.call.outputs(),
            "tables": {name: plain(offset_provider[name]) for name in program.executable.offsets},
            "result": {"name": stencil.call.name, "variant": stencil.call.variant or None},
            "case": provenance.case_facts(site.facts),
        }
        options.call.write_bytes(pickle.dumps(call))

    backend.diversion.set(save)
    stencil.run()


@functools.cache
def load_call(file: Path) -> dict[str, Any]:
    sys.modules.update(dict.fromkeys(OPEN_THE_GPU))
    for module in ("bise.backend", "bise.bench.sampling"):
        importlib.import_module(module)
    call = pickle.loads(file.read_bytes())
    del sys.modules["cupy"]
    return call


class Process:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.call = options, load_call(options.call)
        from bise import backend

        on_gpu = options.backend == "gpu"
        self.device = devices.gpu() if on_gpu else devices.host()
        library = importlib.import_module("cupy" if on_gpu else "numpy")

        def place(value: Any) -> Any:
            if not isinstance(value, Field):
                return value
            return dataclasses.replace(value, ndarray=library.array(value.ndarray, order="K"))

        self.arguments = {name: place(each) for name, each in self.call["arguments"].items()}
        self.tables = {name: place(each) for name, each in self.call["tables"].items()}
        self.pristine = {name: place(self.arguments[name]) for name in self.call["outputs"]}
        self.program = backend.load(self.call["source"], options.backend)

    def restore(self) -> None:
        for name, field in self.pristine.items():
            self.arguments[name].ndarray[...] = field.ndarray

    def sample(self, delay: float) -> dict[str, list[float]]:
        from bise.bench import sampling

        def work() -> None:
            self.program.run(list(self.arguments.values()), self.tables)
            if delay:
                (self.device.hold if self.device.kind == "gpu" else spin)(delay)

        subject = sampling.Subject(self.device, self.restore, {"call": work})
        subject.sample()  # Loads the kernels, before the lock is taken.
        self.device.synchronize()
        with sampling.exclusively(self.options.lock):
            sampling.interleave([subject], 0.01, SECONDS)
        if subject.failure:
            raise RuntimeError(subject.failure)
        return {
            clock: getattr(subject.series["call"], clock) for clock in {"wall", self.options.clock}
        }


def spin(seconds: float) -> None:
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def calibrate(options: argparse.Namespace) -> float:
    """The delay that adds the slowdown, given that starting it takes time too."""
    process = Process(options)

    def seconds(delay: float) -> float:
        return min(statistics.median(process.sample(delay)[options.clock]) for _ in range(3))

    plain = seconds(0)
    wanted = SLOWDOWN * plain
    overhead = seconds(wanted) - plain - wanted
    return wanted - min(max(overhead, 0), wanted / 2)


def record(options: argparse.Namespace, delay: float, file: Path) -> None:
    process = Process(options)
    samples = process.sample(delay if file.stem.endswith("slowed") else 0)
    result = process.call["result"] | {"kind": "stencil", "bounds": "static-domain"} | samples
    case = {"backend": options.backend, "device": options.backend, "results": [result]}
    results.save({"cases": [process.call["case"] | case]}, file=file, history=False)


def judge(files: list[list[Path]], clock: str) -> None:
    for role in (1, 2):
        rows = [
            results.compare(str(three[0]), str(three[role]), measure=clock)["rows"][0]
            for three in files
        ]
        ratios = sorted(row["ratio"] for row in rows)
        print(
            f"{ROLES[role]}: of {len(rows)} comparisons, "
            f"{sum(row['verdict'] == 'faster' for row in rows)} say faster, "
            f"{sum(row['verdict'] == 'slower' for row in rows)} slower and "
            f"{sum(row['regression'] for row in rows)} fail as a regression; the ratios run from "
            f"{ratios[0]:.3f} to {ratios[-1]:.3f}, with a median of {statistics.median(ratios):.3f}"
        )


if __name__ == "__main__":
    main()
