"""One time step in which the dycore's rare branches run.

As a script, this checks every program call of that step against GTFN, then writes the state that
GTFN alone computes to the file that is its argument.
"""

import sys
from pathlib import Path

import gt4py.next as gtx
import numpy as np

import bise
from bise.experiments.case import Case
from bise.experiments.wave import BaroclinicWave

IAU = {"is_iau_active": True, "iau_wgt_dyn": 0.02}
SECOND_ORDER_DAMPING = {"second_order_divdamp_factor": 0.008}


def pattern(field, amplitude):
    points, levels = np.indices(field.shape)
    return amplitude * np.sin(0.002 * points + 0.2 * levels)


def perturbed(wave, backend):
    """A case with updrafts of 60 m/s, and with analysis increments."""
    case = Case(wave, backend, iau_init=True)
    w = case.states.current.w
    w.ndarray[...] += pattern(w, 60.0) * np.sin(np.linspace(0, np.pi, w.shape[1])) ** 2
    for name, amplitude in {"normal_wind": 1.0, "rho": 1e-3, "exner": 1e-4}.items():
        increment = getattr(case.diagnostics, f"{name}_iau_increment")
        increment.ndarray[...] = pattern(increment, amplitude)
    return case


def step(case, options):
    case.dycore(**options)
    case.diffusion()
    return case


def main(target):
    wave = BaroclinicWave(Path(__file__).parents[1] / "data/regional_small.nc", 40, mountains=True)
    step(perturbed(wave, bise.cross_check(bise.cpu, gtx.gtfn_cpu)), IAU | SECOND_ORDER_DAMPING)
    print("Every call agrees with GTFN.")
    # Against itself, because a cross-check compiles only the variants that are called.
    gtfn = bise.cross_check(gtx.gtfn_cpu, gtx.gtfn_cpu)
    columns = {}
    case = step(perturbed(wave, gtfn), IAU | SECOND_ORDER_DAMPING)
    for name, values in case.prognostics().items():
        index = np.linspace(0, len(values) - 1, 160).astype(np.int32)
        columns |= {name: values[index], f"{name}_index": index}
    np.savez_compressed(target, **columns)


if __name__ == "__main__":
    main(sys.argv[1])
