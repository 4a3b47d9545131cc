"""Writes a file so that no reader sees it half new."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bise._core import BiseError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft, which takes the file's place if the block ends well. Makes the folder."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        draft = Path(folder) / target.name
        yield draft
        draft.replace(target)


def write(path: Path, text: str, what: str = "") -> None:
    """`what` says in an error what kind of file it is."""
    try:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BiseError(f"cannot write {f'{what} {path}'.lstrip()}: {error}") from None
