"""Copies of a script's files, so that a queued job is safe from changes to the originals."""

import os
import shutil
from pathlib import Path

from skerry._checks import StrPath
from skerry._errors import Error, as_error
from skerry.lab.base._files import copy
from skerry.lab.job._inputs import sha256


class Uploads:
    """Each is known by its name and its hash, so a changed file is a new one."""

    def __init__(self, folder: Path, what: str) -> None:
        self._folder, self._what = folder, what

    def names(self) -> list[str]:
        """Oldest first."""
        files = sorted(self._folder.glob("*/[!.]*"), key=lambda file: file.stat().st_mtime_ns)
        return [f"{file.name}_{file.parent.name}" for file in files]

    def add(self, path: StrPath) -> str:
        file = Path(path)
        if not os.path.isfile(file):
            raise Error(f"the {self._what} '{file}' is no file, seen from '{Path.cwd()}'")
        name = file.name.lstrip(".") or self._what
        with as_error(f"cannot keep a copy of '{file}' in '{self._folder}'"):
            kept = self._folder / sha256(file) / name
            if not kept.exists():
                copy(file, kept)
        return f"{name}_{kept.parent.name}"

    def remove(self, name: str) -> bool:
        if name not in self.names():
            return False
        with as_error(f"cannot delete the {self._what} '{name}'"):
            (file := self._path(name)).unlink()
            if not any(file.parent.iterdir()):
                shutil.rmtree(file.parent)
        return True

    def find(self, given: StrPath, beside: Path = Path()) -> Path:
        """The copy of a file, made if need be; or the upload that has this name, with or without
        its hash."""
        text = os.fspath(given).replace("\\", "/")
        for file in (Path(given), Path(text), beside / text, beside / os.path.basename(text)):
            if os.path.isfile(file):
                return self._path(self.add(file))
        for name in reversed(self.names()):
            if text in (name, name.rpartition("_")[0]):
                return self._path(name)
        raise Error(
            f"the {self._what} '{os.fspath(given)}' is no file, seen from '{Path.cwd()}', "
            "and no upload has that name"
        )

    def _path(self, name: str) -> Path:
        file, _, digest = name.rpartition("_")
        return self._folder / digest / file
