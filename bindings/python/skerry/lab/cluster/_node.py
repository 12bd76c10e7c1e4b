"""One attempt at a job, in a worker of a Ray node."""

import contextlib
import dataclasses
import os
import signal
import socket
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import Any

import ray

from skerry._core import Error
from skerry._folders import files_in
from skerry.lab.base._background import StopSignals
from skerry.lab.base._files import file_version
from skerry.lab.base._secrets import redact
from skerry.lab.cluster._shipment import MIRROR, unpack
from skerry.lab.job._execute import execute
from skerry.lab.job._outputs import FILES, RUN_RESULTS
from skerry.lab.job._task import Task

_POST_SECONDS = 0.25


def run(fields: dict[str, Any], chunks: list[Any], mailbox: Any) -> str | None:
    """Gives the reason if the job failed."""
    number, checkpoint = ray.get(mailbox.begin.remote())
    if number is None:
        return "the job was stopped"
    signals, is_dismissed = StopSignals(), False
    try:
        with tempfile.TemporaryDirectory(prefix="skerry-") as folder:
            reporter = _Reporter(mailbox, number, Path(folder))
            try:
                try:
                    _attempt(Task(**fields), chunks, number, checkpoint, reporter)
                finally:
                    signals.is_armed = False
                reason = None
            except KeyboardInterrupt:
                reason = "the job was stopped"
            except Error as error:
                reason = reporter.for_submitter(str(error))
            except OSError as error:
                reason = reporter.for_submitter(f"the job cannot go on, on its Ray node: {error}")
            reporter.finish(succeeded=reason is None)
            is_dismissed = reporter.is_dismissed
    finally:
        if signals.received and not is_dismissed:
            os._exit(1)  # The node is leaving the cluster, and Ray retries only a task that died
    return reason


def _attempt(
    task: Task, chunks: list[Any], number: int, checkpoint: bytes | None, reporter: "_Reporter"
) -> None:
    if number > 1:
        start = "the last checkpoint" if checkpoint else "where it began"
        reporter.log(f"warning: the job's Ray node was lost; it goes on from {start}")
    node = ray.get_runtime_context().get_node_id()[:8]
    reporter.log(f"note: attempt {number} is on the node {socket.gethostname()} ({node})")
    (reporter.work / FILES).mkdir()
    task = unpack(task, map(ray.get, chunks), reporter.work)
    if checkpoint is not None:
        (reporter.work / FILES / "checkpoint").write_bytes(checkpoint)
        task = dataclasses.replace(task, command=task.parsed.resuming().words())
    reporter.start()
    execute(task, reporter.work, reporter.log)


class _Reporter(threading.Thread):
    """Posts the log and each checkpoint, and interrupts the job once it is no longer wanted."""

    def __init__(self, mailbox: Any, attempt: int, work: Path) -> None:
        super().__init__(daemon=True)
        self._mailbox, self._attempt = mailbox, attempt
        self._files, self._mirror = work / FILES, str(work / MIRROR)
        self._lines: deque[str] = deque()
        self._posted: list[str] = []
        self._finished = threading.Event()
        self.work, self.is_dismissed = work, False

    def for_submitter(self, text: str) -> str:
        """The text with the submitter's paths, and with this node's credentials hidden."""
        return redact(text.replace(self._mirror, ""))

    def log(self, line: str) -> None:
        self._lines.append(self.for_submitter(line))

    def start(self) -> None:
        self._posted = self._file_versions()  # The submitter has these files already
        super().start()

    def run(self) -> None:
        with contextlib.suppress(ray.exceptions.RayError):  # The driver or the head has gone
            while not self.is_dismissed:
                if self._finished.wait(_POST_SECONDS):
                    return
                self._post(self._new_run())
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    def finish(self, succeeded: bool) -> None:
        self._finished.set()
        if self.ident is None:  # It never started, so the files are only those that were sent here
            return self._post({})
        self.join()
        files = self._new_run()
        if succeeded:
            files |= {name: self._read(name) for name in files_in(self._files)}
        self._post(files)

    def _file_versions(self) -> list[str]:
        return [file_version(self._files / name) for name in RUN_RESULTS]

    def _new_run(self) -> dict[str, bytes | None]:
        """The files of a training run, all of one moment, if it has saved since the last call."""
        files: dict[str, bytes | None] = {}
        while (now := self._file_versions()) != self._posted and now[0]:
            files, self._posted = {name: self._read(name) for name in RUN_RESULTS}, now
        return files

    def _read(self, name: str) -> bytes | None:
        try:
            contents = (self._files / name).read_bytes()
        except FileNotFoundError:
            return None
        is_text = name.endswith((".json", ".html"))
        return contents.replace(os.fsencode(self._mirror), b"") if is_text else contents

    def _post(self, files: dict[str, bytes | None]) -> None:
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        self.is_dismissed = not ray.get(self._mailbox.post.remote(self._attempt, lines, files))
