"""A model, not a measurement: the dycore's time step on many GPUs, with and without overlap.

    python scaling.py GRID.nc --ranks 4 16 64

The halos are real, from `halos.py`. The step without messages lies on a line through two parts that
an H100 has run, and a smaller part counts as the smaller of those, since the host sets its pace. An
exchange takes a latency and its bytes at the link's rate. The model knows nothing of congestion, of
GHEX's own work, or of ranks out of step.
"""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from halos import POINTS, divide

DOCS = Path(__file__).parents[1] / "docs"


def figure(page: str, row: str, column: int) -> float:
    """From the first row with that heading in the manual's tables."""
    for line in (DOCS / page).read_text("utf-8").splitlines():
        cells = [cell.strip(" `") for cell in line.split("|")[1:]]
        if cells and cells[0] == row:
            return float(cells[column])
    raise SystemExit(f"docs/{page} has no row '{row}'")


# The regional grid and its time step, for which the manual has milliseconds.
CELLS, LEVELS, SUBSTEPS = 43_912, 80, 5
# A substep's exchanges: their points, their fields, and the time of the program that writes those.
EXCHANGES = [
    (points, fields, figure("performance.md", writer, 2))
    for points, fields, writer in (
        ("edges", 2, "compute_rho_theta_pgrad_and_update_vn"),
        ("cells", 2, "vertically_implicit_solver_at_predictor_step"),
        ("edges", 1, "apply_divergence_damping_and_update_vn"),
        ("cells", 3, "vertically_implicit_solver_at_corrector_step"),
    )
]
# The parts that were timed with a link that takes no time: without overlap, and with it.
SMALL, LARGE = 10_641, 41_780
ALONE_MS = {
    cells: np.array([figure("cluster.md", f"{cells:,}", column) for column in (3, 4)])
    for cells in (SMALL, LARGE)
}
# From an arrival until the host has launched more work. It is fitted to the manual's delays.
REACTION_MS = 0.085
# The ranks whose halos are built. Each takes about a second.
SAMPLE = 4


def step(cells: int, travels_ms: Sequence[float]) -> tuple[float, ...]:
    """Milliseconds of messages, and of the step without overlap and with it."""
    cells = max(cells, SMALL)
    serial, overlapped = ALONE_MS[SMALL] + (ALONE_MS[LARGE] - ALONE_MS[SMALL]) * (
        (cells - SMALL) / (LARGE - SMALL)
    )
    for travel, (_, _, writer_ms) in zip(travels_ms, EXCHANGES, strict=True):
        overlapped += max(0.0, SUBSTEPS * (travel + REACTION_MS) - writer_ms * cells / CELLS)
    messages = SUBSTEPS * sum(travels_ms)
    return messages, serial + messages, overlapped


def predict(part: Any, options: argparse.Namespace) -> tuple[float, ...]:
    sizes = (
        np.count_nonzero(~part.owner_mask(POINTS[points])) * fields * LEVELS * 8
        for points, fields, _ in EXCHANGES
    )
    travels = [options.latency / 1e3 + size / options.rate / 1e6 for size in sizes]
    return step(len(part.owner_mask(POINTS["cells"])), travels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Models the dycore's step on several GPUs.")
    parser.add_argument("grid", help="an ICON grid file")
    parser.add_argument("--ranks", type=int, nargs="+", default=[4, 16, 64])
    # CSCS's results of OSU's benchmarks between the GPUs of two nodes of Alps.
    parser.add_argument("--latency", type=float, default=22, help="microseconds")
    parser.add_argument("--rate", type=float, default=24, help="GB/s")
    options = parser.parse_args()
    print("A model, in ms for each time step:\nGPUs  messages  no overlap  overlap")
    for ranks in options.ranks:
        parts = itertools.islice(divide(options.grid, ranks), SAMPLE)
        times = np.max([predict(part, options) for part in parts], axis=0)
        print("{:4} {:9.2f} {:11.2f} {:8.2f}".format(ranks, *times))
