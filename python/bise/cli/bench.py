"""`bise bench`."""

from bise.bench.request import Request
from bise.cli import options

HELP = """Time ICON4Py's dynamical core and diffusion.

Steps a baroclinic wave from a grid alone, then prints each program's time, the bytes that it must
move, its share of the copy bandwidth and its launches. Fails if the state does not stay finite or
the backends disagree."""


@options.with_case
def command(request: Request, backend: options.Backends = None) -> None:
    launched = options.enter_production()

    from bise.bench import report, run

    grid, levels, names = request.grid or "R2B4", request.levels or 80, options.split(backend)
    report.show(run.run(grid, levels, names, mountains=request.mountains, launched=launched))
