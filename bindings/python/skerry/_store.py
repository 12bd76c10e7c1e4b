"""Stores projects and benchmarks in numbered folders. One is complete once it has its record."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skerry._errors import Error, as_error

FORMAT_VERSION = 1
RECORD = "record.json"


def home() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(os.environ.get("SKERRY_HOME") or Path(data, "skerry")).absolute()


@contextlib.contextmanager
def new_entry(parent: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A fresh folder and its record, to be filled. On an error, nothing of it is left."""
    folder = None
    try:
        parent.mkdir(parents=True, exist_ok=True)
        while folder is None:
            candidate = parent / str(max(_numbers(parent), default=0) + 1)
            with contextlib.suppress(FileExistsError):  # Another process took the number
                candidate.mkdir()
                folder = candidate
        record = {"format_version": FORMAT_VERSION, "id": int(folder.name)}
        yield folder, record
        (folder / f"{RECORD}.new").write_text(json.dumps(record, indent=2, default=str) + "\n")
        (folder / f"{RECORD}.new").rename(folder / RECORD)
    except BaseException as error:
        if folder is not None:
            shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            message = f"{error}; the project is in '{parent}', and SKERRY_HOME moves it"
            raise Error(message) from error
        raise


def entries(parent: Path) -> list[dict[str, Any]]:
    """The records, oldest first, each with the `path` of its folder."""
    files = (parent / str(number) / RECORD for number in sorted(_numbers(parent)))
    return [read_json(file) | {"path": str(file.parent)} for file in files if file.exists()]


def read_json(file: Path) -> dict[str, Any]:
    advice = "restore it, or delete its folder"
    with as_error(f"cannot read '{file}'", ValueError, KeyError, TypeError, advice=advice):
        record: dict[str, Any] = json.loads(file.read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    if is_newer:
        raise Error(f"'{file}' is from a newer Skerry; use that")
    return record


def _numbers(parent: Path) -> list[int]:
    return [int(path.name) for path in parent.glob("*") if path.name.isdecimal()]
