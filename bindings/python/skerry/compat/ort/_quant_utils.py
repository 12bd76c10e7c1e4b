"""The enums of `quantize_static`."""

import enum
from typing import Self


class _Named(enum.Enum):
    """Prints as its bare name, so that it suits argparse's `type` and `choices`."""

    def __str__(self) -> str:
        return self.name

    @classmethod
    def from_string(cls, name: str) -> Self:
        """The member of that name. Raises ValueError for another, as argparse expects."""
        if name not in cls.__members__:
            raise ValueError(f"{name!r} is not one of {', '.join(cls.__members__)}")
        return cls[name]


class QuantType(_Named):
    """The type of activations or weights. Skerry writes those of 8 and 16 bits."""

    QInt8 = 0
    QUInt8 = 1
    QFLOAT8E4M3FN = 2
    QInt16 = 3
    QUInt16 = 4
    QInt4 = 5
    QUInt4 = 6


class QuantFormat(_Named):
    """The form of a quantized model. Skerry writes QDQ for both."""

    QOperator = 0
    QDQ = 1
