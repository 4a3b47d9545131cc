"""The IR of every variant that ICON4Py's granules compile, whether or not a step calls it."""

import collections

from gt4py.next.otf import arguments
from icon4py.model.atmosphere.tracer_advection import tracer_advection as advection
from icon4py.model.atmosphere.tracer_advection import tracer_advection_states as states
from icon4py.model.common import dimension as dims
from icon4py.model.common.utils import data_allocation

import rare_branches
from bise import backend
from bise.experiments.wave import BaroclinicWave
from bise.upstream import atmosphere, microphysics


class _Variant(backend.Program):
    def __init__(self, recorder, definition):
        super().__init__(backend.read(definition), "cpu")
        self.recorder = recorder
        statics = definition.args.argument_descriptor_contexts.get(arguments.StaticArg, {})
        self.statics = {
            name: each.value for name, each in statics.items() if hasattr(each, "value")
        }
        self.calls = {}

    def load(self):
        return self

    def run(self, args, offset_provider):
        ir = self.executable.inspect(args, offset_provider).ir
        self.calls.setdefault(ir, (args, offset_provider))
        if self.recorder.runs:
            super().run(args, offset_provider)


class Recorder:
    """Its backend is `bise.cpu` while `runs` holds, and otherwise computes nothing."""

    def __init__(self, runs):
        self.runs = runs
        self._variants = collections.defaultdict(list)
        self.backend = backend.make("bise_recorder", self._add)

    def _add(self, definition):
        variant = _Variant(self, definition)
        self._variants[variant.executable.name].append(variant)
        return variant

    def programs(self):
        """IR by label. A variant that was not called takes the arguments of one that was."""
        found, uncalled = collections.defaultdict(dict), []
        for name, variants in self._variants.items():
            calls = [call for variant in variants for call in variant.calls.values()]
            if not calls:
                uncalled.append(name)
                continue
            for variant in variants:
                flags = ",".join(
                    f"{flag}={value}"
                    for flag, value in variant.statics.items()
                    if any(other.statics.get(flag) != value for other in variants)
                )
                irs = variant.calls or [variant.executable.inspect(*calls[0]).ir]
                found[f"{name}[{flags}]" if flags else name] |= dict.fromkeys(irs)
        if uncalled:
            raise RuntimeError(f"nothing calls {', '.join(uncalled)}")
        return {
            label + (f"#{number}" if number > 1 else ""): ir
            for label, irs in found.items()
            for number, ir in enumerate(irs, start=1)
        }


def of_all_granules(wave, case, recorder):
    """IR by label. `case` is on the recorder's backend, before its first step."""
    recorder.runs = False
    rare_branches.step(case, rare_branches.IAU | rare_branches.SECOND_ORDER_DAMPING)
    case.granules.solve_nonhydro.p_test_run = True
    case.substep(0)
    case.granules.diffusion.run(case._diffusion, case.states.current, 1.0, initial_run=True)
    _advect(recorder.backend, wave.grid(recorder.backend), case)
    columns = microphysics.Columns(recorder.backend, wave.cells, wave.levels)
    air = atmosphere.make("clear", wave.cells, wave.levels)
    for set_up in microphysics.MUPHYS.values():
        set_up(columns)(air)
    return recorder.programs()


def _advect(on, grid, case):
    def zeros(*axes, more=0):
        return data_allocation.zero_field(grid, *axes, extend={dims.KDim: more}, allocator=on)

    cell, edge, level = dims.CellDim, dims.EdgeDim, dims.KDim
    dycore = case.granules.solve_nonhydro
    static = {
        "interpolation_state": states.AdvectionInterpolationState(
            zeros(cell, dims.C2EDim),
            zeros(edge, dims.E2C2EDim),
            zeros(edge, dims.E2CDim),
            zeros(edge, dims.E2CDim),
        ),
        "least_squares_state": states.AdvectionLeastSquaresState(
            zeros(cell, dims.C2E2CDim), zeros(cell, dims.C2E2CDim)
        ),
        "metric_state": states.AdvectionMetricState(
            zeros(level), zeros(level), zeros(level), zeros(cell, level)
        ),
        "edge_params": dycore._edge_geometry,
        "cell_params": dycore._cell_params,
    }
    step = {
        "diagnostic_state": states.initialize_advection_diagnostic_state(grid, on),
        "prep_adv": states.AdvectionPrepAdvState(
            zeros(edge, level), zeros(edge, level), zeros(cell, level, more=1)
        ),
        "p_tracer_now": zeros(cell, level),
        "p_tracer_new": zeros(cell, level),
        "dtime": 10.0,
    }
    # ICON's numbers for the horizontal scheme and its limiter, then for the vertical ones.
    for numbers in [(2, 4, 3, 1), (0, 0, 3, 0), (0, 0, 1, 0), (2, 0, 0, 0), (0, 0, 0, 0)]:
        kinds = (
            advection.HorizontalAdvectionType,
            advection.HorizontalAdvectionLimiter,
            advection.VerticalAdvectionType,
            advection.VerticalAdvectionLimiter,
        )
        config = advection.AdvectionConfig(*(k(n) for k, n in zip(kinds, numbers, strict=True)))
        granule = advection.convert_config_to_advection(
            config=config, grid=grid, backend=on, exchange=case.exchange, **static
        )
        for _ in ("odd", "even"):
            granule.run(**step)


def from_scratch(data):
    """What the test finds, without compiling or computing a step."""
    wave = BaroclinicWave(data / "regional_small.nc", 40, mountains=True)
    recorder = Recorder(runs=False)
    return of_all_granules(wave, rare_branches.perturbed(wave, recorder.backend), recorder)
