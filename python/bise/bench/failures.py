"""Keeps a failure with the case or result that it belongs to, so that the others go on."""

import contextlib
from collections.abc import Iterator
from typing import Any

import bise
from bise.parallel import world

_LONGEST = 2000  # A C++ compiler's complaints fill megabytes.


def describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, bise.BiseError) else f"{type(error).__name__}: {error}"
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]} ..."


@contextlib.contextmanager
def noted_in(entry: dict[str, Any]) -> Iterator[None]:
    """Any backend's code runs inside, so any exception may come."""
    try:
        yield
    except Exception as error:
        world.current().end_if_shared(error)
        entry["failure"] = describe(error)


def of_record(record: dict[str, Any]) -> list[str]:
    """A line for each different thing that failed or was wrong."""
    lines = []
    for case in record["cases"]:
        where = f"{case['experiment']} on {case['backend']}"
        where += f" ({case['mode']})" if case.get("mode", "plain") != "plain" else ""
        if case.get("failure"):
            lines.append(f"{where}: {case['failure']}")
        for result in case.get("results", []):
            check = result.get("check", {})
            fault = check["detail"] if check.get("status") == "wrong" else result.get("failure")
            if fault:
                what = f", {result['name']}" if result["kind"] == "stencil" else ""
                lines.append(f"{where}{what}: {fault}")
    return list(dict.fromkeys(lines))
