"""Copies a job's files into a folder that may hold others."""

import dataclasses
import filecmp
import os
from collections.abc import Iterator
from pathlib import Path

from skerry._core import Error
from skerry._folders import Folder, files_in
from skerry._messages import Log
from skerry.lab.base._files import identity
from skerry.lab.job._command import Command
from skerry.lab.job._delivery import has_a_jobs_log, kind_of
from skerry.lab.job._outputs import LOG, PLAN, RESULT, RUN_RESULTS, InputGuard
from skerry.lab.queue._records import Job

_MOST_NAMES = 5  # In a message


def fetch(job: Job, files: Path, target: Path, overwrite: bool, note: Log) -> None:
    """Copies all or, if it refuses, nothing."""
    names, command = files_in(files), Command.parse(job.command)
    new = [name for name in names if not _is_same(files / name, target / name)]
    taken = [name for name in new if os.path.lexists(target / name)]
    inputs = InputGuard(command, Path(job.folder), job.inputs).files(command)
    for name in new:
        if identity(target / name) in inputs:
            raise Error(f"'{target / name}' is an input of job {job.id}; give another folder")
        for path in (target / parent for parent in Path(name).parents):
            if os.path.lexists(path) and not path.is_dir():
                raise Error(f"'{path}' is no folder, but job {job.id} needs one; give another")
        if (target / name).is_dir():
            raise Error(f"'{target / name}' is a folder, but a file in job {job.id}; give another")
    lost = [name for name in taken if not _is_earlier_log(files, target, name)]
    if lost and not overwrite:
        raise Error(
            f"'{target}' holds {_listed(lost)} with other contents than job {job.id}'s; give "
            "another folder, or --overwrite (in Python, overwrite=True) to replace them"
        )
    paths = [os.path.join(job.folder, place) for place in inputs.values()]
    folder = Folder(target, kind_of(command, names), paths, expendable=taken)
    if LOG in lost and has_a_jobs_log(target):
        if others := list(_other_results(target, folder.kind)):
            raise Error(
                f"'{target}' holds {_listed(others)} from another job, which would pass for "
                f"results of job {job.id}; give another folder"
            )
        folder = dataclasses.replace(folder, expendable=[*taken, RESULT])
    if new:
        folder.write(names, note)


def _other_results(folder: Path, kind: str) -> Iterator[str]:
    """The files of a training run or a compilation that a result of that kind would not replace."""
    if kind != "train" and (folder / "checkpoint").exists():
        yield from (name for name in RUN_RESULTS if (folder / name).exists())
    if kind != "compile" and (folder / PLAN).exists():
        yield PLAN


def _is_same(source: Path, target: Path) -> bool:
    return target.is_file() and filecmp.cmp(source, target, shallow=False)


def _is_earlier_log(files: Path, target: Path, name: str) -> bool:
    """Whether the file in `target` is an earlier, shorter copy of this job's log."""
    old = (target / name).read_bytes() if name == LOG and (target / name).is_file() else None
    return old is not None and (files / name).read_bytes().startswith(old)


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + rest
