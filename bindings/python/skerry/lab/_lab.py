"""`skerry.lab.Lab`."""

from skerry.lab.queue._client import Client
from skerry.lab.sweep import _sweep


class Lab(Client):
    """The jobs and named devices in `home`, which by default is `SKERRY_HOME`.

    Any number of threads and processes may use one home at once.
    """

    sweep = _sweep.sweep
