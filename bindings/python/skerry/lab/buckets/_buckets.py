"""Files and folders behind fsspec's URLs. A name is never a pattern, and no bucket is created."""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from skerry._core import Error
from skerry.lab.base._files import hidden_name, replacing
from skerry.lab.buckets._store import Store, opened

# The fields in which the various stores give a file's version.
_VERSION_FIELDS = ("size", "ETag", "etag", "generation", "mtime", "LastModified", "last_modified")
_TRANSFERS = 16  # At once, since a folder of images is bound by latency


def version_of(url: str) -> str:
    """A hash of the metadata of a file or folder, which changes when the contents do."""
    with opened(url, "read") as store:
        files = sorted(_files(store).items())
    marks = [(name, [str(facts.get(key)) for key in _VERSION_FIELDS]) for name, facts in files]
    return "version:" + hashlib.sha256(ascii(marks).encode()).hexdigest()[:32]


def listing(url: str) -> list[str]:
    """The names in a folder, which need not exist yet."""
    with opened(url, "read") as store, contextlib.suppress(FileNotFoundError):
        paths = (path.rstrip("/") for path in store.files.ls(store.path, detail=False))
        return [path.rpartition("/")[2] for path in paths if path != store.path]
    return []


def require_writable(url: str) -> None:
    """Writes a small file, since no store can tell otherwise whether it is writable."""
    with opened(url, "write to") as store:
        if store.files.isfile(store.path):
            raise Error(f"'{url}' is a file, but a job's output is a folder; give another URL")
        probe = f"{store.path}/{hidden_name()}"
        _make_folder(store, store.path)
        store.files.pipe_file(probe, b"\n")
        with contextlib.suppress(OSError):  # A key may be allowed to add, but not to delete
            store.files.rm_file(probe)


def download(url: str, path: Path) -> None:
    """Copies a file or a folder. Each file appears whole."""
    with opened(url, "read") as store:

        def fetch(name: str) -> None:
            with replacing(path / name) as draft:
                store.files.get_file(f"{store.path}/{name}" if name else store.path, str(draft))

        pool = ThreadPoolExecutor(_TRANSFERS if store.files.async_impl else 1)
        try:
            list(pool.map(fetch, _files(store)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def upload(file: Path, url: str) -> None:
    """Uploads atomically: a reader never sees a part of the file."""
    with opened(url, "write to") as store:
        parent = store.path.rpartition("/")[0]
        _make_folder(store, parent)
        if not store.renames:
            store.files.put_file(str(file), store.path)
            return
        draft = f"{parent}/{hidden_name()}"
        try:
            store.files.put_file(str(file), draft)
            store.files.mv(draft, store.path)
        except BaseException:
            with contextlib.suppress(Exception):
                store.files.rm_file(draft)
            raise


def existing(url: str, names: Iterable[str]) -> list[str]:
    """Those of the names that are files in the folder."""
    with opened(url, "read") as store:
        return [name for name in names if store.files.isfile(f"{store.path}/{name}")]


def read(url: str, name: str) -> bytes | None:
    """A small file of the folder, or None if it is not there."""
    with opened(url, "read") as store, contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return bytes(store.files.cat_file(f"{store.path}/{name}"))
    return None


def write(url: str, name: str, contents: bytes) -> None:
    """A small file of the folder."""
    with opened(url, "write to") as store:
        _make_folder(store, store.path)
        store.files.pipe_file(f"{store.path}/{name}", contents)


def remove(url: str, names: Iterable[str]) -> None:
    """Removes files from the folder. It skips those that are missing or may not be deleted."""
    with opened(url, "write to") as store:
        for name in names:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                store.files.rm_file(f"{store.path}/{name}")


def _files(store: Store) -> dict[str, dict[str, Any]]:
    """The facts of each file, by its path in the folder. A lone file has the empty path."""
    facts = store.files.info(store.path)
    if facts["type"] != "directory":
        return {"": facts}
    found = {}
    for path, facts in store.files.find(store.path, detail=True).items():
        name = path.removeprefix(store.path + "/")
        if path.endswith("/") or path == store.path or facts["type"] == "directory":
            continue  # Consoles mark a folder with an empty object
        if {"", ".", ".."} & set(name.split("/")):
            raise Error(f"'{store.url}' holds '{name}', which cannot be a file's path; rename it")
        if not re.search(r"(^|/)\.", name):  # The program passes over hidden files
            found[name] = facts
    if not found:
        raise Error(f"'{store.url}' holds no files; check the URL")
    return found


def _make_folder(store: Store, path: str) -> None:
    if not store.bucket:  # In an object store, this would create the bucket
        store.files.makedirs(path, exist_ok=True)
