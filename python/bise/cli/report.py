"""`bise report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bise import _core
from bise.results import options, runs

HELP = """Write a report of benchmark results.

One self-contained HTML file, or Markdown for a pull request: the backends side by side for each
program, their distance to the floor, and the history with regressions marked."""


def command(
    *,
    selectors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUNS]...", help=f"{options.RUNS} [default: history]"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="- is standard output. [default: bise-report.html; - for Markdown]",
        ),
    ] = None,
    format: Annotated[
        Literal["html", "markdown"] | None,
        typer.Option(help="[default: markdown if the output ends in .md, else html]"),
    ] = None,
    title: Annotated[str, typer.Option(help="The report's heading.")] = "Benchmark report",
    last: Annotated[int, typer.Option(min=1, help="How many runs `history` stands for.")] = 100,
    rules: options.Rules,
    history: options.History = None,
) -> None:
    is_markdown = format == "markdown" if format else bool(output and output.suffix == ".md")
    output = output or Path("-" if is_markdown else "bise-report.html")
    found = runs.find(selectors or "history", history, last)
    runs.refuse_overwriting(output, found.files)
    text = found.report(runs.rules(**vars(rules)), title, is_markdown)
    if str(output) == "-":
        print(text, end="")
    else:
        _core.perf.write(output, text)
        print(f"Wrote {output}")
