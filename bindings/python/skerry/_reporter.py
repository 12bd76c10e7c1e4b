"""Passes a command's progress, notes, warnings and errors on to its Python caller."""

import contextlib
import logging
import re
from collections.abc import Callable, Iterator

from skerry import _messages, _schema
from skerry._core import Error
from skerry._messages import Log

Update = Callable[[str, int, int], object]


class _Reporter:
    def __init__(self, update: Update | None, log: Log | None) -> None:
        self.update = update if update is not None else (lambda *_: None)
        self._log = log or (lambda _: None)

    def note(self, text: str) -> None:
        self._log(text)
        logging.getLogger("skerry").info("%s", text)

    def warn(self, text: str) -> None:
        text = _with_keywords(text)
        self._log(f"warning: {text}")
        _messages.warn(text)


@contextlib.contextmanager
def reporting(update: Update | None = None, log: Log | None = None) -> Iterator[_Reporter]:
    """Gives a sink for the compiled module, and adds keywords to the flags that an error names."""
    try:
        yield _Reporter(update, log)
    except Error as error:
        error.args = (_with_keywords(str(error)),)
        raise


def _with_keywords(text: str) -> str:
    """Adds how Python spells the flags that a message names, outside quotes and commands."""
    bare = re.sub(r"`[^`]*`|\B'[^']*'\B", "", text)
    options = {o["flag"]: o for name in _schema.OPTIONS for o in _schema.keywords(name).values()}
    keywords = []
    for flag in dict.fromkeys(re.findall(r"(?<!\S)--[a-z][a-z-]*", bare)):
        if option := options.get(flag):
            values = {
                "boolean": str(not option["is_negated"]),
                "mapping": "{" + option["placeholder"].replace("=", ": ") + "}",
            }
            keywords.append(f"{option['keyword']}={values.get(option['kind'], '...')}")
    if "NAME=PATH" in bare:
        keywords.append("a dict by input name")
    return f"{text} (in Python: {', '.join(keywords)})" if keywords else text
