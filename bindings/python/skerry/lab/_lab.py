"""`skerry.lab.Lab`."""

from typing import Any

from skerry._checks import StrPath
from skerry.lab.queue._client import Client
from skerry.lab.sweep import _sweep


class Lab(Client):
    """The jobs and named devices in `home`, which by default is `SKERRY_HOME`.

    Any number of threads and processes may use one home at once.
    """

    def sweep(
        self,
        file: StrPath,
        output: StrPath | None = None,
        *,
        ray: str | None = None,
        quiet: bool = False,
    ) -> dict[str, Any]:
        """Runs the jobs of a sweep file, and gives what its results.json holds.

        `output` is the folder for that, by default NAME-results beside the file. `ray` is a
        cluster's address. Progress goes to standard error, unless `quiet`.
        """
        return _sweep.sweep(self, file, output, ray=ray, quiet=quiet)
