"""Carries a submitter's environment, which may hold credentials, to its job.

It waits in a file that only its owner can read, in memory where the system has /dev/shm. So it
outlasts a killed worker, but neither the job nor a restart of the machine.
"""

import contextlib
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from skerry.lab.base._secrets import redact


def save(lab: Path) -> str:
    descriptor, path = tempfile.mkstemp(prefix=_prefix(lab), dir=_folder())
    with open(descriptor, "w") as file:
        json.dump(dict(os.environ), file)
    return path


def load(path: str) -> dict[str, str] | None:
    """None if it is gone."""
    with contextlib.suppress(OSError, ValueError), open(path, opener=_open_plain) as file:
        if os.fstat(file.fileno()).st_uid == os.geteuid():  # Anyone may take a name that is free
            return dict(json.load(file))
    return None


def settings() -> dict[str, str]:
    """The part that is safe to keep on record, for a job whose environment is gone."""
    names = (n for n in os.environ if n in ("PATH", "PYTHONPATH") or n.startswith("SKERRY_"))
    return {name: value for name in names if redact(value := os.environ[name]) == value}


def process_settings() -> dict[str, Any]:
    """The umask and CPU affinity, which a command started here would inherit."""
    umask = re.search(rb"Umask:\s*(\d+)", Path("/proc/self/status").read_bytes())
    return {"umask": umask and int(umask[1], 8), "cores": sorted(os.sched_getaffinity(0))}


def adopt(process: dict[str, Any]) -> None:
    if process["umask"] is not None:
        os.umask(process["umask"])
    with contextlib.suppress(OSError):  # Those cores may be gone
        os.sched_setaffinity(0, process["cores"])


def discard(path: str | None) -> None:
    if path is not None:
        with contextlib.suppress(OSError):
            os.unlink(path)


def discard_all(lab: Path, but: Collection[str] = ()) -> None:
    """Removes the saved environments that killed processes left behind."""
    for path in map(str, _folder().glob(_prefix(lab) + "*")):
        if path not in but:
            discard(path)


def _open_plain(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _folder() -> Path:
    return Path("/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir())


def _prefix(lab: Path) -> str:
    return f"skerry-lab-{hashlib.sha256(os.fsencode(lab.resolve())).hexdigest()[:16]}-"
