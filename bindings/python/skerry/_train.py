"""`skerry.train`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from skerry import _core
from skerry._checks import Names, StrPath, model_source, names, optional_path
from skerry._core import Error
from skerry._jobs import Job, Update, shared_options

# The compiled module takes these as text, and checks them as it does the command's flags.
_VALUES = (
    *("epochs", "batch_size", "loss", "loss_output", "class_axis", "optimizer", "lr", "momentum"),
    *("weight_decay", "clip", "accumulate", "schedule", "warmup", "seed", "checkpoint_seconds"),
)
_SWITCHES = ("reinit", "new_head", "shuffle", "resume", "overwrite")


def train(
    model: Any,
    data: Any = None,
    truth: Any = None,
    output: StrPath | None = None,
    *,
    test_data: Any = None,
    test_truth: Any = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    loss: Literal["cross-entropy", "nll", "mse", "l1", "bce"] | None = None,
    loss_output: str | None = None,
    class_axis: int | None = None,
    optimizer: Literal["adamw", "sgd"] | None = None,
    lr: float | None = None,
    momentum: float | None = None,
    weight_decay: float | None = None,
    clip: float | None = None,
    accumulate: int | None = None,
    schedule: Literal["constant", "linear", "cosine"] | None = None,
    warmup: int | None = None,
    freeze: Names = (),
    only: Names | None = None,
    reinit: bool = False,
    new_head: bool = False,
    seed: int | None = None,
    shuffle: bool | None = None,
    resume: bool = False,
    overwrite: bool = False,
    checkpoint_seconds: float | None = None,
    config: StrPath | None = None,
    labels: StrPath | None = None,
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
    """Trains `model`, writes `model.onnx` into the folder `output`, and gives the report as a dict.

    `model` is a path, bytes or a ModelProto. `data` is a path or a list of paths, an array, or a
    dict of those by input name. `truth` is a path or an array; a folder of class folders needs
    none. The keywords are the flags of `skerry train`, and None is the flag left out. `progress` is
    called with a task's name, how much of it is done, and its total.

    It trains in this process. For a board, give the command to `skerry.lab.Lab.submit`.
    """
    given = dict(locals())
    if output is None:
        raise Error("give output, the folder for model.onnx, checkpoint and report.json")
    options: dict[str, Any] = shared_options(given) | {
        "flags": {
            key.replace("_", "-"): str(value) if key in _VALUES else str(bool(value)).lower()
            for key in _VALUES + _SWITCHES
            if (value := given[key]) is not None
        },
        "freeze": names(freeze, "freeze"),
        "only": [] if only is None else names(only, "only"),
        "config": optional_path(config, "config"),
    }
    if only is not None and not options["only"]:
        raise Error("only is empty, which leaves no weight to train")
    source, is_path = model_source(model)
    with Job(options["output"], progress) as job:
        options["inputs"] = [] if data is None else job.files(data, "data")
        options["truth"] = None if truth is None else job.file(truth, "truth")
        options["test_inputs"] = [] if test_data is None else job.files(test_data, "test_data")
        options["test_truth"] = None if test_truth is None else job.file(test_truth, "test_truth")
        result: dict[str, Any] = json.loads(_core.train(source, is_path, options, job))
    return result
