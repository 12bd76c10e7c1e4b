"""Files and folders behind fsspec's URLs. A name is never a pattern, and no bucket is created."""

import contextlib
import hashlib
import re
import secrets
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from skerry._core import Error
from skerry.lab.base._files import replacing
from skerry.lab.buckets._store import Store, opened

# What the stores call a file's version.
_MARKS = ("size", "ETag", "etag", "generation", "mtime", "LastModified", "last_modified")
_TRANSFERS = 16  # At once, since a folder of images is bound by latency


def fingerprint(url: str) -> str:
    """Changes when the file or folder does, and reads none of it."""
    with opened(url, "read") as store:
        files = sorted(_files(store).items())
    marks = [(name, [str(facts.get(key)) for key in _MARKS]) for name, facts in files]
    return "version:" + hashlib.sha256(ascii(marks).encode()).hexdigest()[:32]


def listing(url: str) -> list[str]:
    """The names in a folder, which need not exist yet."""
    with opened(url, "read") as store, contextlib.suppress(FileNotFoundError):
        paths = (path.rstrip("/") for path in store.files.ls(store.path, detail=False))
        return [path.rpartition("/")[2] for path in paths if path != store.path]
    return []


def require_writable(url: str) -> None:
    """Tries it, since no store tells beforehand."""
    with opened(url, "write to") as store:
        if store.files.isfile(store.path):
            raise Error(f"'{url}' is a file, but a job's output is a folder; give another URL")
        probe = f"{store.path}/.skerry-{secrets.token_hex(8)}"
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
    """The file appears whole."""
    with opened(url, "write to") as store:
        parent = store.path.rpartition("/")[0]
        _make_folder(store, parent)
        if not store.renames:
            store.files.put_file(str(file), store.path)
            return
        draft = f"{parent}/.skerry-{secrets.token_hex(8)}"
        try:
            store.files.put_file(str(file), draft)
            store.files.mv(draft, store.path)
        except BaseException:
            with contextlib.suppress(Exception):
                store.files.rm_file(draft)
            raise


def existing(url: str, names: Iterable[str]) -> list[str]:
    """Those that are files in the folder."""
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
    """Those files of the folder that are there, as far as the key may delete."""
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
    if not store.bucket:  # There it would make the bucket
        store.files.makedirs(path, exist_ok=True)
