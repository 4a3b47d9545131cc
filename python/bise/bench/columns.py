"""A plain table, for a terminal or a pipe."""

from collections.abc import Container, Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table


def text(headings: Sequence[str], rows: Iterable[Sequence[object]], figures: Container[int]) -> str:
    """The columns in `figures` are set to the right. No cell is folded, cut or taken for markup."""
    columns = (
        Column(heading, justify="right" if number in figures else "left")
        for number, heading in enumerate(headings)
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False, color_system=None, width=10_000)
    with console.capture() as printed:
        console.print(table)
    return "\n".join(line.rstrip() for line in printed.get().splitlines())
