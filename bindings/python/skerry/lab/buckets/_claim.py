"""Keeps a second job out of a running job's output, in a store that has no locks.

A job keeps a small hidden file there, and changes it every few seconds. Whoever finds another's
file watches it: if it changes, that job lives, and if not, it has died. No clocks are compared.
"""

import contextlib
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

from skerry._core import Error
from skerry.lab.base._background import repeating
from skerry.lab.base._files import store_once
from skerry.lab.buckets import _buckets

HEARTBEAT_SECONDS = 2.0
SILENT_SECONDS = 30.0  # After which a job counts as dead
_PREFIX = ".skerry-job-"


def output_taken(output: str, holder: str) -> Error:
    return Error(
        f"'{output}' is the output of {holder}, which has not ended; give each job its own, or "
        "wait for that one"
    )


@contextlib.contextmanager
def claiming(url: str, work: Path) -> Iterator[None]:
    own = _own_name(work)

    def write() -> None:
        _buckets.write(url, own, secrets.token_hex(8).encode())

    def beat() -> None:
        with contextlib.suppress(Error):
            write()

    require_held(url, work)
    write()
    try:
        with repeating(HEARTBEAT_SECONDS, beat):
            # Of two jobs that start together, at least one sees the other. The one whose name sorts
            # later gives way.
            rivals = _claims(url, own)
            if any(name < own for name in rivals):
                raise output_taken(url, "another job")
            _wait_for_release(url, own, rivals)
            yield
    finally:
        with contextlib.suppress(Error):
            _release(url, own)


def require_held(url: str, work: Path) -> None:
    """Raises if another live job holds the output, as it may after this one lost the network."""
    own = _own_name(work)
    _wait_for_release(url, own, _claims(url, own))


def _own_name(work: Path) -> str:
    """The name of this job's claim. It survives a crash, so that a job does not wait for itself."""
    return store_once(work / "claim", _PREFIX + secrets.token_hex(8))


def _claims(url: str, own: str) -> dict[str, bytes]:
    names = (name for name in _buckets.listing(url) if name.startswith(_PREFIX) and name != own)
    return {name: text for name in names if (text := _buckets.read(url, name))}


def _wait_for_release(url: str, own: str, claims: dict[str, bytes]) -> None:
    """Returns once those jobs have ended or count as dead. Raises if one shows life."""
    deadline = time.monotonic() + SILENT_SECONDS
    while claims and time.monotonic() < deadline:
        time.sleep(HEARTBEAT_SECONDS / 2)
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
