"""Whether a function's answer has changed: against a stored reference, and between two calls."""

import fnmatch
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bise import files
from bise._core import BiseError
from bise.bench import checks
from bise.bench.reference import Reference
from bise.checking import verdicts
from bise.rewinding import Outcome


class Answers:
    """It reads the references when it is made, so that a wrong path costs no wait."""

    def __init__(
        self,
        name: str,
        reference: Path | None,
        save_reference: Path | None,
        tolerance: float | None,
        patterns: Sequence[str],
    ) -> None:
        verdicts.require_tolerance(tolerance)
        if tolerance is not None and not reference:
            raise BiseError("a tolerance needs a reference; save_reference= makes one")
        self._name, self._tolerance = name, tolerance
        self._patterns = [patterns] if isinstance(patterns, str) else list(patterns)
        self.notes: list[str] = []
        self._checksums: dict[str, int] | None = None
        facts = {"experiment": name}
        self._stored = Reference(reference, facts).load() if reference else None
        if self._stored and name not in (held := self._stored.subjects()):
            raise BiseError(
                f"{reference} has no results of {name}, only of {', '.join(held)}; "
                "name= gives two functions one name"
            )
        self._storing = Reference(save_reference, facts) if save_reference else None
        if self._storing and save_reference:
            files.require_writable(save_reference)
            self._storing.others()

    def check(self, outcome: Outcome, backend: str) -> checks.Check:
        """Call it while the fields hold that outcome."""
        changed = self._values(outcome, self._chosen(outcome.changed))
        self._compare_with_last_call(changed)
        if self._storing:
            if not changed:
                raise BiseError(
                    f"there is nothing to save: no field that {self._name} changes is chosen"
                )
            self._storing.put(self._name, changed, whole=True)
        if not self._stored:
            return {"status": "unchecked"}

        # A field that the function no longer writes is held against the reference too.
        expected = self._chosen(self._stored.subjects()[self._name])
        found = self._values(outcome, [name for name in expected if name in outcome.fields])
        if not found:
            raise BiseError(f"{self._name} has none of the reference's fields: {_few(expected)}")
        self._note("Only the reference has", [name for name in expected if name not in found])
        self._note("The reference lacks", [name for name in changed if name not in found])
        limits = {name: verdicts.limit_for(found[name].dtype, self._tolerance) for name in found}
        places = {name: verdicts.place_in(outcome.fields[name]) for name in found}
        return checks.check(backend, found, self._stored.witnesses(self._name, limits, places), 1)

    def save(self) -> None:
        if self._storing:
            self._storing.save()

    def _chosen(self, names: Sequence[str]) -> list[str]:
        """Brackets stand for themselves, since names have them."""
        globs = [pattern.replace("[", "[[]") for pattern in self._patterns or ["*"]]
        return [name for name in names if any(fnmatch.fnmatchcase(name, each) for each in globs)]

    @staticmethod
    def _values(outcome: Outcome, names: Sequence[str]) -> checks.Fields:
        return {name: np.atleast_1d(outcome.fields[name].asnumpy()) for name in names}

    def _compare_with_last_call(self, values: checks.Fields) -> None:
        found = {name: zlib.crc32(np.ascontiguousarray(values[name]).data) for name in values}
        last, self._checksums = self._checksums or found, found
        if differing := [name for name in found if last.get(name) != found[name]]:
            self.notes.append(
                f"Two calls from the same fields gave other values in {_few(differing)}. If "
                f"{self._name} has more state, such as a random generator, before= can reset it."
            )

    def _note(self, words: str, names: Sequence[str]) -> None:
        if names and (note := f"{words} {_few(names)}.") not in self.notes:
            self.notes.append(note)


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
