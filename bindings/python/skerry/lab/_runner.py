"""The process of one running job. It has its submitter's environment, and holds the job's lock."""

import contextlib
import os
import signal
import threading
import time
from pathlib import Path

from skerry._core import Error
from skerry.lab._run_job import run_job
from skerry.lab.base._background import StopSignals
from skerry.lab.job._process import STOP_SECONDS
from skerry.lab.job._task import Task
from skerry.lab.queue import _environment
from skerry.lab.queue._lifecycle import end, ensure_worker
from skerry.lab.queue._records import Records, request_of

_POLL_SECONDS = 0.25


def main(folder: str, number: str, lock: str) -> None:
    records, id = Records(Path(folder)), int(number)
    request = request_of(records.row(id))
    os.set_inheritable(int(lock), False)
    _environment.adopt(request["process"])
    state, reason = "done", None
    try:
        signals = StopSignals()
        try:
            threading.Thread(target=_watch, args=[records, id], daemon=True).start()
            run_job(Task(**request["task"]), records.work(id), ray=request["ray"], lock=int(lock))
        finally:
            signals.is_armed = False
    except KeyboardInterrupt:
        state = "cancelled"
    except Error as error:
        state, reason = "failed", str(error)
    except Exception as error:
        state, reason = "failed", f"unexpected failure: {error!r}"
    # After a signal from elsewhere, as at a shutdown, the job is left for a worker to take on.
    if state != "cancelled" or records.row(id)["cancelling"]:
        end(records, id, "running", state, reason)
        ensure_worker(records)


def _watch(records: Records, id: int) -> None:
    """Stops the job once it is cancelled or its record is deleted; by force if need be."""
    while records.file.exists():
        with contextlib.suppress(Error):
            if (row := records.row(id))["cancelling"] or row["ended"]:
                break
        time.sleep(_POLL_SECONDS)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(3 * STOP_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)
