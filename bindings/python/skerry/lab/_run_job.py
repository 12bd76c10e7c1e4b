"""A job from start to end: checks its inputs, runs it here or on Ray, and delivers its files."""

import contextlib
import os
import shlex
from contextlib import AbstractContextManager
from pathlib import Path

from skerry._core import Error, version
from skerry._errors import as_error
from skerry._messages import Log
from skerry.lab.base._background import repeating
from skerry.lab.base._files import copy, file_version, store_once
from skerry.lab.base._secrets import is_url
from skerry.lab.buckets import _buckets
from skerry.lab.cluster import _ray
from skerry.lab.job import _delivery, _inputs, _outputs
from skerry.lab.job._execute import execute
from skerry.lab.job._outputs import FILES, RESULT, TRAINING_FILES, InputGuard, append_to_log
from skerry.lab.job._task import Task

_LONGEST_RESULT_IN_LOG = 1 << 14
_POLL_SECONDS = 0.5


class DeliveryError(Error):
    """The job's files are made, but did not reach its output."""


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
        InputGuard(task.parsed, task.cwd, task.inputs).check_job(task.output, task.model_name)
        claim.enter_context(_delivery.claiming(task.output, work))
        _delivery.check(task)
        _adopt_remote_run(task, work)
        checkpoint = work / FILES / "checkpoint"
        adopted = store_once(work / "checkpoint-adopted", file_version(checkpoint))
        try:
            with _sending_checkpoints(task, checkpoint, log):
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
                    _delivery.deliver(task, work, log)
                except (Error, OSError) as error:
                    if lock is None:  # No job is on record, to keep the files
                        raise _undelivered(error, work) from error
                    log(f"warning: {error}")
            raise
        if (result := work / FILES / RESULT).stat().st_size <= _LONGEST_RESULT_IN_LOG:
            append_to_log(work, os.fsdecode(result.read_bytes()).rstrip())
        try:
            _delivery.deliver(task, work, log)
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
        for name in (name for name in _outputs.CHECKPOINT if name in names):
            _buckets.download(f"{url.rstrip('/')}/{name}", work / FILES / name)
    elif set(names) & set(TRAINING_FILES) and not command.has("--overwrite"):
        raise Error(
            f"'{url}' holds a run already; give --resume to go on from its checkpoint, "
            "--overwrite to replace it, or another URL"
        )


def _sending_checkpoints(task: Task, checkpoint: Path, log: Log) -> AbstractContextManager[None]:
    """Uploads each new checkpoint, so that a machine that dies loses only its last minutes.

    The exit waits for an upload in progress, so that it cannot overwrite the final checkpoint.
    """
    url = task.output or ""
    if task.command[0] != "train" or not is_url(url):
        return contextlib.nullcontext()
    # These belong to a run that this one replaces.
    outdated = [RESULT, *["model.onnx", "report.json"] * task.parsed.has("--overwrite")]
    sent, snapshot = file_version(checkpoint), checkpoint.parent.with_name("checkpoint-to-send")

    def send_if_new() -> None:
        nonlocal sent
        if (now := file_version(checkpoint)) == sent:
            return
        sent = now
        try:
            copy(checkpoint, snapshot)  # An upload may open its file more than once
            _buckets.remove(url, outdated)
            _buckets.upload(snapshot, f"{url.rstrip('/')}/{checkpoint.name}")
        except (Error, OSError) as error:
            log(f"warning: the job goes on, though its checkpoint was not sent: {error}")

    return repeating(_POLL_SECONDS, send_if_new)


def _undelivered(error: Exception, work: Path) -> DeliveryError:
    return DeliveryError(f"{error}\nThe job's files are in '{work / FILES}'.")
