"""`skerry.train`."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from skerry import _core
from skerry._core import Error
from skerry._jobs import (
    Job,
    StrPath,
    Update,
    model_source,
    path_bytes,
    pixel_flags,
    report_path,
    shape_flags,
    whole,
)
from skerry._quantize import Names, names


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
    threads: int = 0,
    report: StrPath | None = None,
    progress: Update | None = None,
) -> dict[str, Any]:
    """Trains `model`, writes `model.onnx` into the folder `output`, and gives the report as a dict.

    `model` is a path, bytes or a ModelProto. `data` is a path or a list of paths, an array, or a
    dict of those by input name. `truth` is a path or an array; a folder of class folders needs
    none. The keywords are the flags of `skerry train`, and None is the flag left out. `progress` is
    called with a task's name, how much of it is done, and its total.
    """
    flags = {
        "epochs": epochs,
        "batch-size": batch_size,
        "loss": loss,
        "loss-output": loss_output,
        "optimizer": optimizer,
        "lr": lr,
        "momentum": momentum,
        "weight-decay": weight_decay,
        "clip": clip,
        "accumulate": accumulate,
        "schedule": schedule,
        "warmup": warmup,
        "seed": seed,
        "checkpoint-seconds": checkpoint_seconds,
    }
    switches = {
        "reinit": reinit,
        "new-head": new_head,
        "shuffle": shuffle,
        "resume": resume,
        "overwrite": overwrite,
    }
    if output is None:
        raise Error("give output, the folder for model.onnx, checkpoint and report.json")
    options: dict[str, Any] = {
        "output": path_bytes(output, "output"),
        "flags": {name: str(value) for name, value in flags.items() if value is not None}
        | {name: str(bool(on)).lower() for name, on in switches.items() if on is not None},
        "freeze": names(freeze, "freeze"),
        "only": [] if only is None else names(only, "only"),
        "config": None if config is None else path_bytes(config, "config"),
        "labels": None if labels is None else path_bytes(labels, "labels"),
        "shapes": shape_flags(shapes),
        "pixels": pixel_flags(
            preprocess=preprocess,
            resize=resize,
            crop=crop,
            scale=scale,
            mean=mean,
            std=std,
            bgr=bgr,
        ),
        "threads": whole(threads, "threads", 0, 1024),
        "report": report_path(report),
    }
    if only is not None and not options["only"]:
        raise Error("only is empty, which leaves no weight to train")
    source, is_path = model_source(model)
    with Job(options["output"], progress, stacklevel=2) as job:
        options["inputs"] = [] if data is None else _files(job, data, "data")
        options["truth"] = None if truth is None else job.file(truth, "truth")
        options["test_inputs"] = [] if test_data is None else _files(job, test_data, "test_data")
        options["test_truth"] = None if test_truth is None else job.file(test_truth, "test_truth")
        result: dict[str, Any] = json.loads(_core.train(source, is_path, options, job))
    return result


def _files(job: Job, data: Any, what: str) -> list[bytes]:
    if isinstance(data, Mapping):
        return [
            os.fsencode(f"{name}=") + job.file(part, f"{what}[{name!r}]")
            for name, part in data.items()
        ]
    if isinstance(data, list | tuple) and all(isinstance(x, str | os.PathLike) for x in data):
        return [path_bytes(path, what) for path in data]
    return [job.file(data, what)]
