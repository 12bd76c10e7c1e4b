"""Starts the lab's background processes and threads, and stops a process on a signal."""

import contextlib
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from skerry.lab.base._secrets import redact

# Imports the package from a given folder. It skips `__init__`, which loads NumPy.
_BOOTSTRAP = (
    "import importlib.util as u, sys; "
    "spec = u.spec_from_file_location('skerry', sys.argv[1] + '/__init__.py'); "
    "sys.modules['skerry'] = u.module_from_spec(spec); "
    "__import__(sys.argv[2], fromlist=['main']).main(*sys.argv[3:])"
)


def installation() -> list[str]:
    """The paths of this Python and this package. A job runs with those of its submitter."""
    return [sys.executable, str(Path(__file__).absolute().parents[2])]


def python_command(installed: list[str], module: str, *arguments: object) -> list[str]:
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
            python_command(installed, module, *arguments, lock),
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            pass_fds=[lock],
            start_new_session=True,
        )


def last_error_line(errors: Path) -> str:
    with contextlib.suppress(OSError, IndexError):
        return redact(errors.read_text(errors="replace").strip().splitlines()[-1])
    return ""


@contextlib.contextmanager
def repeating(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Calls `action` at intervals on another thread. The exit waits for a call in progress."""
    finished = threading.Event()

    def repeat() -> None:
        while not finished.wait(seconds):
            action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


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
