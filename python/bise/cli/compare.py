"""`bise compare`."""

from typing import Annotated, Literal

import typer

from bise.results import alternation, options, runs

HELP = """Say whether B is faster or slower than A.

Gives each result's ratio with a 95 % confidence interval. The exit status is 3 if B has a
regression, a wrong result or a failed case, and with --strict, 4 if a regression is not ruled out.
With --run, A and B are shell commands, which are timed in turns."""

_FAILED = 3
_INCONCLUSIVE = 4


def command(
    a: Annotated[str, typer.Argument(metavar="A", help=f"The baseline. {options.RUNS}")],
    b: Annotated[str, typer.Argument(metavar="B", help="What is judged, named in the same ways.")],
    rules: options.Rules,
    format: Annotated[
        Literal["text", "markdown", "json"], typer.Option(help="Of the output.")
    ] = "text",
    history: options.History = None,
    run: Annotated[bool, typer.Option("--run", help="A and B are commands to time.")] = False,
    repeats: Annotated[
        int, typer.Option("--runs", min=2, help="With --run: how often each is timed.")
    ] = 20,
    warmup: Annotated[int, typer.Option(min=0, help="With --run: untimed runs of each.")] = 1,
    pattern: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="With --run: compare the time that the commands print, which is the first group. "
            "It is in seconds unless ms, us or ns follows it.",
        ),
    ] = None,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Also fail unless a regression is ruled out for all of A."),
    ] = False,
    why: Annotated[
        bool,
        typer.Option(
            "--why", help="Say what changed in each program: kernels, bytes, arithmetic, registers."
        ),
    ] = False,
) -> None:
    if pattern is not None and not run:
        raise typer.BadParameter("--pattern needs --run")
    judging = runs.rules(**vars(rules), paired=run, strict=strict, why=why)
    sides = alternation.alternate((a, b), repeats, warmup, pattern) if run else (a, b)
    baseline, judged = runs.find(sides[0], history), runs.find(sides[1], history)
    text, failed, is_conclusive = baseline.compare(judged, judging, format)
    print(text, end="")
    raise typer.Exit(_FAILED if failed else _INCONCLUSIVE if strict and not is_conclusive else 0)
