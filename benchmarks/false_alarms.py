"""How often `bise compare` cries wolf, and how often it catches a 10 % slowdown.

Each comparison takes three processes that time one stencil as `bise bench --stencil` does: a
baseline, an identical one, and one in which a delay on the device follows each call. They are
forked once the model is set up. Each then opens the device, places its own copy of the fields and
loads its kernels.

    python -OO benchmarks/false_alarms.py FOLDER --experiment mch_icon-ch1_medium --backend gpu

Records that FOLDER already has are kept, so a study can be continued, or just judged again.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path

# GT4Py's workers would open the GPU here, and then no child could.
os.environ["GT4PY_BUILD_JOBS_MODE"] = "serial"

from bise import results
from bise.bench import provenance, setup
from bise.bench.request import Request

SLOWDOWN = 0.10
SECONDS = 0.25
ROLES = ("baseline", "identical", "slowed")


def main() -> None:
    parser = argparse.ArgumentParser(description="False alarms and catches of 'bise compare'.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--experiment", default="mch_icon-ch1_medium")
    parser.add_argument(
        "--stencil", default="compute_averaged_vn_and_fluxes[at_first_substep=False]"
    )
    parser.add_argument("--backend", default="gpu")
    parser.add_argument("--comparisons", type=int, default=100)
    parser.add_argument("--processes", type=int, default=4, help="how many start side by side")
    parser.add_argument("--lock", type=Path, help="held while timing [default: FOLDER/lock]")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.folder.mkdir(parents=True, exist_ok=True)
    options.lock = options.lock or options.folder / "lock"

    files = [
        [options.folder / f"{number:03}-{role}.json" for role in ROLES]
        for number in range(options.comparisons)
    ]
    if missing := [file for three in files for file in three if not file.exists()]:
        measure(options, missing)
    judge(files, "device" if options.backend.endswith("gpu") else "wall")


def measure(options: argparse.Namespace, files: list[Path]) -> None:
    site = setup.prepare(Request(options.experiment), ["cpu"], [options.stencil])
    from bise.bench import calls

    case = site.case(site.choices[0], on_demand=True)
    label = calls.select(calls.of_step(case), [options.stencil])[0].label
    Process.options, Process.facts = options, site.facts

    def stop_at(call: calls.Call) -> None:
        if call.label == label and Process.call is None:
            Process.call = call
            with multiprocessing.get_context("fork").Pool(options.processes, None, (), 1) as pool:
                delay = pool.apply(calibrate)
                pool.map(functools.partial(record, delay), files, chunksize=1)

    calls.visit(case, stop_at)


class Process:
    """One forked process. It inherits the class's attributes."""

    options: argparse.Namespace
    facts: dict[str, object]
    call = None

    def __init__(self) -> None:
        from bise.bench import backends, stencils

        (self.choice,) = backends.choose([self.options.backend])
        self.stencil = stencils.Stencil(self.call, self.choice)

    def sample(self, delay: float) -> dict[str, list[float]]:
        from bise.bench import sampling

        device = self.choice.device
        wait: Callable[[float], None] = device.hold if device.kind == "gpu" else spin

        def work() -> None:
            self.stencil.run()
            if delay:
                wait(delay)

        subject = sampling.Subject(device, self.stencil.restore, {"call": work})
        subject.sample()  # Loads the kernels that flush and wait, before the lock is taken.
        with sampling.exclusively(self.options.lock):
            sampling.interleave([subject], 0.01, SECONDS)
        if subject.failure:
            raise RuntimeError(subject.failure)
        return vars(subject.series["call"])


def spin(seconds: float) -> None:
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def calibrate() -> float:
    """The delay that adds the slowdown, given that starting it takes time too."""
    process = Process()
    clock = "device" if process.choice.device.kind == "gpu" else "wall"

    def seconds(delay: float) -> float:
        return statistics.median(statistics.median(process.sample(delay)[clock]) for _ in range(3))

    plain = seconds(0)
    wanted = SLOWDOWN * plain
    return min(wanted, max(wanted / 2, 2 * wanted - (seconds(wanted) - plain)))


def record(delay: float, file: Path) -> None:
    process = Process()
    samples = process.sample(delay if file.stem.endswith("slowed") else 0)
    result = {"kind": "stencil", "name": process.call.name, "variant": process.call.variant or None}
    case = provenance.case_facts(process.facts) | {
        "backend": process.choice.name,
        "device": process.choice.device.kind,
        "results": [result | {"bounds": process.stencil.bounds} | samples],
    }
    results.save({"cases": [case]}, file=file, history=False)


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
