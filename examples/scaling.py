"""A model, not a measurement: the dycore's time step on many GPUs, with and without overlap.

    python scaling.py GRID.nc --ranks 4 16 64

The halos are real, from `halos.py`. Kernel times are an H100's, scaled by the number of cells. An
exchange takes a latency and its bytes at the link's rate. The host waits for that, so a step takes
at least the host's own time and that of all exchanges. The model knows nothing of congestion, of
GHEX's own work, or of ranks out of step.
"""

import argparse
import itertools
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
DEVICE_MS = figure("performance.md", "[whole steps](whole-step.md)", 2)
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
# The step of a rank whose kernels are short and whose link takes no time.
HOST_MS = figure("cluster.md", "0", 3)
# How much dearer a column is in `halo_send` than in its writer.
SCATTERED = 8
# The ranks whose halos are built. Each takes about a second.
SAMPLE = 4


def predict(part: Any, options: argparse.Namespace) -> tuple[float, ...]:
    """Milliseconds of kernels, of messages, and of the step without overlap and with it."""
    scale = len(part.owner_mask(POINTS["cells"])) / CELLS
    serial = overlapped = 0.0
    for points, fields, writer_ms in EXCHANGES:
        is_halo = ~part.owner_mask(POINTS[points])
        size = np.count_nonzero(is_halo) * fields * LEVELS * 8
        travel = SUBSTEPS * (options.latency / 1e3 + size / options.rate / 1e6)
        writer = writer_ms * scale
        serial += travel
        # A rank sends about as much as it receives.
        overlapped += SCATTERED * is_halo.mean() * writer + max(0.0, travel - writer)
    kernels, least = DEVICE_MS * scale, HOST_MS + serial
    return kernels, serial, max(kernels + serial, least), max(kernels + overlapped, least)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Models the dycore's step on several GPUs.")
    parser.add_argument("grid", help="an ICON grid file")
    parser.add_argument("--ranks", type=int, nargs="+", default=[4, 16, 64])
    # CSCS's results of OSU's benchmarks between the GPUs of two nodes of Alps.
    parser.add_argument("--latency", type=float, default=22, help="microseconds")
    parser.add_argument("--rate", type=float, default=24, help="GB/s")
    options = parser.parse_args()
    print("A model, in ms for each time step:\nGPUs  kernels  messages  no overlap  overlap")
    for ranks in options.ranks:
        parts = itertools.islice(divide(options.grid, ranks), SAMPLE)
        times = np.max([predict(part, options) for part in parts], axis=0)
        print("{:4} {:8.2f} {:9.2f} {:11.2f} {:8.2f}".format(ranks, *times))
