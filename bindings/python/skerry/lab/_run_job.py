"""A job from start to end: checks its inputs, runs it here or on Ray, and delivers its files."""

import contextlib
import dataclasses
import os
import shlex
from pathlib import Path

from skerry._core import Error, version
from skerry._folders import files_in
from skerry._messages import Log
from skerry.lab.base._errors import DeliveryError, as_error
from skerry.lab.base._files import file_version, store_once
from skerry.lab.base._secrets import is_url
from skerry.lab.buckets import _buckets, _claim
from skerry.lab.buckets._checkpoints import sending_checkpoints
from skerry.lab.cluster import _ray
from skerry.lab.job import _bucket_delivery, _delivery, _inputs, _outputs
from skerry.lab.job._execute import execute
from skerry.lab.job._outputs import (
    CHECKPOINT,
    FILES,
    LOG,
    RESULT,
    RUN_RESULTS,
    TRAINING_FILES,
    append_to_log,
)
from skerry.lab.job._task import Task

_LONGEST_RESULT_IN_LOG = 1 << 14


def run_job(
    task: Task,
    work: Path,
    *,
    ray: str | None = None,
    echo: Log | None = None,
    lock: int | None = None,
) -> None:
    """The whole job, with its log and the copy to its output. Raises `Error` if it fails.

    A KeyboardInterrupt stops it gently. `ray` is the address of a cluster to run it on.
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
        _outputs.protect_inputs(task.parsed, task.cwd, task.output, task.model_name, task.inputs)
        claim.enter_context(_delivery.claiming(task.output, work))
        _check_output(task)
        _adopt_remote_run(task, work)
        checkpoint = work / FILES / "checkpoint"
        adopted = store_once(work / "checkpoint-adopted", file_version(checkpoint))
        try:
            with _sending_checkpoints(task, work, log):
                if ray is None:
                    execute(task, work, log, lock)
                else:
                    _ray.execute(ray, task, work, log)
        except (Error, KeyboardInterrupt):
            # A checkpoint is worth keeping. Other remains must not replace an earlier job's files.
            if file_version(checkpoint) == adopted:  # The URL's run stays as it is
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


def _require_same_inputs(task: Task) -> None:
    now = _inputs.hashes(task.parsed, task.cwd)
    for place in task.inputs | now:
        if now.get(place) != task.inputs.get(place):
            raise Error(f"'{place}' has changed since the job was submitted; submit it again")


def _adopt_remote_run(task: Task, work: Path) -> None:
    """Applies --resume and --overwrite to a run in the output's bucket, as `train` would here."""
    command, url = task.parsed, task.output or ""
    if command.name != "train" or not is_url(url) or command.has("--output"):
        return
    if (work / FILES / "checkpoint").exists():
        return
    names = _buckets.listing(url)
    # With --overwrite too, so that the program saves nothing until the new run has shown promise.
    if (command.has("--resume") or command.has("--overwrite")) and "checkpoint" in names:
        for name in (name for name in CHECKPOINT if name in names):
            _buckets.download(f"{url.rstrip('/')}/{name}", work / FILES / name)
    elif set(names) & set(TRAINING_FILES) and not command.has("--overwrite"):
        raise Error(
            f"'{url}' holds a run already; give --resume to go on from its checkpoint, "
            "--overwrite to replace it, or another URL"
        )


def _sending_checkpoints(
    task: Task, work: Path, log: Log
) -> contextlib.AbstractContextManager[None]:
    if task.command[0] != "train" or task.output is None or not is_url(task.output):
        return contextlib.nullcontext()
    replaces = task.parsed.has("--overwrite")
    outdated = (RESULT, "model.onnx", "report.json") if replaces else (RESULT,)
    return sending_checkpoints(work / FILES / "checkpoint", task.output, outdated, log)


def _undelivered(error: Exception, work: Path) -> DeliveryError:
    return DeliveryError(f"{error}\nThe job's files are in '{work / FILES}'.")


def _expendable(task: Task) -> tuple[str, ...]:
    """The files at its URL that the user has allowed the job to replace, whoever made them."""
    if task.command[0] == "train":
        return RUN_RESULTS if task.parsed.has("--overwrite") else ("checkpoint",)
    return (task.model_name,) if task.names_model else ()


def _check_output(task: Task) -> None:
    """Raises before the work if the log or a quantized model could not be delivered."""
    if task.output is None:
        return
    command, names = task.parsed, [LOG]
    if command.name == "quantize" and not command.has("--output"):
        names.append(task.model_name)
    if is_url(task.output):
        _bucket_delivery.check(task.output, dict.fromkeys(names), _expendable(task))
    else:
        _delivery.folder_for(command, names, Path(task.output)).check(names)


def _deliver(task: Task, work: Path, log: Log) -> None:
    if task.output is None:
        return
    command, folder = task.parsed, task.cwd
    _outputs.refuse_replacing(task.output, os.listdir(work / FILES), folder, task.inputs, command)
    if is_url(task.output):
        _claim.require_held(task.output, work)
        _bucket_delivery.deliver(work / FILES, task.output, _expendable(task), task.inputs, log)
        return
    files, own = files_in(work / FILES), command.value("--output")
    if own and _outputs.same_place(
        own, folder, task.output, folder
    ):  # The command has written its results there itself
        report = os.path.basename(command.value("--report") or LOG)
        files = {
            n: path for n, path in files.items() if n in (LOG, RESULT, report, f"{report}.dot")
        }
    target = _delivery.folder_for(command, files, Path(task.output))
    inputs = [str(folder / place) for place in task.inputs if not is_url(place)]
    with as_error(f"cannot copy the job's files to '{task.output}'"):
        dataclasses.replace(target, inputs=inputs).write(files, lambda text: log(f"note: {text}"))
