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
from skerry.lab.base._files import stamp
from skerry.lab.base._secrets import redact
from skerry.lab.cluster._shipment import MIRROR, unpack
from skerry.lab.job._command import Command
from skerry.lab.job._execute import execute
from skerry.lab.job._outputs import ENDS_OF_A_RUN, FILES
from skerry.lab.job._task import Task

_POST_SECONDS = 0.25


def run(fields: dict[str, Any], parcels: list[Any], mailbox: Any) -> str | None:
    """Gives the reason if the job failed."""
    number, checkpoint = ray.get(mailbox.begin.remote())
    if number is None:
        return "the job was stopped"
    signals, is_dismissed = StopSignals(), False
    try:
        with tempfile.TemporaryDirectory(prefix="skerry-") as folder:
            courier = _Courier(mailbox, number, Path(folder))
            try:
                try:
                    _attempt(Task(**fields), parcels, number, checkpoint, courier)
                finally:
                    signals.is_armed = False
                reason = None
            except KeyboardInterrupt:
                reason = "the job was stopped"
            except Error as error:
                reason = courier.for_home(str(error))
            except OSError as error:
                reason = courier.for_home(f"the job cannot go on, on its Ray node: {error}")
            courier.finish(succeeded=reason is None)
            is_dismissed = courier.is_dismissed
    finally:
        if signals.received and not is_dismissed:
            os._exit(1)  # The node is leaving the cluster, and Ray retries only a task that died
    return reason


def _attempt(
    task: Task, parcels: list[Any], number: int, checkpoint: bytes | None, courier: "_Courier"
) -> None:
    if number > 1:
        start = "the last checkpoint" if checkpoint else "where it began"
        courier.log(f"warning: the job's Ray node was lost; it goes on from {start}")
    node = ray.get_runtime_context().get_node_id()[:8]
    courier.log(f"note: attempt {number} is on the node {socket.gethostname()} ({node})")
    (courier.work / FILES).mkdir()
    task = unpack(task, map(ray.get, parcels), courier.work)
    if checkpoint is not None:
        (courier.work / FILES / "checkpoint").write_bytes(checkpoint)
        task = dataclasses.replace(task, command=Command.parse(task.command).resuming().words())
    courier.start()
    execute(task, courier.work, courier.log)


class _Courier(threading.Thread):
    """Posts the log and each checkpoint, and interrupts the job once it is no longer wanted."""

    def __init__(self, mailbox: Any, attempt: int, work: Path) -> None:
        super().__init__(daemon=True)
        self._mailbox, self._attempt = mailbox, attempt
        self._files, self._mirror = work / FILES, str(work / MIRROR)
        self._lines: deque[str] = deque()
        self._posted: list[str] = []
        self._finished = threading.Event()
        self.work, self.is_dismissed = work, False

    def for_home(self, text: str) -> str:
        """With home's paths, and without this node's credentials, which home cannot know."""
        return redact(text.replace(self._mirror, ""))

    def log(self, line: str) -> None:
        self._lines.append(self.for_home(line))

    def start(self) -> None:
        self._posted = self._stamps()  # Home has these files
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
        if self.ident is None:  # It never started, so the files are only those from home
            return self._post({})
        self.join()
        files = self._new_run()
        if succeeded:
            files |= {name: self._read(name) for name in files_in(self._files)}
        self._post(files)

    def _stamps(self) -> list[str]:
        return [stamp(self._files / name) for name in ENDS_OF_A_RUN]

    def _new_run(self) -> dict[str, bytes | None]:
        """The files of a training run, all of one moment, if it has saved since the last call."""
        files: dict[str, bytes | None] = {}
        while (now := self._stamps()) != self._posted and now[0]:
            files, self._posted = {name: self._read(name) for name in ENDS_OF_A_RUN}, now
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
