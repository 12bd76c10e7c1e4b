"""Copies a job's files to its output, a folder or a bucket, and keeps other jobs out of that."""

import contextlib
import dataclasses
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from skerry._errors import Error, as_error
from skerry._folders import Folder, files_in
from skerry._messages import Log, printable
from skerry.lab.base._files import locked, nearest_existing
from skerry.lab.base._secrets import is_url
from skerry.lab.buckets import _buckets, _claim
from skerry.lab.job import _inputs, _outputs
from skerry.lab.job._command import Command
from skerry.lab.job._outputs import COMPILED, FILES, LOG, PLAN, RESULT, RUN_RESULTS, TRAINING_FILES
from skerry.lab.job._task import Task

_STORED = re.compile(r"^note: storing (.+), of SHA-256 (\w{64})$", re.MULTILINE)
_FIRST_LINE = re.compile(r"^note: Skerry \S+ runs on ", re.MULTILINE)


def check(task: Task) -> None:
    """Raises before the work if the log or a quantized model could not be delivered."""
    if task.output is None:
        return
    command, names = task.parsed, [LOG]
    if command.name == "quantize" and not command.has("--output"):
        names.append(task.model_name)
    if is_url(task.output):
        _check_bucket(task, task.output, dict.fromkeys(names))
    else:
        _folder_for(command, names, Path(task.output)).check(names)


def deliver(task: Task, work: Path, log: Log) -> None:
    if task.output is None:
        return
    guard = _outputs.InputGuard(task.parsed, task.cwd, task.inputs)
    guard.check(task.output, os.listdir(work / FILES))
    files, own = files_in(work / FILES), task.parsed.value("--output")
    if is_url(task.output):
        _claim.require_held(task.output, work)
        return _copy_to_bucket(task, task.output, files, log)
    if own and _outputs.same_place(own, task.cwd, task.output, task.cwd):
        # The command has written its results there itself.
        report = os.path.basename(task.parsed.value("--report") or LOG)
        files = {n: files[n] for n in files if n in (LOG, RESULT, report, f"{report}.dot")}
    target = _folder_for(task.parsed, files, Path(task.output))
    target = dataclasses.replace(target, inputs=task.local_inputs())
    with as_error(f"cannot copy the job's files to '{task.output}'"):
        target.write(files, lambda text: log(f"note: {text}"))


def has_a_jobs_log(folder: Path) -> bool:
    log = folder / LOG
    return log.is_file() and _FIRST_LINE.search(log.read_text("utf-8", "replace")) is not None


def kind_of(command: Command, names: Collection[str]) -> str:
    """The kind of `Folder` for these files. It is "job" if they lack the command's main result."""
    has_result = {
        "run": any(name.endswith(".npy") for name in names),
        "train": "checkpoint" in names,
        "compile": PLAN in names,
    }
    return command.name if has_result.get(command.name) else "job"


def _folder_for(command: Command, names: Collection[str], target: Path) -> Folder:
    """The `Folder` that takes a copy of the files `names`. They may replace an earlier job's."""
    folder = Folder(target, kind_of(command, names))
    if folder.kind == "train" and command.has("--overwrite"):
        folder = dataclasses.replace(folder, expendable=RUN_RESULTS)
    if not has_a_jobs_log(target):
        return folder
    # A page or a quantized model may have any name, but none is part of a training run.
    others = [name for name in names if name.endswith((".html", ".htm", ".html.dot", ".htm.dot"))]
    if command.name == "quantize":
        has_run = (target / "checkpoint").exists()
        others = [name for name in names if not (has_run and name in TRAINING_FILES)]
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
                raise _claim.output_taken(output, "another job")
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    path.unlink()


def _expendable(task: Task) -> tuple[str, ...]:
    """The files at its URL that the user has allowed the job to replace, whoever made them."""
    if task.command[0] == "train":
        return RUN_RESULTS if task.parsed.has("--overwrite") else ("checkpoint",)
    return (task.model_name,) if task.names_model else ()


def _check_bucket(task: Task, url: str, files: Mapping[str, Path | None]) -> list[str]:
    """Raises if `files` would replace a user's file. Gives the earlier job's files to remove."""
    expendable = _expendable(task)
    log = (_buckets.read(url, LOG) or b"").decode(errors="replace")
    stored, there = dict(_STORED.findall(log)), _buckets.existing(url, files)

    def is_a_jobs(name: str) -> bool:
        if name in TRAINING_FILES and name not in stored and "checkpoint" in expendable:
            return True  # Part of the run to resume, which the user may have uploaded
        # Skerry 0.1 listed no checksums.
        if name in (LOG, RESULT) or not stored:
            return _FIRST_LINE.search(log) is not None
        return stored.get(printable(name)) == _sha256(url, name)

    for name in there:
        if name in expendable or is_a_jobs(name):
            continue
        if (source := files[name]) is None or _inputs.sha256(source) != _sha256(url, name):
            raise Error(
                f"'{url.rstrip('/')}/{name}' is not from an earlier job, or was changed since, and "
                "would be lost; move it, or give another URL"
            )
    rest = _buckets.existing(url, (n for n in stored if n not in files and _is_part(n, files)))
    return [*there, *filter(is_a_jobs, rest)]


def _copy_to_bucket(task: Task, url: str, files: dict[str, Path], log: Log) -> None:
    """Nothing can change several files of a bucket at once.

    So the earlier job's files go first, and `result.json` comes last: a URL never holds the results
    of two jobs, and holds all of one once it has that file. The log lists the SHA-256 of each,
    which shows the next job whether a user has changed one.
    """
    outdated = {*_check_bucket(task, url, files), *_expendable(task), RESULT} - {"checkpoint", LOG}
    for name in sorted(files.keys() - {LOG, RESULT}):
        log(f"note: storing {name}, of SHA-256 {_inputs.sha256(files[name])}")
    base = url.rstrip("/")
    gone = sorted(outdated, key=lambda name: name != RESULT)
    _buckets.remove(url, [name for name in gone if f"{base}/{name}" not in task.inputs])
    # Weights precede the file that names them.
    for name in sorted(files, key=lambda n: (n != LOG, n == RESULT, not n.endswith(".data"), n)):
        _buckets.upload(files[name], f"{base}/{name}")


def _is_part(name: str, names: Collection[str]) -> bool:
    """Whether an earlier job's file could be mistaken for a part of the result that has `names`."""

    def output_of(name: str) -> str:
        return re.sub(r"(\.\d+){0,2}\.npy$", "", name)

    if name.endswith(".npy"):
        return output_of(name) in map(output_of, names)
    if PLAN in names:
        return COMPILED.fullmatch(name.partition("/")[0]) is not None
    return "checkpoint" in names and name in TRAINING_FILES


def _sha256(url: str, name: str) -> str:
    with tempfile.TemporaryDirectory(prefix="skerry-") as scratch:
        _buckets.download(f"{url.rstrip('/')}/{name}", copy := Path(scratch, "copy"))
        return _inputs.sha256(copy)
