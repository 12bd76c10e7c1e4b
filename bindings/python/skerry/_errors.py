"""How the package fails."""

import contextlib
from collections.abc import Iterator

from skerry._core import Error as Error


class UsageError(Error):
    """A request to the lab is wrong in itself. `skerry lab` then exits with 2."""


@contextlib.contextmanager
def as_error(what: str, *others: type[Exception], advice: str = "") -> Iterator[None]:
    """Turns the system's failures, and `others`, into an `Error` that starts with `what`."""
    kinds: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except kinds as error:
        raise Error(f"{what}: {error}" + (f"; {advice}" if advice else "")) from error
