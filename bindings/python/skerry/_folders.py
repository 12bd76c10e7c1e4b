"""Folders of results that Python code writes, under the same rules as the program's."""

import dataclasses
import logging
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace

from skerry import _core
from skerry._messages import Log


@dataclasses.dataclass(frozen=True)
class Folder:
    """A folder of results. It changes atomically, and never loses `inputs` or a user's own file.

    The kinds "run", "train" and "compile" recognize the earlier results of those commands. Any
    other kind is only a noun for messages. The last three fields name more files of an earlier
    result, as `Earlier` in commands/files/output_folder.h describes. Those that the new result
    lacks are removed.
    """

    path: Path
    kind: str
    inputs: Collection[str] = ()
    ours: Collection[str] = ()
    unverified: Collection[str] = ()
    expendable: Collection[str] = ()

    def check(self, names: Iterable[str]) -> None:
        """Raises if files of these names could not be written. It changes nothing."""
        _core.check_folder(self, names)

    def replace(self, fill: Callable[[Path], None], note: Log | None = None) -> None:
        """`fill` writes the whole new result into the folder that it is given."""
        sink = SimpleNamespace(note=note or logging.getLogger("skerry").info)
        _core.replace_folder(self, lambda drafts: fill(Path(os.fsdecode(drafts))), sink)

    def write(self, files: Mapping[str, bytes | Path], note: Log | None = None) -> None:
        """`files` has the contents, or a file to copy, by the path within the folder."""

        def fill(drafts: Path) -> None:
            for name, source in files.items():
                (draft := drafts / name).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(source, Path):
                    shutil.copyfile(source, draft)
                else:
                    draft.write_bytes(source)

        self.replace(fill, note)


def is_hidden(name: str) -> bool:
    """Whether the path within a folder is of a draft, a record or a lock, and so no result."""
    return any(part.startswith(".skerry-") for part in Path(name).parts)


def files_in(folder: Path) -> dict[str, Path]:
    """The results in and below it, by their paths within it."""
    paths: list[Path] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not is_hidden(name)]
        paths += [Path(parent, name) for name in files if not is_hidden(name)]
    return {str(path.relative_to(folder)): path for path in sorted(paths) if path.is_file()}
