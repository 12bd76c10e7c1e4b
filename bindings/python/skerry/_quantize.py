"""`skerry.quantize`."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from skerry import _core
from skerry._checks import Names, StrPath, model_source, names, optional_real, optional_whole, whole
from skerry._core import Error
from skerry._jobs import Job, Update, shared_options
from skerry._messages import Log


def quantize(
    model: Any,
    samples: Any,
    output: StrPath,
    bits: Literal["auto", 8, 16, "mixed"] = "auto",
    *,
    accuracy_level: int = 1,
    iterations: int | None = None,
    min_snr: float | None = None,
    max_accuracy_loss: float | None = None,
    widen: Names = (),
    widen_weights: Names = (),
    deny: Names = (),
    deny_nodes: Names = (),
    signed: bool = False,
    symmetric: bool = False,
    per_channel: bool = True,
    power_of_two: bool = False,
    weight_bits: int = 8,
    wide_weight_bits: int = 16,
    operators: Names | Mapping[str, Iterable[int]] | None = None,
    max_samples: int | None = None,
    state: Mapping[str, str] | None = None,
    truth: Any = None,
    labels: StrPath | None = None,
    class_axis: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    preprocess: str | None = None,
    resize: int | Sequence[int] | None = None,
    crop: int | Sequence[int] | None = None,
    scale: float | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool = False,
    letterbox: bool = False,
    threads: int = 0,
    report: StrPath | None = None,
    progress: Update | None = None,
) -> dict[str, Any]:
    """Writes `model` to `output` as standard QDQ ONNX, and gives the report as a dict.

    `model` is a path, bytes or a ModelProto. `samples` is a path or a list of paths, an array, a
    dict of those by input name, an iterable of feed dicts, or a reader with `get_next`. The
    keywords are the flags of `skerry quantize`. `progress` is called with a task's name, how much
    of it is done, and its total.
    """
    return run_quantizer(_core.quantize, locals())


DEFAULTS: Mapping[str, Any] = {"bits": "auto", **(quantize.__kwdefaults__ or {})}


def run_quantizer(
    command: Callable[[bytes, bool, dict[str, Any], object], str],
    arguments: Mapping[str, Any],
    log: Log | None = None,
    **more: Any,
) -> dict[str, Any]:
    """Calls `_core.quantize` or `_core.compile`.

    `arguments` are those of `quantize`, where keywords may be left out. `more` are options of the
    command that no keyword sets, and go to it unchecked.
    """
    given = {**DEFAULTS, **arguments}
    options = shared_options(given) | _settings(given) | more
    source, is_path = model_source(given["model"])
    with Job(options["output"], given["progress"], log) as job:
        if given["samples"] is not None or command is _core.quantize:
            options |= job.samples(given["samples"])
        options["truth"] = None if given["truth"] is None else job.file(given["truth"], "truth")
        result: dict[str, Any] = json.loads(command(source, is_path, options, job))
    return result


def known_operators() -> set[str]:
    return {op for family in _core.operators().values() for op in family}


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    if str(given["bits"]) not in ("auto", "8", "16", "mixed"):
        raise Error(f"bits must be 'auto', 8, 16 or 'mixed', but got {given['bits']!r}")
    loss = optional_real(given["max_accuracy_loss"], "max_accuracy_loss")
    if not 0 <= (loss or 0) < 1:
        raise Error(f"max_accuracy_loss is a fraction, such as 0.01, but got {loss:g}")
    if not isinstance(state := given["state"], Mapping | None):
        raise Error(f"state must be a dict from an input's name to an output's, but got {state!r}")
    return {
        "bits": str(given["bits"]),
        "accuracy_level": whole(given["accuracy_level"], "accuracy_level", 0, 1),
        "iterations": optional_whole(given["iterations"], "iterations", 0, 1000),
        "min_snr": optional_real(given["min_snr"], "min_snr"),
        "max_accuracy_loss": loss,
        **{key: names(given[key], key) for key in ("widen", "widen_weights", "deny", "deny_nodes")},
        **{key: bool(given[key]) for key in ("signed", "symmetric", "power_of_two")},
        "per_channel": bool(given["per_channel"]),
        "weight_bits": whole(given["weight_bits"], "weight_bits", 2, 8),
        "wide_weight_bits": whole(given["wide_weight_bits"], "wide_weight_bits", 2, 16),
        "operators": None if given["operators"] is None else _widths(given["operators"]),
        "max_samples": optional_whole(given["max_samples"], "max_samples", 1),
        "class_axis": optional_whole(given["class_axis"], "class_axis", -32, 31),
        "state": dict(state or {}),
        "inputs": [],
        "feeds": None,
        "only_nodes": [],
        "external": False,
        "find_shares": True,
        "falls_back_to_float": False,
    }


def _widths(operators: Names | Mapping[str, Iterable[int]]) -> dict[str, list[int]]:
    result = {}
    for op in names(operators, "operators"):
        given = operators[op] if isinstance(operators, Mapping) else (8, 16)
        widths = list(given) if isinstance(given, Iterable) else [given]
        if any(width not in (8, 16) for width in widths):
            raise Error(f"the widths of {op} must be among 8 and 16, but got {given!r}")
        result[op] = [int(width) for width in widths]
    return result
