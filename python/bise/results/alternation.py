"""Times two shell commands in turns, for `bise compare --run`."""

import re
import subprocess
import time

from bise import _core, errors
from bise.results.runs import Record

_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
_UNIT = re.compile(rf"[ \t]*({'|'.join(_UNITS)})\b")


def alternate(
    commands: tuple[str, str], runs: int, warmup: int, pattern: str | None
) -> tuple[list[Record], list[Record]]:
    """A record for each run of each command. The n-th of both ran back to back."""
    printed = None if pattern is None else _compiled(pattern)
    sides: tuple[list[Record], list[Record]] = ([], [])
    for turn in range(-warmup, runs):
        # AB, BA, AB: neither always runs on the caches that the other left.
        for side in (0, 1) if turn % 2 == 0 else (1, 0):
            samples = _time(commands[side], printed)
            name = "whole process" if printed is None else "printed time"
            result = {"kind": "command", "name": name, "wall": samples}
            case = {"experiment": "unnamed", "backend": "in turns", "results": [result]}
            if turn >= 0:
                sides[side].append({"source": "command", "label": commands[side], "cases": [case]})
    return sides


def _compiled(pattern: str) -> re.Pattern[str]:
    with errors.reworded("--pattern is not a regular expression", re.error):
        compiled = re.compile(pattern, re.MULTILINE)
    if compiled.groups == 0:
        raise _core.BiseError(r"--pattern needs parentheses around the number: 'took ([\d.]+)'")
    return compiled


def _time(command: str, printed: re.Pattern[str] | None) -> list[float]:
    output = subprocess.DEVNULL if printed is None else subprocess.PIPE
    start = time.perf_counter()
    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
    )
    elapsed = time.perf_counter() - start
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip()[-2000:]
        raise _core.BiseError(f"'{command}' ended with status {done.returncode}\n{said}".strip())
    if printed is None:
        return [elapsed]
    text = (done.stdout + b"\n" + done.stderr).decode(errors="replace")
    samples = [_seconds(match, command) for match in printed.finditer(text)]
    if not samples:
        raise _core.BiseError(f"'{command}' printed nothing that matches --pattern")
    return samples


def _seconds(match: re.Match[str], command: str) -> float:
    try:
        number = float(match[1] or "")
    except ValueError:
        raise _core.BiseError(f"'{command}' printed {match[1]!r}, which is not a number") from None
    if re.match(r"[.,]?\d|[eE][-+]?\d", match.string[match.end(1) :]):
        raise _core.BiseError(f"--pattern takes only {match[1]!r} of a number from '{command}'")
    unit = _UNIT.match(match.string, match.end(1))
    return number * (_UNITS[unit[1]] if unit else 1.0)
