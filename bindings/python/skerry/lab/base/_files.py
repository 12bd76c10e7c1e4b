"""Atomic file writes, and locks that are released when their process ends."""

import contextlib
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from skerry._folders import is_hidden


def hidden_name() -> str:
    """A new name for a draft, which no job takes for a result."""
    return f".skerry-{secrets.token_hex(8)}"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden name to write to, which becomes `path` unless there is an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(hidden_name())
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def copy(source: Path, target: Path) -> None:
    """Copies a file, or merges a folder into another."""
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for entry in sorted(source.iterdir()):
            if not is_hidden(entry.name):
                copy(entry, target / entry.name)
    elif not (target.exists() and target.samefile(source)):
        with replacing(target) as draft:
            shutil.copy(source, draft)


def file_version(path: Path) -> str:
    """Changes when the file is written or replaced. Empty if there is none."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def store_once(file: Path, text: str) -> str:
    """Stores `text` in the file unless an earlier call has, and gives what the file holds."""
    if not file.exists():
        with replacing(file) as draft:
            draft.write_text(text)
    return file.read_text()


def nearest_existing(path: Path) -> Path:
    """The path itself, or the folder or file that it would have to be made in."""
    return next(place for place in (path, *path.parents) if os.path.exists(place))


def identity(path: Path) -> tuple[int, int] | None:
    """The same for all the names of one file. None if it is no plain file."""
    if not os.path.isfile(path):
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = False) -> Iterator[int | None]:
    """The lock's descriptor, or None if another has it. A child that inherits it shares it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        yield None
    else:
        yield descriptor
    finally:
        os.close(descriptor)
