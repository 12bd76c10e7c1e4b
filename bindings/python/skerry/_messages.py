"""How the package speaks to people: warnings, suggestions and tables."""

import difflib
import inspect
import warnings
from collections.abc import Callable, Container, Iterable, Sequence

from skerry._core import table_text

Log = Callable[[str], object]  # Takes a line, without its end


def warn(text: str) -> None:
    """Warns, and blames the line of the user's code that called into Skerry."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "skerry":
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_lower = {other.lower(): other for other in known}
    found = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0)
    return by_lower[found[0]] if found else None


def printable(text: str) -> str:
    """The text with its control characters escaped, except for line ends."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def table(rows: Sequence[Sequence[str]], right: Container[str] = ()) -> str:
    """A line for each row. The columns whose first cells are in `right` are right-aligned."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    return table_text([("", title in right) for title in cells[0]], cells).removesuffix("\n")
