"""Passes a command's progress, notes, warnings and errors on to its Python caller."""

import logging
import re
from collections.abc import Callable
from types import TracebackType
from typing import Self

from skerry import _messages, _schema
from skerry._core import Error
from skerry._messages import Log

Update = Callable[[str, int, int], object]


class Reporter:
    """The compiled module calls its methods. As a context, it adds keywords to an error's flags."""

    def __init__(self, update: Update | None = None, log: Log | None = None) -> None:
        self._update = update
        self._log = log or (lambda _: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(error, Error):
            error.args = (_with_keywords(str(error)),)

    def update(self, task: str, done: int, total: int) -> None:
        if self._update is not None:
            self._update(task, done, total)

    def note(self, text: str) -> None:
        self._log(text)
        logging.getLogger("skerry").info("%s", text)

    def warn(self, text: str) -> None:
        text = _with_keywords(text)
        self._log(f"warning: {text}")
        _messages.warn(text)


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
