"""The commands of `skerry lab`."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from skerry import _store
from skerry._errors import Error, UsageError, as_error
from skerry._messages import printable, table
from skerry.lab import Job, Lab
from skerry.lab._arguments import parse
from skerry.lab._run_job import DeliveryError, run_job
from skerry.lab.base._background import StopSignals
from skerry.lab.base._secrets import redact
from skerry.lab.job._command import Command
from skerry.lab.job._outputs import FILES, RESULT
from skerry.lab.job._precheck import require_runnable
from skerry.lab.job._task import make_task
from skerry.lab.sweep._table import table_text


def main(words: list[str]) -> int:
    """Gives the exit status."""
    try:
        status = _dispatch(parse(words))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader has all that it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        _die_by(signal.SIGINT)
    except (Error, OSError) as error:
        say(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except Exception as error:
        say(f"error: unexpected failure: {error!r}")
        return 1


def say(text: str) -> None:
    print(printable(redact(text)), file=sys.stderr, flush=True)


def _dispatch(given: Namespace) -> int:
    if given.action == "run":
        _run(given)
        return 0
    lab = Lab()
    match given.action:
        case "submit":
            options = {key: getattr(given, key) for key in ("device", "output", "ray", "name")}
            print(lab.submit(given.command, **options))
        case "logs":
            for line in lab.logs(given.id, given.follow):
                print(line, flush=given.follow)
        case "cancel":
            if (job := lab.cancel(given.id)).state != "cancelled":
                say(f"note: job {job.id} had already ended, as {job.state}")
        case "sweep":
            report = lab.sweep(given.file, given.output, ray=given.ray)
            print(json.dumps(report) if given.json else table_text(report["rows"]))
            return int(any(row["error"] for row in report["rows"]))
        case action:
            _ACTIONS[action](lab, given)
    return 0


def _status(lab: Lab, given: Namespace) -> None:
    job = lab.status(given.id)
    if given.json:
        return print(json.dumps(vars(job)))
    facts = vars(job) | {"command": shlex.join(job.command), "inputs": None}
    rows = [(key, str(value)) for key, value in facts.items() if value is not None]
    print(table(rows + [("input", f"{mark}  {place}") for place, mark in job.inputs.items()]))


def _list(lab: Lab, given: Namespace) -> None:
    jobs = lab.list(state=given.state, last=given.last)
    if given.json:
        return print(json.dumps({"jobs": [vars(job) for job in jobs]}))

    def row(job: Job) -> tuple[str, ...]:
        what = job.name or shlex.join(job.command)
        return str(job.id), job.state, job.device, job.submitted[:19].replace("T", " "), what

    print(table([("Id", "State", "Device", "Submitted (UTC)", "Job"), *map(row, jobs)]))


def _wait(lab: Lab, given: Namespace) -> None:
    job = lab.wait(given.id, given.timeout)
    if given.json:
        print(json.dumps(vars(job)))
    if job.state != "done":
        raise Error(f"job {job.id} " + (f"failed: {job.error}" if job.error else "was cancelled"))


def _fetch(lab: Lab, given: Namespace) -> None:
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        lab.fetch(given.id, given.output, overwrite=given.overwrite)
    for warning in caught:
        say(f"warning: {warning.message}")
    if (job := lab.status(given.id)).state != "done":
        say(f"warning: job {job.id} ended as {job.state}, so these are only the files that it left")


def _devices(lab: Lab, given: Namespace) -> None:
    if given.change == "add":
        lab.add_device(given.name, given.address)
    elif given.change == "remove":
        lab.remove_device(given.name)
    elif given.json:
        print(json.dumps({"devices": lab.devices()}))
    else:
        print(table([("Name", "Address"), *lab.devices().items()]))


def _run(given: Namespace) -> None:
    signals = StopSignals()
    try:
        with as_error("cannot run the job"), _scratch() as work:
            command = Command.parse(given.command)
            words = command.with_default("--backend", given.backend).words()
            is_named = given.device or command.has("--device")
            home = _store.home() if is_named else None  # A container's user may have none
            task = make_task(words, given.device, given.output, home)
            command = task.parsed
            has_place = task.output or command.has("--output")
            if command.name in ("train", "quantize", "compile") and not has_place:
                raise UsageError("its results would be lost; give --output, or the command's -o")
            require_runnable(task)
            run_job(task, work, ray=given.ray, echo=say)
            result = (work / FILES / RESULT).read_bytes()
    except KeyboardInterrupt:
        _die_by(signals.received or signal.SIGINT)
    sys.stdout.buffer.write(result)


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    """A folder that stays only if it holds the sole copy of the results."""
    folder, stays = tempfile.mkdtemp(prefix="skerry-"), False
    try:
        yield Path(folder)
    except DeliveryError:
        stays = True
        raise
    finally:
        if not stays:
            shutil.rmtree(folder, ignore_errors=True)


def _die_by(number: int) -> NoReturn:
    """So that a shell's loop stops too."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(128 + number)  # A container's first process cannot kill itself


_ACTIONS = {"status": _status, "list": _list, "wait": _wait, "fetch": _fetch, "devices": _devices}
