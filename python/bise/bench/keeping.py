"""Where a benchmark's record goes, for `bise bench` and `bise upstream`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import bise
from bise import files, results
from bise.bench import progress
from bise.results import runs


@dataclasses.dataclass(frozen=True)
class Keeping:
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the record here too, as JSON.")
    ] = None
    history: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="The history to add the record to. [default: BISE_HISTORY, or the user's own]",
        ),
    ] = None
    no_history: Annotated[bool, typer.Option("--no-history", help="Add to no history.")] = False
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A name by which to select the record.")
    ] = None
    runner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Part of the testbed. [default: RUNNER]")
    ] = None
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="Part of the testbed. [default: SYSTEM_TAG]")
    ] = None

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
