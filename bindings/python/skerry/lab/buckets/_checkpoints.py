"""Sends a training job's checkpoints to its bucket while it runs."""

import contextlib
import threading
from collections.abc import Collection, Iterator
from pathlib import Path

from skerry._core import Error
from skerry._messages import Log
from skerry.lab.base._files import copy, stamp
from skerry.lab.buckets import _buckets

_POLL_SECONDS = 0.5


@contextlib.contextmanager
def sending_checkpoints(
    checkpoint: Path, url: str, outdated: Collection[str], log: Log
) -> Iterator[None]:
    """So that a machine that dies without warning loses only its last minutes.

    The files `outdated` are of a run that this one replaces, and go before the first is sent.
    """
    finished, snapshot = threading.Event(), checkpoint.parent.with_name("checkpoint-to-send")

    def send(sent: str) -> None:
        while not finished.wait(_POLL_SECONDS):
            if (now := stamp(checkpoint)) != sent:
                sent = now
                try:
                    copy(checkpoint, snapshot)  # An upload may open its file more than once
                    _buckets.remove(url, outdated)
                    _buckets.upload(snapshot, f"{url.rstrip('/')}/{checkpoint.name}")
                except (Error, OSError) as error:
                    log(f"warning: the job goes on, though its checkpoint was not sent: {error}")

    sender = threading.Thread(target=send, args=[stamp(checkpoint)], daemon=True)
    sender.start()
    try:
        yield
    finally:
        finished.set()
        sender.join()  # Else an older checkpoint could land after the last
