"""Stands in for `onnxruntime.training.artifacts`."""

import os
from collections.abc import Iterable
from enum import Enum
from typing import Any

from skerry import _core
from skerry._checks import StrPath, member, model_source, names, path_bytes
from skerry._core import Error
from skerry._reporter import reporting

_ADVICE = (
    ". Skerry has no onnxblock: for another loss, make it the model's first output; for other "
    "settings, use `skerry.train`"
)


class LossType(Enum):
    """The loss that `generate_artifacts` appends to a model."""

    MSELoss = 1
    CrossEntropyLoss = 2
    BCEWithLogitsLoss = 3
    L1Loss = 4


class OptimType(Enum):
    """The optimizer that `generate_artifacts` writes."""

    AdamW = 1
    SGD = 2


def generate_artifacts(
    model: Any,
    requires_grad: Iterable[str] | None = None,
    frozen_params: Iterable[str] | None = None,
    loss: LossType | None = None,
    optimizer: OptimType | None = None,
    artifact_directory: StrPath | bytes | None = None,
    prefix: str = "",
    ort_format: bool = False,
    custom_op_library: StrPath | bytes | None = None,
    additional_output_names: Iterable[str] | None = None,
    nominal_checkpoint: bool = False,
    loss_input_names: Iterable[str] | None = None,
) -> None:
    """Writes training_model.onnx, eval_model.onnx, checkpoint and optimizer_model.onnx.

    `model` is a path, bytes or a ModelProto. Without a `loss`, its first output is the loss.
    Without an `optimizer`, the last file is not written.
    """
    if ort_format:
        raise Error(
            "Skerry does not write the .ort format; convert its files with "
            "`python -m onnxruntime.tools.convert_onnx_models_to_ort`"
        )
    if custom_op_library is not None:
        raise Error("Skerry does not load custom operators; export the model without them")
    if not isinstance(prefix, str):
        raise Error(f"prefix must be a str, but got {prefix!r}")
    if isinstance(artifact_directory, bytes):
        artifact_directory = os.fsdecode(artifact_directory)
    folder = os.fsdecode(path_bytes(artifact_directory or ".", "artifact_directory"))
    stem = path_bytes(os.path.join(folder, "") + prefix, "prefix")
    kind = "" if optimizer is None else member(optimizer, OptimType, "optimizer", _ADVICE).name
    options = {
        "trainable": _listed(requires_grad, "requires_grad"),
        "frozen": _listed(frozen_params, "frozen_params"),
        "loss": 0 if loss is None else member(loss, LossType, "loss", _ADVICE).value,
        "optimizer": kind,
        "loss_inputs": _listed(loss_input_names, "loss_input_names"),
        "additional_outputs": _listed(additional_output_names, "additional_output_names"),
        "nominal": bool(nominal_checkpoint),
        "stem": stem,
    }
    with reporting() as reporter:
        _core.generate_artifacts(*model_source(model), options, reporter)


def _listed(given: object, what: str) -> list[str]:
    return [] if given is None else names(given, what)
