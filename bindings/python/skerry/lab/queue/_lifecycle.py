"""What the worker, the runners and their clients share: waking the worker, and ending a job."""

import contextlib
import shutil

from skerry._core import Error
from skerry._folders import Folder, is_hidden
from skerry._messages import printable
from skerry.lab.base._background import installation, last_error_line, start
from skerry.lab.base._files import locked
from skerry.lab.base._secrets import redact
from skerry.lab.job._outputs import FILES, append_to_log
from skerry.lab.queue import _environment
from skerry.lab.queue._records import Records, now

WORKER_LOCK, WORKER_LOG = "worker.lock", "worker.log"


def ensure_worker(records: Records) -> bool:
    """Starts a worker if there is work and none lives, and tells whether it did."""
    if records.is_idle():
        return False
    with locked(records.folder / WORKER_LOCK) as lock:
        if lock is None:
            return False
        errors = records.folder / WORKER_LOG
        errors.write_bytes(b"")
        if start(installation(), "skerry.lab._worker", [records.folder], lock, errors).wait() > 0:
            raise Error(f"the lab's worker does not start: {last_error_line(errors)}")
    return True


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
