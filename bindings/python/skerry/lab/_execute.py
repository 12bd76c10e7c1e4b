"""Carries out a task in this process: its inputs, its command, and its files.

A task works in a folder, `work`. There `work / "files"` is what `fetch` gives. The rest is scratch,
which lets a second call, after a crash, take the task on from its checkpoint.

URLs go through `_buckets`, whose functions raise `Error`. `fingerprint(url)` marks the version of a
file or folder. `listing(url)` gives the names in a folder: none if it is new, and an error if its
bucket is missing. `download(url, path)` copies a file or folder.
"""

import contextlib
import dataclasses
import hashlib
import os
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from skerry._core import Error, version
from skerry._folders import files_in, is_hidden
from skerry._messages import printable
from skerry.lab import _delivery, _devices, _inputs, _outputs
from skerry.lab._command import Command
from skerry.lab._errors import DeliveryError, as_error
from skerry.lab._files import copy, remember, stamp
from skerry.lab._outputs import CHECKPOINT, ENDS_OF_A_RUN, LOG, RESULT, TRAINED
from skerry.lab._process import Log, Process
from skerry.lab._secrets import is_url, redact
from skerry.lab._task import Task, with_output

FILES = "files"
_LONGEST_RESULT_IN_LOG = 1 << 14


def carry_out(
    task: Task,
    work: Path,
    *,
    ray: str | None = None,
    echo: Log | None = None,
    lock: int | None = None,
) -> None:
    """The whole job, with its log and the copy to its output. Raises `Error` if it fails.

    A KeyboardInterrupt stops it gently. With `ray`, `_ray.execute(address, task, work, log)` stands
    in for `execute`.
    """

    def log(line: str) -> None:
        line = append_to_log(work, line)
        if echo is not None:
            echo(line)

    with as_error("the job cannot go on"), contextlib.ExitStack() as claim:
        (work / FILES).mkdir(parents=True, exist_ok=True)
        where = f"Ray at {ray}" if ray else task.device
        log(f"note: Skerry {version()} runs on {where}: {shlex.join(task.command)}")
        _require_same_inputs(task)
        _spare_inputs(task, task.inputs)
        claim.enter_context(_delivery.claiming(task.output, work))
        _check_output(task)
        _adopt_remote_run(task, work)
        checkpoint = work / FILES / "checkpoint"
        adopted = remember(work / "checkpoint-adopted", stamp(checkpoint))
        try:
            with _sending_checkpoints(task, work, log):
                if ray is None:
                    execute(task, work, log, lock)
                else:
                    from skerry.lab import _ray

                    _ray.execute(ray, task, work, log)
        except (Error, KeyboardInterrupt):
            # A checkpoint is worth keeping. Other remains must not replace an earlier job's files.
            if stamp(checkpoint) == adopted:  # The URL's run stays as it is
                checkpoint.unlink(missing_ok=True)
            if checkpoint.exists():
                try:
                    _deliver(task, work, log)
                except (Error, OSError) as error:
                    if lock is None:  # No job is on record, to keep the files
                        raise _undelivered(error, work) from error
                    log(f"warning: {error}")
            raise
        if (result := work / FILES / RESULT).stat().st_size <= _LONGEST_RESULT_IN_LOG:
            append_to_log(work, os.fsdecode(result.read_bytes()).rstrip())
        try:
            _deliver(task, work, log)
        except Error as error:
            raise _undelivered(error, work) from error


def execute(task: Task, work: Path, log: Log, lock: int | None = None) -> None:
    """Runs the command, and leaves its results and `result.json` in `work / "files"`."""
    folder, files = Path(task.folder), work / FILES
    files.mkdir(parents=True, exist_ok=True)
    command = _download_inputs(task, work, log)
    command = with_output(command, files, task.model_name).set("--json")
    home = None
    if task.device_name and task.device not in _devices.BUILT_IN:
        _devices.pin(home := work.absolute() / "home", task.device_name, task.device)
        command = command.set("--device", task.device_name)
    elif task.device != "local":
        command = command.set("--device", task.device)
    checkpoint = folder / (command.value("--output") or "") / "checkpoint"
    found = remember(work / "checkpoint-before", stamp(checkpoint))

    def progress() -> str:
        """Empty until this job has saved a checkpoint: one that it found may be another run's."""
        now = stamp(checkpoint) if command.name == "train" else ""
        return "" if now == found else now

    def next_try() -> Command:
        return command.resuming() if progress() else command

    before, printed = _inputs.stamps(command, folder), work / "printed"
    with _collecting(command, folder, files):
        Process(folder, printed, log, lock, home).persist(next_try, progress)
    if command.name == "train":  # What a resumed run left as it was counts too
        _keep([checkpoint.with_name(name) for name in TRAINED], files)
    if _inputs.stamps(command, folder) != before:
        log("warning: an input changed while the job ran, so the hashes on record may not hold")
    printed.replace(files / RESULT)


def append_to_log(work: Path, text: str) -> str:
    """Gives the text as it was written."""
    text = printable(redact(text))
    with (work / FILES / LOG).open("a", encoding="utf-8") as file:
        file.write(text + "\n")
    return text


def _require_same_inputs(task: Task) -> None:
    now = _inputs.hashes(Command.parse(task.command), Path(task.folder))
    for place in task.inputs | now:
        if now.get(place) != task.inputs.get(place):
            raise Error(f"'{place}' has changed since the job was submitted; submit it again")


