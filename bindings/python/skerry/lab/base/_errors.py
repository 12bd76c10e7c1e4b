"""How the lab fails."""

import contextlib
import sqlite3
from collections.abc import Iterator

from skerry._core import Error


class UsageError(Error):
    """The request itself is wrong. `skerry lab` then exits with 2."""


class DeliveryError(Error):
    """The job's files are made, but did not reach its output."""


@contextlib.contextmanager
def as_error(what: str) -> Iterator[None]:
    """Turns the system's failures into an `Error` that starts with `what`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise Error(f"{what}: {error}") from error


def output_taken(output: str, holder: str) -> Error:
    return Error(
        f"'{output}' is the output of {holder}, which has not ended; give each job its own, or "
        "wait for that one"
    )
