"""Runs the program for a job, and again if its board was lost or it was killed."""

import contextlib
import ctypes
import dataclasses
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from skerry._core import Error
from skerry._messages import Log
from skerry.lab.job._command import Command, program

PAUSES = (1.0, 4.0, 10.0, 30.0)  # Seconds before each further try, enough for a board to restart
STOP_SECONDS = 15  # For a checkpoint to be saved and brought home
_PR_SET_PDEATHSIG = 1
_OUTSIDE_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)


@dataclasses.dataclass(frozen=True)
class ProgramRunner:
    folder: Path  # The working folder
    printed: Path  # Takes the standard output
    log: Log
    lock: int | None  # A descriptor that the program is to hold open
    home: Path | None = None  # In place of SKERRY_HOME, where the program looks up a device's name

    def run_with_retries(self, command: Callable[[], Command], progress: Callable[[], str]) -> None:
        """Raises unless a try succeeds. The count of tries restarts whenever `progress` changes."""
        failures, was_reached = 0, bool(progress())
        while True:
            before = progress()
            status, reason = self._run(command())
            if status == 0:
                return
            was_lost = reason.startswith("lost the connection to")
            is_away = was_reached and reason.startswith("cannot use the board")
            if not (was_lost or is_away or -status in _OUTSIDE_SIGNALS):
                raise Error(reason)
            was_reached = True
            failures = 1 if progress() != before else failures + 1
            cause = reason.partition("\n")[0]
            if failures > len(PAUSES):
                raise Error(f"gave up after {failures} tries: {cause}")
            self.log(f"warning: {cause}; trying again in {PAUSES[failures - 1]:g} s")
            time.sleep(PAUSES[failures - 1])

    def _run(self, command: Command) -> tuple[int, str]:
        """The status, and the program's error, which is kept out of the log."""
        error_lines: list[str] = []
        with self.printed.open("wb") as printed, self._start(command, printed.fileno()) as child:
            assert child.stderr is not None
            try:
                for raw in child.stderr:
                    line = os.fsdecode(raw).rstrip("\n")
                    is_error = error_lines or line.startswith("error: ")
                    (error_lines.append if is_error else self.log)(line)
                child.wait()
            except BaseException:
                self._stop(child)
                raise
        reason = "\n".join(error_lines).removeprefix("error: ")
        if child.returncode < 0:
            reason = f"the command was ended: {signal.strsignal(-child.returncode)}"
            reason += " (perhaps for lack of memory)" * (-child.returncode == signal.SIGKILL)
        return child.returncode, reason or f"the command exited with status {child.returncode}"

    def _start(self, command: Command, printed: int) -> subprocess.Popen[bytes]:
        prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

        def die_with_parent() -> None:
            prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent:
                os._exit(1)

        # In a session of its own, the program gets a Ctrl-C only from this process. A second one,
        # from the terminal, would end it before it has saved.
        return subprocess.Popen(
            [program(), *command.words()],
            cwd=self.folder,
            env=None if self.home is None else os.environ | {"SKERRY_HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.PIPE,
            pass_fds=[] if self.lock is None else [self.lock],
            start_new_session=True,
            preexec_fn=die_with_parent,
        )

    def _stop(self, child: subprocess.Popen[bytes]) -> None:
        child.terminate()
        try:
            last_output = child.communicate(timeout=STOP_SECONDS)[1]
        except subprocess.TimeoutExpired:
            last_output = b""
        finally:
            with contextlib.suppress(ProcessLookupError):  # With what it started, such as QEMU
                os.killpg(child.pid, signal.SIGKILL)
        for line in os.fsdecode(last_output).splitlines():
            self.log(line)
