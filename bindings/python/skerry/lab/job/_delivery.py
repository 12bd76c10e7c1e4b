"""Copies a job's files to a folder of this machine, and keeps other jobs out of its output."""

import contextlib
import dataclasses
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from skerry._folders import Folder
from skerry.lab.base._errors import output_taken
from skerry.lab.base._files import locked, nearest_existing
from skerry.lab.buckets import _claim
from skerry.lab.job import _outputs
from skerry.lab.job._command import Command
from skerry.lab.job._outputs import LOG, PLAN, RESULT, TRAINING_FILES

_FIRST_LINE = re.compile(r"^note: Skerry \S+ runs on ", re.MULTILINE)


def is_a_jobs_log(text: str) -> bool:
    return _FIRST_LINE.search(text) is not None


def has_a_jobs_log(folder: Path) -> bool:
    log = folder / LOG
    return log.is_file() and is_a_jobs_log(log.read_text("utf-8", "replace"))


def kind_of(command: Command, names: Collection[str]) -> str:
    """The kind of `Folder` for these files. It is "job" if they lack the command's main result."""
    has_result = {
        "run": any(name.endswith(".npy") for name in names),
        "train": "checkpoint" in names,
        "compile": PLAN in names,
    }
    return command.name if has_result.get(command.name) else "job"


def folder_for(command: Command, names: Collection[str], target: Path) -> Folder:
    """The `Folder` that takes a copy of the files `names`. They may replace an earlier job's."""
    folder = Folder(target, kind_of(command, names))
    if folder.kind == "train" and command.has("--overwrite"):
        folder = dataclasses.replace(folder, expendable=_outputs.RUN_RESULTS)
    if not has_a_jobs_log(target):
        return folder
    # A page or a quantized model may have any name, but none is part of a training run.
    others = [name for name in names if name.endswith((".html", ".htm", ".html.dot", ".htm.dot"))]
    if command.name == "quantize":
        others = [
            n for n in names if n not in TRAINING_FILES or not (target / "checkpoint").exists()
        ]
    others = [name for name in others if name not in (LOG, RESULT)]
    return dataclasses.replace(folder, ours=(LOG, RESULT), unverified=others)


@contextlib.contextmanager
def claiming(output: str | None, work: Path) -> Iterator[None]:
    """Raises if another job is running with that output, in any lab and on any machine."""
    if output is None:
        yield
    elif (here := _outputs.local_path(output, Path())) is None:
        with _claim.claiming(output, work):
            yield
    elif not nearest_existing(here).is_dir():  # No job can write there, as the delivery will say
        yield
    else:
        here.mkdir(parents=True, exist_ok=True)
        with locked(path := here / ".skerry-job") as lock:
            if lock is None:
                raise output_taken(output, "another job")
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    path.unlink()
