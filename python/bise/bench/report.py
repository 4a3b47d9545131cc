"""Prints where the granules' time goes: a table of each one's programs, and one for the start."""

from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

from bise import Statistics
from bise.bench import checks
from bise.bench.entrant import STEP, Entrant
from bise.bench.measure import Cost, Traffic
from bise.bench.setup import Site
from bise.bench.whole_steps import Whole

_NOT_COUNTED = "-"
_CLOCKS = ("wall", "device", "host")
_WHOLE_STEP_WIDTH = 112


def show(
    site: Site,
    traffic: dict[str, dict[str, Traffic]],
    entrants: list[Entrant],
    wholes: list[Whole] | None,
) -> None:
    """`traffic` is by granule, then by program. `wholes` is `None` if they were not asked for."""
    # Grid and backend names are the user's text, never markup.
    console = Console(markup=False, emoji=False, highlight=False)
    # A terminal folds long names, and wraps lines rather than lose a figure. A log has no edge.
    least_width = 40 + sum(24 + len(entrant.choice.name) for entrant in entrants)
    least_width = max(least_width, _WHOLE_STEP_WIDTH if wholes else 0)
    console.width = max(console.width, least_width) if console.is_terminal else 1000
    console.print(f"\n{_title(site)}")
    for entrant in entrants:
        bandwidth = f"copy bandwidth {entrant.entry['copy_bandwidth'] / 1e9:,.0f} GB/s"
        console.print(f"{entrant.choice.name}: {entrant.choice.device.name}, {bandwidth}")
    for granule, programs in traffic.items():
        console.print(f"\n{granule.capitalize()}, each time step", style="bold")
        console.print(_granule_table(granule, programs, entrants))
    console.print("A floor is set by bytes, or with * by arithmetic.")
    for entrant in entrants:
        if series := entrant.subject.series.get(STEP):
            wall = _milliseconds(median(series.wall))
            console.print(f"{entrant.choice.name}: {wall} ms for each time step", style="bold")
    for whole in wholes or []:
        console.print(f"\n{whole.choice.name}, plain and as whole steps", style="bold")
        console.print(_whole_step_table(whole))
    console.print("\nStart", style="bold")
    console.print(_start_table(site.factory_compilation, entrants, wholes or []))
    console.print("\nThe state stayed finite.")
    errors = [entrant.check["error"] for entrant in entrants if "error" in entrant.check]
    if errors and len(entrants) > 1:
        console.print(
            f"The backends agree: after {checks.STEPS} steps no field differs by more than "
            f"{max(errors):.1e} of its largest value."
        )
    for whole in wholes or []:
        console.print(
            f"Whole steps on {whole.choice.name} give the bits of plain execution in all "
            f"{len(whole.checksums)} arrays that change and are not scratch."
        )
    if wholes is None and any(map(_is_bise, entrants)):
        console.print("Add --whole-step to time Bise with fusion across the programs as well.")


def _title(site: Site) -> str:
    facts, request = site.facts, site.request
    size = f"{facts['cells']:,} cells, {facts['levels']} levels"
    step = f"time step {facts['time_step']:.3g} s"
    if request.experiment:
        return f"{facts['experiment']} ({facts['grid']}): {size}, {step}"
    ground = "mountains" if request.mountains else "smooth ground"
    return f"{request.grid or facts['grid']}: {size}, {ground}, {step}"


def _table(first: str, *figures: str) -> Table:
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _granule_table(granule: str, traffic: dict[str, Traffic], entrants: list[Entrant]) -> Table:
    headings = [(f"{each.choice.name}\nms", "% of\nfloor", "launches") for each in entrants]
    table = _table("program", "calls", "MB", *(text for group in headings for text in group))

    def typical(entrant: Entrant, program: str) -> Cost:
        costs = entrant.costs[granule, program]
        return Cost(median(cost.seconds for cost in costs), costs[-1].launches)

    def add_row(name: str, work: Traffic, costs: list[Cost]) -> None:
        cells = [name, str(work.calls), f"{work.bytes_moved / 1e6:,.1f}"]
        for entrant, cost in zip(entrants, costs, strict=True):
            moving = work.bytes_moved / entrant.entry["copy_bandwidth"]
            computing = work.operations / entrant.entry["arithmetic_rate"]
            floor, mark = max((moving, ""), (computing, "*" if computing else ""))
            cells += [
                _milliseconds(cost.seconds),
                f"{100 * floor / cost.seconds:.0f}{mark}" if cost.seconds else _NOT_COUNTED,
                str(cost.launches) if _is_bise(entrant) else _NOT_COUNTED,
            ]
        table.add_row(*cells)

    for name in sorted(traffic, key=lambda name: -typical(entrants[0], name).seconds):
        add_row(name, traffic[name], [typical(entrant, name) for entrant in entrants])
    table.add_section()
    walls, returns = [], []
    for entrant in entrants:
        series = entrant.subject.series[granule]
        walls.append(Cost(median(series.wall), entrant.launches[granule]))
        # On a GPU a call returns before the work is done.
        returned = series.host if entrant.choice.device.kind == "gpu" else series.wall
        returns += [_milliseconds(median(returned)), "", ""]
    add_row(f"{granule}, wall clock", Traffic.total(traffic.values()), walls)
    table.add_row("until Python returns", "", "", *returns)
    return table


def _whole_step_table(whole: Whole) -> Table:
    sides = ("\nwhole", "\nratio")
    headings = [text for clock in _CLOCKS for text in (f"{clock}, ms\nplain", *sides)]
    table = _table("", *headings, "kernels\nplain", sides[0])
    for part in whole.parts():
        table.add_row(
            f"{part} substep" if part in ("first", "middle", "last") else part,
            *(cell for clock in _CLOCKS for cell in _side_by_side(whole, part, clock)),
            *(str(side.launches[part]) for side in (whole.plain, whole)),
        )
    return table


def _side_by_side(whole: Whole, part: str, clock: str) -> list[str]:
    """The device's time is only an upper bound for calls that wait for it."""
    cells, times = [], []
    for subject in (whole.plain.subject, whole.subject):
        samples = getattr(subject.series[part], clock)
        times.append(median(samples) if samples else 0)
        bound = "<" if clock == "device" and subject.blocks else ""
        cells.append(bound + _milliseconds(times[-1]) if samples else _NOT_COUNTED)
    return [*cells, f"{times[1] / times[0]:.3f}" if all(times) else _NOT_COUNTED]


def _start_table(factories: Statistics, entrants: list[Entrant], wholes: list[Whole]) -> Table:
    table = _table(
        "", "launch to\nfirst step, s", "Bise compiling,\nCPU-s", "kernels\ncompiled", "from\ncache"
    )
    table.add_row("static fields", "", *_compilation_cells(factories))
    for each in entrants:
        cells = _compilation_cells(each.compilation) if _is_bise(each) else [_NOT_COUNTED] * 3
        table.add_row(each.choice.name, f"{each.entry['setup_seconds']:.1f}", *cells)
    for whole in wholes:
        more = [f"{whole.planning_seconds:.1f}", *_compilation_cells(whole.compilation)]
        table.add_row(f"{whole.choice.name}, whole steps", *(f"+{figure}" for figure in more))
    return table


def _compilation_cells(done: Statistics) -> list[str]:
    return [f"{done.compile_seconds:.1f}", str(done.kernels_compiled), str(done.kernels_from_cache)]


def _is_bise(entrant: Entrant) -> bool:
    return any(entrant.launches.values())


def _milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.3f}"
