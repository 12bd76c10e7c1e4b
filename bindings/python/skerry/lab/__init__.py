"""Skerry's commands as jobs: queued, run here, on a board or on a cluster, and kept on record."""

from skerry.lab.queue._client import Client
from skerry.lab.queue._records import Job
from skerry.lab.sweep import _sweep

__all__ = ["Job", "Lab"]


class Lab(Client):
    """The jobs and named devices in `home`, which by default is `SKERRY_HOME`.

    Any number of threads and processes may use one home at once.
    """

    sweep = _sweep.sweep
