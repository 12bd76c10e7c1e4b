"""What the worker, the runners and their clients share: how they start, and how a job ends."""

import contextlib
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

from skerry._core import Error
from skerry._folders import Folder, is_hidden
from skerry._messages import printable
from skerry.lab import _environment
from skerry.lab._execute import FILES, append_to_log
from skerry.lab._files import locked
from skerry.lab._records import Records, now
from skerry.lab._secrets import redact

WORKER_LOCK, WORKER_LOG = "worker.lock", "worker.log"

# Takes the package from a given folder, without its `__init__`, which loads what no job needs.
_BOOTSTRAP = (
    "import importlib.util as u, sys; "
    "spec = u.spec_from_file_location('skerry', sys.argv[1] + '/__init__.py'); "
    "sys.modules['skerry'] = u.module_from_spec(spec); "
    "__import__(sys.argv[2], fromlist=['main']).main(*sys.argv[3:])"
)


def installation() -> list[str]:
    """This Python and this package, which have the extras that a job may need."""
    return [sys.executable, str(Path(__file__).absolute().parents[1])]


def calling(installed: list[str], module: str, *arguments: object) -> list[str]:
    """The command line that calls the module's `main`, with the arguments as text."""
    python, package = installed
    return [python, "-P", "-c", _BOOTSTRAP, package, module, *map(str, arguments)]


def start(
    installed: list[str],
    module: str,
    arguments: list[object],
    lock: int,
    errors: Path,
    environment: dict[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Calls the module's `main(*arguments, lock)` in a process that shares nothing but the lock."""
    with errors.open("ab") as file:
        return subprocess.Popen(
            calling(installed, module, *arguments, lock),
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            pass_fds=[lock],
            start_new_session=True,
        )


def revive(records: Records) -> bool:
    """Starts a worker if there is work and none lives, and tells whether it did."""
    if records.is_idle():
        return False
    with locked(records.folder / WORKER_LOCK) as lock:
        if lock is None:
            return False
        errors = records.folder / WORKER_LOG
        errors.write_bytes(b"")
        if start(installation(), "skerry.lab._worker", [records.folder], lock, errors).wait() > 0:
            raise Error(f"the lab's worker does not start: {last_words(errors)}")
    return True


def last_words(errors: Path) -> str:
    with contextlib.suppress(OSError, IndexError):
        return redact(errors.read_text(errors="replace").strip().splitlines()[-1])
    return ""


def end(records: Records, id: int, was: str, state: str, error: str | None = None) -> None:
    """Records the end, unless the job has left the state `was`. Only its files remain."""
    error = error and printable(redact(error))
    work = records.work(id)
    with records.transaction() as database:
        query = "SELECT environment FROM jobs WHERE id = ? AND state = ?"
        if (row := database.execute(query, [id, was]).fetchone()) is None:
            return
        with contextlib.suppress(Error):
            Folder(work / FILES, "job").check(())  # Tidies up after a command that was killed
        query = "UPDATE jobs SET state = ?, error = ?, ended = ?, environment = NULL WHERE id = ?"
        database.execute(query, [state, error, now(), id])
        # Before the end shows, so that whoever follows the log misses nothing.
        with contextlib.suppress(OSError):
            append_to_log(work, f"error: {error}" if error else f"note: the job is {state}")
        _environment.discard(row["environment"])
    with contextlib.suppress(OSError):
        drafts = (path for path in (work / FILES).iterdir() if is_hidden(path.name))
        for path in [*work.iterdir(), *drafts]:
            if path != work / FILES:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


class StopSignals:
    """The first SIGINT, SIGTERM or SIGHUP raises KeyboardInterrupt. Later ones do nothing."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.is_armed = True
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup
                signal.signal(number, self._handle)
        sys.unraisablehook = self._repeat_if_dropped

    def _repeat_if_dropped(self, dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a destructor, or in the hooks around a fork."""
        if dropped.exc_type is not KeyboardInterrupt or self.received is None:
            sys.__unraisablehook__(dropped)
            return
        main = threading.main_thread().ident or 0
        again = threading.Timer(0.05, signal.pthread_kill, [main, self.received])
        again.daemon = self.is_armed = True
        again.start()

    def _handle(self, number: int, _frame: object) -> None:
        if self.is_armed:
            self.received, self.is_armed = number, False
            raise KeyboardInterrupt
