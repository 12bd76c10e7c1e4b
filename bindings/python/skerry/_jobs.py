"""What `quantize`, `compile` and `train` share: their options, their data and their progress."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from skerry import _messages
from skerry._checks import optional_path, path_bytes, whole
from skerry._core import Error
from skerry._messages import Log

Update = Callable[[str, int, int], object]

PIXELS = ("preprocess", "resize", "crop", "scale", "mean", "std", "bgr", "letterbox")
_KEYWORDS = {
    "float": "keep_float=True",
    "per-tensor": "per_channel=False",
    "shape": "shapes={NAME: SIZES}",
    "state": "state={INPUT: OUTPUT}",
    **{name: f"{name}=True" for name in ("overwrite", "reinit", "resume")},
    "new-head": "new_head=True",
}


def shared_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the arguments that all three have, and spells them for the compiled module."""
    report = optional_path(given["report"], "report")
    if report and not report.lower().endswith((b".html", b".htm")):
        raise Error(f"report needs a file name that ends in .html, but got '{given['report']}'")
    return {
        "output": path_bytes(given["output"], "output"),
        "labels": optional_path(given["labels"], "labels"),
        "shapes": shape_flags(given["shapes"]),
        "pixels": pixel_flags(given),
        "threads": whole(given["threads"], "threads", 0, 1024),
        "report": report,
    }


def pixel_flags(given: Mapping[str, Any]) -> dict[str, str]:
    """The text of each keyword of `PIXELS` that is set. A switch has "true"."""
    return {
        name: _flag_text(given[name], "x" if name in ("resize", "crop") else ",")
        for name in PIXELS
        if given.get(name) is not None and given[name] is not False
    }


def shape_flags(shapes: Mapping[str, Sequence[int]] | None) -> list[str]:
    if not isinstance(shapes, Mapping | None):
        raise Error(f"shapes must be a dict from an input's name to its sizes, but got {shapes!r}")
    return [f"{name}={_flag_text(sizes, 'x')}" for name, sizes in (shapes or {}).items()]


def _flag_text(value: object, separator: str) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return separator.join(map(str, np.ravel(value)))
    return "true" if value is True else str(value)


class Job:
    """While it is open, the compiled module can read the caller's data and report to it.

    Arrays go to files in or beside `output`, so that they are read as the command line reads them.
    """

    def __init__(self, output: bytes, update: Update | None = None, log: Log | None = None) -> None:
        self._output = Path(os.fsdecode(output))
        self._update = update
        self._log = log or (lambda _: None)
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
            error.args = (self._reworded(_with_keywords(str(error))),)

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

    def files(self, data: object, what: str) -> list[bytes]:
        """The inputs as the command line has them: for a path or a list of paths, an array, or a
        dict of those by input name."""
        if isinstance(data, Mapping):
            return [
                os.fsencode(f"{name}=") + self.file(part, f"{what}[{name!r}]")
                for name, part in data.items()
            ]
        if isinstance(data, list | tuple) and _are_paths(data):
            return [path_bytes(path, f"each of {what}") for path in data]
        return [self.file(data, what)]

    def samples(self, samples: Any) -> dict[str, Any]:
        """The options "inputs" and "feeds", of which one is empty."""
        is_whole = isinstance(samples, Mapping | str | os.PathLike) or hasattr(samples, "__array__")
        if not (is_whole or (isinstance(samples, list | tuple) and _are_paths(samples))):
            return {"inputs": [], "feeds": _feeds(samples)}
        if not (inputs := self.files(samples, "samples")):
            raise Error("there are no samples; give some that are like the model's real inputs")
        return {"inputs": inputs, "feeds": None}

    def update(self, task: str, done: int, total: int) -> None:
        if self._update is not None:
            self._update(task, done, total)

    def note(self, text: str) -> None:
        self._log(self._reworded(text))
        logging.getLogger("skerry").info("%s", self._reworded(text))

    def warn(self, text: str) -> None:
        text = self._reworded(_with_keywords(text))
        self._log(f"warning: {text}")
        _messages.warn(text)

    def _scratch(self) -> str:
        if self._folder is None:
            # The system's folder may lie in memory, so it serves only an output such as a pipe.
            parent, output = None, self._output.absolute()
            if output.is_dir():
                parent = output
            elif output.is_file() or not output.exists():
                parent = output.parent
                parent.mkdir(parents=True, exist_ok=True)
            self._folder = tempfile.TemporaryDirectory(prefix=".skerry-", dir=parent)
        return self._folder.name

    def _reworded(self, text: str) -> str:
        for path, name in self._names.items():
            text = text.replace(path, name)
        return text


def _with_keywords(text: str) -> str:
    """Adds how Python spells the flags that a message names, outside quotes and commands."""
    bare = re.sub(r"`[^`]*`|\B'[^']*'\B", "", text)
    flags = dict.fromkeys(re.findall(r"(?<!\S)--([a-z][a-z-]*)", bare))
    keywords = [_KEYWORDS.get(flag, f"{flag.replace('-', '_')}=...") for flag in flags]
    if "NAME=PATH" in bare:
        keywords.append("a dict by input name")
    return f"{text} (in Python: {', '.join(keywords)})" if keywords else text


def _are_paths(items: Iterable[object]) -> bool:
    return all(isinstance(item, str | os.PathLike) for item in items)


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