def _spare_inputs(task: Task, places: Collection[str]) -> None:
    command = Command.parse(task.command)
    _outputs.spare_inputs(command, Path(task.folder), task.output, task.model_name, places)


def _adopt_remote_run(task: Task, work: Path) -> None:
    """Treats a run in the output's bucket as `train` treats one in its folder."""
    command, url = Command.parse(task.command), task.output or ""
    if command.name != "train" or not is_url(url) or command.has("--output"):
        return
    if (work / FILES / "checkpoint").exists():
        return
    from skerry.lab import _buckets

    names = _buckets.listing(url)
    # With --overwrite too, so that the program saves nothing until the new run has shown promise.
    if (command.has("--resume") or command.has("--overwrite")) and "checkpoint" in names:
        for name in (name for name in CHECKPOINT if name in names):
            _buckets.download(f"{url.rstrip('/')}/{name}", work / FILES / name)
    elif set(names) & set(TRAINED) and not command.has("--overwrite"):
        raise Error(
            f"'{url}' holds a run already; give --resume to go on from its checkpoint, "
            "--overwrite to replace it, or another URL"
        )


def _download_inputs(task: Task, work: Path, log: Log) -> Command:
    named: list[str] = []  # By a model or a config, and so not known before

    def download(url: str, path: Path) -> None:
        from skerry.lab import _buckets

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

    command = Command.parse(task.command).map_inputs(Path(task.folder), fetched)
    if named:
        _spare_inputs(task, named)
    return command


@contextlib.contextmanager
def _collecting(command: Command, folder: Path, files: Path) -> Iterator[None]:
    """Keeps a copy of what the command writes, which others may later replace where it lies."""

    def candidates() -> dict[Path, str]:
        paths = []
        if report := command.value("--report"):
            paths += [folder / report, folder / f"{report}.dot"]
        output = folder / (command.value("--output") or "")
        if command.name == "train":
            paths += [output / name for name in TRAINED]
        elif command.name == "quantize":
            paths += [output, Path(f"{output}.data")]
        elif command.name == "run":
            paths += output.glob("*.npy")
        elif command.name == "compile":
            paths += [output / "build", *filter(Path.is_file, output.glob("*"))]
        return {path: stamp(path) for path in paths}

    before = candidates()
    try:
        yield
    finally:
        _keep([path for path, now in candidates().items() if now != before.get(path)], files)


def _keep(paths: list[Path], files: Path) -> None:
    for path in paths:
        if path.exists() and not is_hidden(path.name):
            copy(path, files / path.name)


def _sending_checkpoints(
    task: Task, work: Path, log: Log
) -> contextlib.AbstractContextManager[None]:
    if task.command[0] != "train" or task.output is None or not is_url(task.output):
        return contextlib.nullcontext()
    from skerry.lab._buckets_checkpoints import sending_checkpoints

    replaces = Command.parse(task.command).has("--overwrite")
    outdated = (RESULT, "model.onnx", "report.json") if replaces else (RESULT,)
    return sending_checkpoints(work / FILES / "checkpoint", task.output, outdated, log)


def _undelivered(error: Exception, work: Path) -> DeliveryError:
    return DeliveryError(f"{error}\nThe job's files are in '{work / FILES}'.")


def _expendable(task: Task) -> tuple[str, ...]:
    """What the job may replace at its URL, whoever made it: the user has said so, or named it."""
    if task.command[0] == "train":
        return ENDS_OF_A_RUN if Command.parse(task.command).has("--overwrite") else ("checkpoint",)
    return (task.model_name,) if task.names_model else ()


def _check_output(task: Task) -> None:
    """Raises before the work if the log or a quantized model could not be delivered."""
    if task.output is None:
        return
    command, names = Command.parse(task.command), [LOG]
    if command.name == "quantize" and not command.has("--output"):
        names.append(task.model_name)
    if is_url(task.output):
        from skerry.lab import _buckets_delivery

        _buckets_delivery.check(task.output, dict.fromkeys(names), _expendable(task))
    else:
        _delivery.folder_for(command, names, Path(task.output)).check(names)


def _deliver(task: Task, work: Path, log: Log) -> None:
    if task.output is None:
        return
    command, folder = Command.parse(task.command), Path(task.folder)
    _outputs.refuse_replacing(task.output, os.listdir(work / FILES), folder, task.inputs, command)
    if is_url(task.output):
        from skerry.lab import _buckets_claim, _buckets_delivery

        _buckets_claim.require_held(task.output, work)
        _buckets_delivery.deliver(work / FILES, task.output, _expendable(task), task.inputs, log)
        return
    files, own = files_in(work / FILES), command.value("--output")
    if own and _outputs.same_place(own, folder, task.output, folder):  # Its results are there
        report = os.path.basename(command.value("--report") or LOG)
        files = {
            n: path for n, path in files.items() if n in (LOG, RESULT, report, f"{report}.dot")
        }
    target = _delivery.folder_for(command, files, Path(task.output))
    inputs = [str(folder / place) for place in task.inputs if not is_url(place)]
    with as_error(f"cannot copy the job's files to '{task.output}'"):
        dataclasses.replace(target, inputs=inputs).write(files, lambda text: log(f"note: {text}"))
