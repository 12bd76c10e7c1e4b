"""What long commands, such as `quantize`, share: their model, their samples and their progress."""

import logging
import numbers
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from skerry._core import Error

StrPath = str | os.PathLike[str]
Update = Callable[[str, int, int], object]


def path_bytes(path: object, what: str) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"{what} must be a path, but got {type(path).__name__}")
    encoded: bytes = os.fsencode(path)
    if not encoded or b"\0" in encoded:
        raise Error(f"{what} must be a path, but is empty or holds a NUL")
    return encoded


def report_path(report: StrPath | None) -> bytes | None:
    if report is None:
        return None
    path = path_bytes(report, "report")
    if not path.lower().endswith((b".html", b".htm")):
        raise Error(f"report needs a file name that ends in .html, but got '{report}'")
    return path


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


def shape_flags(shapes: Mapping[str, Sequence[int]] | None) -> list[str]:
    if not isinstance(shapes, Mapping | None):
        raise Error(f"shapes must be a dict from an input's name to its sizes, but got {shapes!r}")
    return [f"{name}={_flag_text(sizes, 'x')}" for name, sizes in (shapes or {}).items()]


def pixel_flags(**flags: object) -> dict[str, str]:
    """The preprocessing that is asked for, as the command line spells it."""
    return {
        name: _flag_text(value, "x" if name in ("resize", "crop") else ",")
        for name, value in flags.items()
        if value is not None and value is not False
    }


def _flag_text(value: object, separator: str) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return separator.join(map(str, np.ravel(value)))
    return "true" if value is True else str(value)


class Job:
    """While it is open, the compiled module can read the caller's data and report to it.

    Arrays go to files beside `output`, so that they are read as the command line reads them.
    """

    def __init__(
        self,
        output: bytes,
        update: Update | None,
        stacklevel: int,
        log: Callable[[str], object] | None = None,
    ) -> None:
        self._output = Path(os.fsdecode(output))
        self._update = update
        self._log = log or (lambda _: None)
        self._stacklevel = stacklevel
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._names: dict[str, str] = {}  # What the caller knows each of our files as

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._folder is not None:
            self._folder.cleanup()
        if isinstance(error, Error):
            error.args = (self._reworded(str(error)),)

    def file(self, data: object, what: str) -> bytes:
        """The path of `data`, which is a path or an array."""
        if isinstance(data, str | os.PathLike):
            return path_bytes(data, what)
        try:
            array = np.asarray(data)
            if array.dtype.kind not in "biuf":
                raise ValueError(f"its elements are of type {array.dtype}")
        except (TypeError, ValueError, RuntimeError) as error:
            raise Error(f"{what} must be a path or an array of numbers: {error}") from None
        try:
            path = os.path.join(self._scratch(), f"{len(self._names)}.npy")
            np.save(path, array)
        except OSError as error:
            raise Error(f"cannot set {what} aside, beside '{self._output}': {error}") from None
        self._names[path] = what
        return os.fsencode(path)

    def samples(self, samples: Any) -> dict[str, Any]:
        """The options "inputs" and "feeds", of which one is empty."""
        if isinstance(samples, Mapping):
            inputs = [
                os.fsencode(f"{name}=") + self.file(data, f"samples[{name!r}]")
                for name, data in samples.items()
            ]
        elif isinstance(samples, str | os.PathLike) or hasattr(samples, "__array__"):
            inputs = [self.file(samples, "samples")]
        elif isinstance(samples, list | tuple) and all(
            isinstance(item, str | os.PathLike) for item in samples
        ):
            inputs = [path_bytes(path, "each sample") for path in samples]
        else:
            return {"inputs": [], "feeds": _feeds(samples)}
        if not inputs:
            raise Error("there are no samples; give some that are like the model's real inputs")
        return {"inputs": inputs, "feeds": None}

    def update(self, task: str, done: int, total: int) -> None:
        if self._update is not None:
            self._update(task, done, total)

    def note(self, text: str) -> None:
        self._log(self._reworded(text))
        logging.getLogger("skerry").info("%s", self._reworded(text))

    def warn(self, text: str) -> None:
        self._log(f"warning: {self._reworded(text)}")
        warnings.warn(self._reworded(text), stacklevel=self._stacklevel + 1)

    def _scratch(self) -> str:
        if self._folder is None:
            is_device = self._output.exists() and not self._output.is_file()
            parent = None if is_device else self._output.absolute().parent
            if parent is not None:
                parent.mkdir(parents=True, exist_ok=True)
            self._folder = tempfile.TemporaryDirectory(prefix=".skerry-", dir=parent)
        return self._folder.name

    def _reworded(self, text: str) -> str:
        for path, name in self._names.items():
            text = text.replace(path, name)
        return text


def _feeds(samples: Any) -> Iterator[Any]:
    items: Iterable[Any]
    if callable(getattr(samples, "get_next", None)):
        items = _until_none(samples.get_next)
    else:
        try:
            items = iter(samples)
        except TypeError:
            raise Error(
                "samples must be a path, an array, a dict of those, an iterable of feed dicts or a "
                f"reader with get_next, but got {type(samples).__name__}"
            ) from None
    return (dict(item) if isinstance(item, Mapping) else item for item in items)


def _until_none(get_next: Callable[[], Any]) -> Iterator[Any]:
    """ONNX Runtime also takes an empty dict for the end."""
    while (item := get_next()) is not None and not (isinstance(item, Mapping) and not item):
        yield item
