"""Reads a file within a limit, and writes one so that no reader or other writer is disturbed."""

import contextlib
import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bise import errors

_WITHOUT_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def read(path: Path, largest: int) -> bytes:
    """A `ValueError` says that it has more than `largest` bytes, without reading the rest."""
    with path.open("rb") as file:
        content = file.read(largest + 1)
    if len(content) > largest:
        raise ValueError(f"it is larger than the limit of {largest // 2**20:,} MiB")
    return content


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """For reading a file and then replacing it, one process or thread at a time. Makes the folder.

    The lock is a file beside it, which goes again. A file system without locks gets no protection.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = target.with_name(f".{target.name}.lock")
    while True:
        # NFS locks only what is open for writing, and another user's lock may not be.
        flags = os.O_RDWR if os.access(lock, os.W_OK) or not lock.exists() else os.O_RDONLY
        with os.fdopen(os.open(lock, flags | os.O_CREAT, 0o666), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                # The writer before this one has removed the file that this one waited for.
                if not os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                    continue
            except OSError as error:
                if error.errno in (errno.ENOENT, errno.ESTALE):
                    continue
                if error.errno not in _WITHOUT_LOCKS:
                    raise
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    lock.unlink()
                    fcntl.flock(file, fcntl.LOCK_UN)  # A forked child may have it open too.
            return


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft, which takes the file's place if the block ends well. Makes the folder."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        draft = Path(folder) / target.name
        yield draft
        with contextlib.suppress(OSError):  # A file that a group shares stays open to it.
            shutil.copymode(target, draft)
        draft.replace(target)


def write(path: Path, text: str) -> None:
    with errors.reworded(f"cannot write {path}"), replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def require_writable(path: Path) -> None:
    """So that a wrong path is found before the long work, not after it."""
    with errors.reworded(f"cannot write {path}"):
        if path.exists() and not path.is_file():
            raise OSError("it is a folder or a device, not a plain file")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    with errors.reworded(f"cannot write {path}: {folder} is not a folder that may be written"):
        tempfile.TemporaryFile(dir=folder).close()


def printable(text: str) -> str:
    """An argument, or a name from a file, may hold bytes that are no UTF-8."""
    return text.encode(errors="replace").decode()
