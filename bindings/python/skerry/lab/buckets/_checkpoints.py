"""Sends a training job's checkpoints to its bucket while it runs."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from skerry._core import Error
from skerry._messages import Log
from skerry.lab.base._background import repeating
from skerry.lab.base._files import copy, file_version
from skerry.lab.buckets import _buckets

_POLL_SECONDS = 0.5


def sending_checkpoints(
    checkpoint: Path, url: str, outdated: Collection[str], log: Log
) -> contextlib.AbstractContextManager[None]:
    """Uploads each new checkpoint, so that a machine that dies loses only its last minutes.

    The files `outdated` belong to a run that this one replaces, and are removed before an upload.
    The exit waits for an upload in progress, so that it cannot overwrite the final checkpoint.
    """
    sent, snapshot = file_version(checkpoint), checkpoint.parent.with_name("checkpoint-to-send")

    def send_if_new() -> None:
        nonlocal sent
        if (now := file_version(checkpoint)) == sent:
            return
        sent = now
        try:
            copy(checkpoint, snapshot)  # An upload may open its file more than once
            _buckets.remove(url, outdated)
            _buckets.upload(snapshot, f"{url.rstrip('/')}/{checkpoint.name}")
        except (Error, OSError) as error:
            log(f"warning: the job goes on, though its checkpoint was not sent: {error}")

    return repeating(_POLL_SECONDS, send_if_new)
