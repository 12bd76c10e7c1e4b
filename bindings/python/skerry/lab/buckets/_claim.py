"""Keeps a second job out of a running job's output, in a store that has no locks.

A job keeps a small hidden file there, and changes it every few seconds. Whoever finds another's
file watches it: if it changes, that job lives, and if not, it has died. No clocks are compared.
"""

import contextlib
import secrets
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from skerry._core import Error
from skerry.lab.base._errors import output_taken
from skerry.lab.base._files import remember
from skerry.lab.buckets import _buckets

BEAT_SECONDS = 2.0
SILENT_SECONDS = 30.0  # After which a job counts as dead
_PREFIX = ".skerry-job-"


@contextlib.contextmanager
def claiming(url: str, work: Path) -> Iterator[None]:
    own, finished = _own_name(work), threading.Event()

    def write() -> None:
        _buckets.write(url, own, secrets.token_hex(8).encode())

    def beat() -> None:
        while not finished.wait(BEAT_SECONDS):
            with contextlib.suppress(Error):
                write()

    earlier = _claims(url, own)
    _outlast(url, own, earlier)
    write()
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        # Of two that start together, at least one sees the other. The later name gives way.
        rivals = _claims(url, own)
        if any(name < own for name in rivals):
            raise output_taken(url, "another job")
        _outlast(url, own, rivals)
        yield
    finally:
        finished.set()
        heart.join()
        with contextlib.suppress(Error):
            _release(url, own)


def require_held(url: str, work: Path) -> None:
    """Raises if another job took over, while this one could not reach the store."""
    own = _own_name(work)
    _outlast(url, own, _claims(url, own))


def _own_name(work: Path) -> str:
    """The same after a crash, so that a job need not wait for itself."""
    return remember(work / "claim", _PREFIX + secrets.token_hex(8))


def _claims(url: str, own: str) -> dict[str, bytes]:
    names = (name for name in _buckets.listing(url) if name.startswith(_PREFIX) and name != own)
    return {name: text for name in names if (text := _buckets.read(url, name))}


def _outlast(url: str, own: str, claims: dict[str, bytes]) -> None:
    """Returns once those jobs have ended or count as dead. Raises if one shows life."""
    deadline = time.monotonic() + SILENT_SECONDS
    while claims and time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 2)
        now = _claims(url, own)
        if not now.items() <= claims.items():
            raise output_taken(url, "another job")
        claims = now
    for name in claims:
        _release(url, name)


def _release(url: str, name: str) -> None:
    # A key may be allowed to add, but not to delete. An empty claim counts as none.
    _buckets.write(url, name, b"")
    _buckets.remove(url, [name])
