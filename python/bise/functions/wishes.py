"""What `bise run` asks of the processes that it starts. It reaches them as a variable."""

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

VARIABLE = "_BISE_WATCH"
"""`activation/startup/sitecustomize.py` has it too."""


@dataclasses.dataclass(frozen=True)
class Wishes:
    """The paths are absolute, since a script may change its folder."""

    timeline: str | None
    capture: str | None
    keeping: dict[str, Any] | None
    """The fields of a `Keeping`, if there is to be a benchmark."""
    function: str | None
    skip: int
    steps: int
    process: int
    """The command's own."""
    reference: str | None = None
    save_reference: str | None = None
    tolerance: float | None = None
    checked: Sequence[str] = ()

    def export(self) -> None:
        os.environ[VARIABLE] = json.dumps(
            vars(self), default=lambda path: str(Path(path).absolute())
        )

    @classmethod
    def inherited(cls) -> "Wishes":
        return cls(**json.loads(os.environ[VARIABLE]))
