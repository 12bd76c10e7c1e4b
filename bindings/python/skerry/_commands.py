"""`skerry.quantize`, `skerry.compile` and `skerry.train`."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from skerry import _core
from skerry._checks import StrPath, model_source
from skerry._core import Error
from skerry._keywords import are_paths, option_values, with_options
from skerry._messages import Log
from skerry._reporter import Update, reporting


@with_options
def quantize(
    model: Any,
    samples: Any,
    output: StrPath,
    bits: Literal["auto", 8, 16, "mixed"] = "auto",
    *,
    progress: Update | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Writes `model` to `output` as standard QDQ ONNX, and gives the report as a dict.

    `model` is a path, bytes or a ModelProto. `samples` is a path or a list of paths, an array, a
    dict of those by input name, an iterable of feed dicts, or a reader with `get_next`. The
    keywords are the flags of `skerry quantize`. `progress` is called with a task's name, how much
    of it is done, and its total.
    """
    given = {"samples": samples, "output": output, "bits": bits, "progress": progress}
    return run_command("quantize", model, given | options)


@with_options
def compile(
    model: Any,
    target: str,
    output: StrPath,
    samples: Any = None,
    *,
    progress: Update | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Compiles `model` for `target` into the folder `output`, and gives its report.json as a dict.

    `skerry targets` lists the targets. A float model needs `samples`, or `keep_float`. The model,
    the samples and `progress` are as for `skerry.quantize`.
    """
    given = {"target": target, "output": output, "samples": samples, "progress": progress}
    return run_command("compile", model, given | options)


@with_options
def train(
    model: Any,
    data: Any = None,
    truth: Any = None,
    output: StrPath | None = None,
    *,
    progress: Update | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Trains `model`, writes `model.onnx` into the folder `output`, and gives the report as a dict.

    `model` is a path, bytes or a ModelProto. `data` is a path or a list of paths, an array, or a
    dict of those by input name. `truth` is a path or an array; a folder of class folders needs
    none. The keywords are the flags of `skerry train`, and None is the flag left out. `progress` is
    called with a task's name, how much of it is done, and its total.

    It trains in this process. For a board, give the command to `skerry.lab.Lab.submit`.
    """
    if output is None:
        raise Error("give output, the folder for model.onnx, checkpoint and report.json")
    if isinstance(data, Mapping | list | tuple) and not data:
        raise Error("data is empty; give an array, a path, or some of those")
    given = {"data": data, "truth": truth, "output": output, "progress": progress}
    return run_command("train", model, given | options)


def run_command(
    command: str, model: Any, keywords: Mapping[str, Any], log: Log | None = None, **internal: Any
) -> dict[str, Any]:
    """`keywords` are those of the command's function. `internal` are options that users lack."""
    given, feeds = dict(keywords), None
    has_samples = command == "quantize" or (command != "train" and given.get("samples") is not None)
    if has_samples and _is_stream(given["samples"]):
        feeds = _feeds(given.pop("samples"))
    with reporting(given.pop("progress", None), log) as sink:
        values = option_values(command, given, **internal)
        report = _core.run_command(*model_source(model), command, values, feeds, sink)
    return dict(json.loads(report))


def _is_stream(samples: object) -> bool:
    is_whole = isinstance(samples, Mapping | str | os.PathLike) or hasattr(samples, "__array__")
    return not (is_whole or are_paths(samples))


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
