"""`quant_pre_process`."""

from typing import Any

from skerry import _core
from skerry._checks import StrPath, model_source, path_bytes
from skerry._messages import warn


def quant_pre_process(
    input_model: Any = None,
    output_model_path: StrPath | None = None,
    skip_optimization: bool = False,
    skip_onnx_shape: bool = False,
    skip_symbolic_shape: bool = False,
    auto_merge: bool = False,
    int_max: int = 2**31 - 1,
    guess_output_rank: bool = False,
    verbose: int = 0,
    save_as_external_data: bool = False,
    all_tensors_to_one_file: bool = False,
    external_data_location: str | None = None,
    external_data_size_threshold: int = 1024,
    *,
    input_model_path: Any = None,
) -> None:
    """Saves the model with its constants and BatchNorm folded, as the quantizer will see it.

    Quantizing does this by itself, so the step may be left out. The arguments about shape
    inference have no effect: shapes are inferred whenever a model is loaded.
    """
    source, is_path = model_source(input_model_path if input_model is None else input_model)
    output = path_bytes(output_model_path, "output_model_path")
    if save_as_external_data and (external_data_location or external_data_size_threshold != 1024):
        warn(
            f"tensors of 1024 bytes or more go to '{output_model_path}.data', whatever "
            "external_data_location and external_data_size_threshold say"
        )
    _core.save_portable(source, is_path, output, not skip_optimization, bool(save_as_external_data))
