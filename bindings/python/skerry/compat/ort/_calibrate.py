"""Where samples come from."""

import abc
import enum
from typing import Any, Self


class CalibrationMethod(enum.Enum):
    """Whichever is named, Skerry chooses each range by its error."""

    MinMax = 0
    Entropy = 1
    Percentile = 2
    Distribution = 3


class CalibrationDataReader(abc.ABC):
    """Any object with `get_next` serves as well. It is read once, to its end."""

    @abc.abstractmethod
    def get_next(self) -> dict[str, Any] | None:
        """The inputs of one run by name, or None when there are no more."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        feed = self.get_next()
        if feed is None:
            raise StopIteration
        return feed
