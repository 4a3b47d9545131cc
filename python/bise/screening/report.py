"""The outcome of a screening, worst first: as a table and as JSON."""

import dataclasses
import json
from collections.abc import Mapping

from bise.bench import columns
from bise.screening.captures import Capture
from bise.screening.timing import Machine, Timing

_FORMAT = 1
_SHORT = 20e-6
"""The time of a shorter call is mostly that of starting it, which no floor counts."""


class Report:
    def __init__(
        self,
        capture: Capture,
        machine: Machine,
        outcomes: Mapping[str, Timing | str],
        schedule: str,
    ) -> None:
        self._calls, self._machine, self._schedule = capture.calls, machine, schedule
        timed = [(label, each) for label, each in outcomes.items() if isinstance(each, Timing)]
        self.timings = dict(
            sorted(timed, key=lambda row: (row[1].seconds <= _SHORT, -(row[1].ratio or 0)))
        )
        self.failures = {
            label: f"not captured: {cause}" for label, cause in capture.failures.items()
        }
        self.failures |= {label: each for label, each in outcomes.items() if isinstance(each, str)}

    def table(self) -> str:
        machine, schedule = self._machine, self._schedule or "the default schedule"
        lines = [
            f"{machine.name}; copies {machine.copy_bandwidth / 1e9:,.0f} GB/s; "
            f"{machine.arithmetic_rate / 1e9:,.0f} billion operations a second; {schedule}",
            "",
        ]
        rows: list[tuple[object, ...]] = []
        short = next((name for name, each in self.timings.items() if each.seconds <= _SHORT), None)
        for label, each in self.timings.items():
            if label == short:
                rows += [(), (*[""] * 6, f"At most {_SHORT * 1e6:.0f} µs:")]
            ratio = "-" if each.ratio is None else f"{each.ratio:.2f}"
            times = (f"{seconds * 1e6:,.1f}" for seconds in (each.seconds, each.floor.seconds))
            calls = self._calls[label].count
            rows.append((ratio, *times, each.floor.bound, each.launches, calls, label))
        headings = ("ratio", "µs", "floor, µs", "bound", "launches", "calls", "program")
        lines.append(columns.text(headings, rows, figures=(0, 1, 2, 4, 5)))
        if self.failures:
            lines += ["", "Failed:"]
            lines += [f"  {label}: {cause}" for label, cause in self.failures.items()]
        return "\n".join(lines)

    def json(self) -> str:
        rows = [
            {"label": label, "seconds": each.seconds, "ratio": each.ratio}
            | {"calls": self._calls[label].count}
            | dataclasses.asdict(each)
            for label, each in self.timings.items()
        ]
        record = {
            "format": _FORMAT,
            "machine": dataclasses.asdict(self._machine),
            "schedule": self._schedule,
            "programs": rows,
            "failures": self.failures,
        }
        return json.dumps(record, indent=1) + "\n"
