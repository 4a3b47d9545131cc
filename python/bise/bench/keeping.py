"""Where a benchmark's record goes, for `bise bench` and `bise upstream`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import bise
from bise import files, results
from bise.bench import progress
from bise.results import runs


@dataclasses.dataclass(frozen=True)
class Keeping:
    output: Path | None = None
    history: Path | None = None
    no_history: bool = False
    label: str | None = None
    runner: str | None = None
    system: str | None = None

    def checked(self, inputs: Sequence[Path | str | None]) -> "Keeping":
        """Refuses a place that the user named and that cannot be written, before the wait."""
        if self.history and self.no_history:
            raise bise.BiseError("--history and --no-history exclude each other")
        if self.output:
            runs.refuse_overwriting(self.output, [each for each in inputs if each])
            files.require_writable(self.output)
        if not self.no_history:
            try:
                files.require_writable((self.history or results.history_folder()) / "record")
            except bise.BiseError as error:
                if self.history:
                    raise
                progress.say(f"No history is kept: {error}. BISE_HISTORY names another folder.")
                return dataclasses.replace(self, no_history=True)
        return self

    def save(self, record: results.Record) -> results.Record:
        """Returns it as stored. Saving that again replaces it."""
        testbed = {"runner": self.runner, "system": self.system}
        named = {part: name for part, name in testbed.items() if name}
        return results.save(
            record | {"label": self.label, "machine": (record.get("machine") or {}) | named},
            file=self.output,
            history=False if self.no_history else self.history or True,
        )

    def announce(self, record: results.Record) -> None:
        places = [] if self.no_history else [self.history or results.history_folder()]
        if places := places + ([self.output] if self.output else []):
            progress.say(f"Record {record['id']} is in {' and '.join(map(str, places))}.")
