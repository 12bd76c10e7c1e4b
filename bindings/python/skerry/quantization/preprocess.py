"""`quant_pre_process`, also as `python -m skerry.quantization.preprocess`."""

import argparse
import sys

from skerry._core import Error
from skerry.quantization.shape_inference import quant_pre_process

__all__ = ["quant_pre_process"]


def _switch(text: str) -> bool:
    return text.lower() not in ("", "0", "false", "no")


def _main() -> None:
    parser = argparse.ArgumentParser(description="Folds a model's constants and BatchNorm.")
    parser.add_argument("--input", dest="input_model", required=True)
    parser.add_argument("--output", dest="output_model_path", required=True)
    for name in [
        "skip_optimization",
        "skip_onnx_shape",
        "skip_symbolic_shape",
        "auto_merge",
        "guess_output_rank",
        "save_as_external_data",
        "all_tensors_to_one_file",
    ]:
        parser.add_argument(f"--{name}", type=_switch, nargs="?", const=True, default=False)
    for name in ("int_max", "verbose", "external_data_size_threshold"):
        parser.add_argument(f"--{name}", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--external_data_location")
    try:
        quant_pre_process(**vars(parser.parse_args()))
    except Error as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    _main()
