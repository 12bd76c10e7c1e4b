"""Submits jobs to the queue and follows them. `Lab` adds sweeps to this."""

import builtins
import contextlib
import dataclasses
import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skerry import _store
from skerry._checks import StrPath
from skerry._core import Error, version
from skerry._errors import UsageError, as_error
from skerry._messages import warn
from skerry.lab.base._background import installation, last_error_line
from skerry.lab.base._secrets import refuse_credentials
from skerry.lab.cluster import _ray
from skerry.lab.job import _devices
from skerry.lab.job._command import Command
from skerry.lab.job._outputs import FILES, LOG
from skerry.lab.job._precheck import require_own_output, require_runnable
from skerry.lab.job._task import Task, make_task
from skerry.lab.queue import _environment, _fetch
from skerry.lab.queue._lifecycle import WORKER_LOG, end, ensure_worker
from skerry.lab.queue._records import ACTIVE, STATES, Job, Records, job_of, now, request_of

_POLL_SECONDS = 0.1
_RAY_JOBS = 16  # The most jobs on one cluster at a time, since each needs a process here
_MOST_RESTARTS = 20  # In one wait; more means that no worker can do its work


class Client:
    """The jobs and named devices in `home`, which by default is `SKERRY_HOME`.

    Any number of threads and processes may use one home at once.
    """

    def __init__(self, home: StrPath | None = None) -> None:
        self.home = _store.home() if home is None else Path(_text(home, "home")).absolute()
        self._records = Records(self.home / "lab")

    def submit(
        self,
        command: Sequence[str],
        *,
        device: str | None = None,
        output: StrPath | None = None,
        ray: str | None = None,
        name: str | None = None,
    ) -> int:
        """Queues a command, such as `["bench", "model.onnx"]`, and gives the job's id.

        `output` is a folder or URL that gets a copy of its files, and `ray` a cluster's address.
        """
        given = {"device": device, "output": output, "ray": ray, "name": name}
        texts = {key: None if value is None else _text(value, key) for key, value in given.items()}
        with as_error("cannot submit the job"):
            if ray is not None:
                _ray.check(ray)
            task = make_task(command, texts["device"], texts["output"], self.home)
            require_runnable(task, lambda: self._active_tasks().values())
            request = {
                "name": texts["name"],
                "command": task.command,
                "device": device or Command.parse(command).value("--device") or "local",
                "ray": texts["ray"],
                "version": version(),
                "task": dataclasses.asdict(task),
                "at_once": _ray_jobs() if ray else 1,  # How many of its queue may run with it
                "installation": installation(),
                "settings": _environment.settings(),
                "process": _environment.process_settings(),
            }
            queue = f"ray:{ray!a}" if ray else _devices.machine(task.device)
        problem = f"cannot save the job in '{self.home}' (SKERRY_HOME moves that)"
        with as_error(problem, sqlite3.Error):
            id = self._add(queue, task, request)
        self._wake()
        return id

    def status(self, id: int) -> Job:
        """The job as it stands now."""
        self._wake()
        return job_of(self._records.row(id))

    def list(self, *, state: str | None = None, last: int | None = None) -> builtins.list[Job]:
        """The jobs, oldest first: all, or those in a `state`, or only the `last` so many."""
        if state is not None and state not in STATES:
            raise UsageError(f"a state is one of {', '.join(STATES)}, but got {state!r}")
        if last is not None and not (isinstance(last, int) and 0 <= last < 1 << 63):
            raise UsageError(f"last needs a whole number of 0 or more, but got {last!r}")
        self._wake()
        query = "SELECT * FROM jobs WHERE state = coalesce(?, state) ORDER BY id DESC LIMIT ?"
        rows = self._records.select(query, state, -1 if last is None else last)
        return [job_of(row) for row in reversed(rows)]

    def logs(self, id: int, follow: bool = False) -> Iterator[str]:
        """The log's lines, without their ends. With `follow`, until the job has ended."""
        self.status(id)
        return self._lines(id, self._files(id) / LOG, follow)

    def wait(self, id: int, timeout: float | None = None) -> Job:
        """Gives the job once it has ended, in whatever way. Raises after `timeout` seconds."""
        if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
            raise UsageError(f"timeout needs a number of seconds, but got {timeout!r}")
        start = time.monotonic()
        for job in self._watch(id):
            if not job.ended and timeout is not None and time.monotonic() - start >= timeout:
                raise Error(f"job {id} is still {job.state} after {timeout:g} s, and goes on")
        return job

    def cancel(self, id: int) -> Job:
        """Gives the job once it has stopped. One that has ended stays as it is."""
        self._records.row(id)
        self._records.update("UPDATE jobs SET cancelling = 1 WHERE id = ? AND ended IS NULL", id)
        end(self._records, id, "queued", "cancelled")
        return self.wait(id)

    def fetch(self, id: int, folder: StrPath, *, overwrite: bool = False) -> Path:
        """Copies the files of a job that has ended into `folder`, and gives that.

        Files with other contents are replaced only with `overwrite`, and the job's inputs never.
        """
        target, job = Path(_text(folder, "folder")), self.status(id)
        if not job.ended:
            raise Error(f"job {id} is still {job.state}; `skerry lab wait {id}` waits for it")
        files = self._files(id)
        if target.resolve().is_relative_to(files.resolve()):
            raise Error(f"'{target}' is where the lab keeps the job's files; give another folder")
        with as_error(f"cannot copy the files of job {id} to '{target}'"):
            _fetch.fetch(job, files, target, overwrite, warn)
        return target

    def devices(self) -> dict[str, str]:
        """The address of each saved name."""
        self._wake()
        with as_error("cannot read the devices"):
            return _devices.saved(self.home)

    def add_device(self, name: str, address: str) -> None:
        """Saves a name for `ssh:[USER@]HOST[:PORT]`, `local` or `qemu`, or gives it a new one."""
        with as_error("cannot save the device"):
            _devices.add(self.home, _text(name, "name"), _text(address, "address"))

    def remove_device(self, name: str) -> None:
        """Forgets a name. Jobs that were submitted to it keep its address."""
        with as_error("cannot remove the device"):
            _devices.remove(self.home, _text(name, "name"))

    def _add(self, queue: str, task: Task, request: dict[str, Any]) -> int:
        self._records.create()
        with self._records.transaction() as database, contextlib.ExitStack() as undo:
            if task.output is not None:  # In the transaction, so that of two at once one is first
                require_own_output(task, self._active_tasks())
            environment = _environment.save(self._records.folder)
            undo.callback(_environment.discard, environment)
            query = "INSERT INTO jobs (queue, request, environment, submitted) VALUES (?, ?, ?, ?)"
            id = database.execute(query, [queue, json.dumps(request), environment, now()]).lastrowid
            assert id is not None
            files = self._records.work(id) / FILES
            files.mkdir(parents=True, exist_ok=True)
            (files / LOG).write_bytes(b"")
            database.commit()
            undo.pop_all()
        return id

    def _active_tasks(self) -> dict[int, Task]:
        rows = self._records.select(f"SELECT id, request FROM jobs WHERE {ACTIVE}")
        return {row["id"]: Task(**request_of(row)["task"]) for row in rows}

    def _files(self, id: int) -> Path:
        files = self._records.work(id) / FILES
        if not (files / LOG).is_file():
            raise Error(f"the files of job {id} have been deleted from '{files}'; submit it again")
        return files

    def _wake(self) -> bool:
        with as_error(f"cannot start the worker in '{self._records.folder}'"):
            return ensure_worker(self._records)

    def _watch(self, id: int) -> Iterator[Job]:
        """Yields the job at each poll, and last in its final state."""
        restarts, errors = 0, self._records.folder / WORKER_LOG
        while not (job := job_of(self._records.row(id))).ended:
            if restarts > _MOST_RESTARTS:
                reason = last_error_line(errors) or "it is killed, or its disk is full"
                raise Error(f"the lab's worker keeps failing: {reason}")
            restarts += self._wake()
            yield job
            time.sleep(_POLL_SECONDS)
        self._wake()
        yield job

    def _lines(self, id: int, path: Path, follow: bool) -> Iterator[str]:
        rest = b""
        with as_error(f"cannot read the log of job {id}"), path.open("rb") as log:
            for _ in self._watch(id) if follow else [None]:
                for piece in log:
                    rest += piece
                    if rest.endswith(b"\n"):
                        yield rest[:-1].decode(errors="replace")
                        rest = b""


def _ray_jobs() -> int:
    text = os.environ.get("SKERRY_RAY_JOBS") or str(_RAY_JOBS)
    if not re.fullmatch("[1-9][0-9]{0,3}", text):
        raise UsageError(f"SKERRY_RAY_JOBS needs a whole number from 1 to 9999, but is '{text}'")
    return int(text)


def _text(value: object, what: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise UsageError(f"{what} needs a text that is not empty, but got {value!r}")
    refuse_credentials(text)
    return text
