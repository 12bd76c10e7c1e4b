"""Runs a task's command on this machine, after downloading the inputs that are URLs.

A task works in a folder, `work`. There `work / "files"` is what `fetch` gives. The rest is scratch,
which lets a second call, after a crash, take the task on from its checkpoint.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from skerry._core import Error
from skerry._folders import is_hidden
from skerry._messages import Log
from skerry.lab.base._files import copy, file_version, store_once
from skerry.lab.base._secrets import is_url
from skerry.lab.buckets import _buckets
from skerry.lab.job import _devices, _inputs, _outputs
from skerry.lab.job._command import Command
from skerry.lab.job._outputs import FILES, RESULT, TRAINING_FILES
from skerry.lab.job._process import ProgramRunner
from skerry.lab.job._task import Task, with_output


def execute(task: Task, work: Path, log: Log, lock: int | None = None) -> None:
    """Runs the command, and leaves its results and `result.json` in `work / "files"`."""
    folder, files = task.cwd, work / FILES
    files.mkdir(parents=True, exist_ok=True)
    command = _download_inputs(task, work, log)
    command = with_output(command, files, task.model_name).set("--json")
    home = None
    if task.device_name and task.device not in _devices.BUILT_IN:
        # In a home of its own, the name keeps the address that it had at the submission.
        _devices.store(home := work.absolute() / "home", task.device_name, task.device)
        command = command.set("--device", task.device_name)
    elif task.device != "local":
        command = command.set("--device", task.device)
    checkpoint = folder / (command.value("--output") or "") / "checkpoint"
    found = store_once(work / "checkpoint-before", file_version(checkpoint))

    def progress() -> str:
        """The version of the checkpoint that this job saved. Empty until it has saved one."""
        now = file_version(checkpoint) if command.name == "train" else ""
        return "" if now == found else now

    def next_try() -> Command:
        return command.resuming() if progress() else command

    before, printed = _inputs.file_versions(command, folder), work / "printed"
    earlier = _results(command, folder)
    try:
        ProgramRunner(folder, printed, log, lock, home).run_with_retries(next_try, progress)
    finally:  # Copies are kept, since a later run may replace the originals
        _keep([p for p, now in _results(command, folder).items() if now != earlier.get(p)], files)
    if command.name == "train":  # A resumed run may leave some of its files unchanged
        _keep([checkpoint.with_name(name) for name in TRAINING_FILES], files)
    if _inputs.file_versions(command, folder) != before:
        log("warning: an input changed while the job ran, so the hashes on record may not hold")
    printed.replace(files / RESULT)


def _download_inputs(task: Task, work: Path, log: Log) -> Command:
    named: list[str] = []  # URLs that a model or a config names, known only after its download

    def download(url: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        _buckets.download(url, path)
        log(f"note: fetched {url}, of SHA-256 {_inputs.sha256(path)}")

    def fetched(role: str, url: str) -> str:
        if not is_url(url):
            return url
        parent, _, name = url.rstrip("/").rpartition("/")
        here = work / "inputs" / hashlib.sha256(os.fsencode(url)).hexdigest()[:16]
        name = name.lstrip(".") or "input"
        download(url, here / name)
        for choices in _inputs.companions(role, name, here):
            for other in (c for c in choices if not os.path.isabs(c) and ".." not in Path(c).parts):
                with contextlib.suppress(Error):  # If it is needed, the command says so
                    download(f"{parent}/{other}", here / other)
                    named.append(f"{parent}/{other}")
                    break
        return str(here / name)

    command = task.parsed.map_inputs(task.cwd, fetched)
    if named:
        _outputs.InputGuard(task.parsed, task.cwd, named).check_job(task.output, task.model_name)
    return command


def _results(command: Command, folder: Path) -> dict[Path, str]:
    """The version of each file that the command may write."""
    paths = []
    if report := command.value("--report"):
        paths += [folder / report, folder / f"{report}.dot"]
    output = folder / (command.value("--output") or "")
    if command.name == "train":
        paths += [output / name for name in TRAINING_FILES]
    elif command.name == "quantize":
        paths += [output, Path(f"{output}.data")]
    elif command.name == "run":
        paths += output.glob("*.npy")
    elif command.name == "compile":
        paths += [output / "build", *filter(Path.is_file, output.glob("*"))]
    return {path: file_version(path) for path in paths}


def _keep(paths: list[Path], files: Path) -> None:
    for path in paths:
        if path.exists() and not is_hidden(path.name):
            copy(path, files / path.name)
