"""Checks of a caller's arguments. `what` names the argument in the error.

The lab's background processes load this, so it does without NumPy.
"""

import enum
import numbers
import os
from collections.abc import Iterable
from typing import TypeVar

from skerry._core import Error

StrPath = str | os.PathLike[str]
Names = str | Iterable[str]

_Enum = TypeVar("_Enum", bound=enum.Enum)


def path_bytes(path: object, what: str) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"{what} must be a path, but got {type(path).__name__}")
    encoded: bytes = os.fsencode(path)
    if not encoded or b"\0" in encoded:
        raise Error(f"{what} must be a path, but is empty or holds a NUL")
    return encoded


def model_source(model: object) -> tuple[bytes, bool]:
    """A model's path or contents, and whether it is the path."""
    if hasattr(model, "SerializeToString"):
        model = model.SerializeToString()
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), False
    if not isinstance(model, str | os.PathLike):
        raise Error(f"the model must be a path, bytes or a ModelProto, not {type(model).__name__}")
    return path_bytes(model, "the model"), True


def whole(value: object, what: str, least: int, most: int = 2**31 - 1) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise Error(f"{what} must be an int from {least} to {most}, but got {value!r}")
    return int(value)


def names(given: object, what: str) -> list[str]:
    """One name, or several."""
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = [item for item in items if isinstance(item, str)]
    if len(texts) != len(items):
        raise Error(f"{what} must be a name or a list of names, but got {given!r}")
    return texts


def member(given: object, kind: type[_Enum], what: str, advice: str = "") -> _Enum:
    """Goes by the name, so it takes ONNX Runtime's own enums too."""
    if isinstance(given, enum.Enum) and given.name in kind.__members__:
        return kind[given.name]
    choices = ", ".join(f"{kind.__name__}.{name}" for name in kind.__members__)
    raise Error(f"{what} must be one of {choices}, but got {given!r}{advice}")
