"""The worker: one process for a lab, which starts a runner for each job whose turn has come.

It keeps no state that matters. A job on record as running whose lock is free has lost its runner
and its command, whoever started them, and so a new worker can take over at any moment.
"""

import os
import select
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

from skerry._core import Error
from skerry.lab.base._background import last_error_line, start
from skerry.lab.base._files import locked
from skerry.lab.job._outputs import append_to_log
from skerry.lab.queue import _environment
from skerry.lab.queue._lifecycle import WORKER_LOCK, end
from skerry.lab.queue._records import ACTIVE, Records, now, request_of

MOST_STARTS = 5
_POLL_SECONDS = 0.1
_LOCK, _ERRORS = "lock", "runner.log"


def main(folder: str, lock: str) -> None:
    if os.fork() != 0:  # The client waits for the parent, so the worker leaves it no zombie
        os._exit(0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    records = Records(Path(folder))
    try:
        worker = _Worker(records)
        worker.serve()
        os.close(int(lock))
        # A client that came just now saw the lock held, and counts on this process.
        while not records.is_idle():
            with locked(records.folder / WORKER_LOCK) as again:
                if again is None:
                    break
                worker.serve()
    except (Error, OSError) as error:
        sys.exit(str(error))
    finally:
        if not records.file.exists():
            _environment.discard_all(records.folder)


class _Worker:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._runners: list[subprocess.Popen[bytes]] = []
        # Read early, because some systems empty /dev/shm when their user logs out.
        self._environments: dict[int, dict[str, str] | None] = {}
        self._last_seen = 0
        self._wakeups, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> None:
        """Until there is nothing to do."""
        while not self._records.is_idle():
            self._runners = [runner for runner in self._runners if runner.poll() is None]
            self._step()
            if select.select([self._wakeups], [], [], _POLL_SECONDS)[0]:
                os.read(self._wakeups, 1 << 10)
        with self._records.transaction() as database:
            rows = database.execute(f"SELECT environment FROM jobs WHERE {ACTIVE}")
            _environment.discard_all(self._records.folder, but={path for (path,) in rows})
        self._environments.clear()

    def _step(self) -> None:
        rows = self._records.select
        query = f"SELECT id, environment FROM jobs WHERE id > ? AND +{ACTIVE} ORDER BY id"
        for id, path in rows(query, self._last_seen):
            self._environments[id], self._last_seen = _environment.load(path), id
        running = rows("SELECT id, queue FROM jobs WHERE state = 'running'")
        for id, _ in running:
            self._take_turn(id)
        for (queue,) in rows("SELECT DISTINCT queue FROM jobs WHERE state = 'queued'"):
            busy = sum(other == queue for _, other in running)
            query = "SELECT * FROM jobs WHERE state = 'queued' AND queue = ? ORDER BY id LIMIT 1"
            while (first := rows(query, queue)) and busy < request_of(first[0])["at_once"]:
                self._take_turn(first[0]["id"])
                busy += 1

    def _take_turn(self, id: int) -> None:
        """Starts the job, or starts it again, unless some process of it still lives."""
        records, work = self._records, self._records.work(id)
        try:
            with locked(work / _LOCK) as lock:
                if lock is None:
                    return
                row = records.row(id)
                if row["state"] == "running" and row["cancelling"]:
                    end(records, id, "running", "cancelled")
                elif row["state"] == "running" and row["starts"] >= MOST_STARTS:
                    cause = last_error_line(work / _ERRORS) or "it was killed; submit the job again"
                    reason = f"its worker died {MOST_STARTS} times: {cause}"
                    end(records, id, "running", "failed", reason)
                elif records.update(
                    "UPDATE jobs SET state = 'running', starts = starts + 1, "
                    f"started = coalesce(started, ?) WHERE id = ? AND {ACTIVE}",
                    now(),
                    id,
                ):
                    self._start(row, lock)
                else:
                    (work / _LOCK).unlink(missing_ok=True)
        except OSError as error:
            for was in ("queued", "running"):
                end(records, id, was, "failed", f"the job cannot be started: {error}")

    def _start(self, row: sqlite3.Row, lock: int) -> None:
        id, request, work = row["id"], request_of(row), self._records.work(row["id"])
        if row["starts"] > 0:
            append_to_log(work, "warning: the job's worker died; a new one takes it on")
        environment = self._environments.pop(id, None) or _environment.load(row["environment"])
        if environment is None:
            append_to_log(
                work,
                "warning: the submitter's environment is gone, as after a restart; but for PATH "
                "and SKERRY_*, the job has that of the command that woke the lab",
            )
            others = {k: v for k, v in os.environ.items() if not k.startswith("SKERRY_")}
            environment = others | request["settings"]
        arguments = [self._records.folder, id]
        module, errors = "skerry.lab._runner", work / _ERRORS
        runner = start(request["installation"], module, arguments, lock, errors, environment)
        self._runners.append(runner)
