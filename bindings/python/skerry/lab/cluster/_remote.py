"""What Ray sends to the cluster as code. It must load where Skerry is absent, so as to say so."""

import socket
import sys
from typing import Any


class Mailbox:
    """An actor on the head. It relays a job's log and files, and keeps its last checkpoint."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._files: dict[str, bytes | None] = {}
        self._checkpoint: bytes | None = None
        self._attempts = 0
        self._is_stopping = False

    def begin(self) -> tuple[int | None, bytes | None]:
        """The attempt's number, or None if it is not to start, and the checkpoint for it."""
        self._attempts += 1
        return None if self._is_stopping else self._attempts, self._checkpoint

    def post(self, attempt: int, lines: list[str], files: dict[str, bytes | None]) -> bool:
        """Tells whether to go on. Posts from any attempt but the latest are ignored.

        A file that is None has been removed.
        """
        if attempt == self._attempts:
            self._lines += lines
            self._files |= files
            self._checkpoint = files.get("checkpoint", self._checkpoint)
        return attempt == self._attempts and not self._is_stopping

    def collect(self, is_stopping: bool) -> tuple[list[str], dict[str, bytes | None], bool]:
        """What is new, and whether any attempt has begun."""
        self._is_stopping |= is_stopping
        lines, files, self._lines, self._files = self._lines, self._files, [], {}
        return lines, files, self._attempts > 0


def attempt(version: str, task: dict[str, Any], chunks: list[Any], mailbox: Any) -> str | None:
    """The Ray task. Gives the reason if the job failed."""
    node = f"the Ray node {socket.gethostname()}"
    advice = f"install Skerry {version} for {sys.executable} on each node that has CPUs"
    try:
        import skerry
    except ImportError as error:
        return f"{node} has no Skerry ({error}); {advice}"
    if (found := getattr(skerry, "__version__", "of no version")) != version:
        return f"{node} has Skerry {found}; {advice}"
    from skerry.lab.cluster import _node

    return _node.run(task, chunks, mailbox)
