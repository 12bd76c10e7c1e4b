"""The float models of the shared test data, with inputs of the size and range that each expects."""

import os
from pathlib import Path

import numpy as np

from bench.engine import Tensors

# For each input: its shape and the range of its values, which are integers if the range's ends are.
INPUTS: dict[str, dict[str, tuple[tuple[int, ...], float, float]]] = {
    "mnist8_cntk": {"Input3": ((1, 1, 28, 28), 0.0, 255.0)},
    "super_resolution10": {"input": ((1, 1, 224, 224), 0.0, 1.0)},
    "silero_vad": {
        "input": ((1, 576), -0.5, 0.5),
        "state": ((2, 1, 128), -0.5, 0.5),
        "sr": ((), 16000, 16000),
    },
    "yunet_n_dynamic": {"input": ((1, 3, 480, 640), 0.0, 255.0)},
    "yolox_nano": {"images": ((1, 3, 416, 416), 0.0, 255.0)},
    "ppocr_cls_v2": {"x": ((1, 3, 48, 192), -1.0, 1.0)},
    "magika_v3_3": {"bytes": ((1, 2048), 0, 255)},
    "dtln_1": {"input_2": ((1, 1, 257), 0.0, 2.0), "input_3": ((1, 2, 128, 2), -0.5, 0.5)},
    "micro_kws_fp32": {"serving_default_input:0": ((1, 1960), 0.0, 26.0)},
}


def data_folder() -> Path:
    beside = Path(__file__).resolve().parents[2] / "shared/data"
    return Path(os.environ.get("SKERRY_TEST_DATA") or beside)


def path(name: str) -> Path:
    return data_folder() / "models" / f"{name}.onnx"


def why_absent() -> str | None:
    for name in INPUTS:
        if not path(name).exists():
            return f"{path(name)} is missing; set SKERRY_TEST_DATA to the folder of the test data"
    return None


def feeds(name: str) -> Tensors:
    generator = np.random.default_rng(0)
    return {
        input_name: np.asarray(
            generator.integers(low, int(high) + 1, shape)
            if isinstance(low, int)
            else generator.uniform(low, high, shape)
        )
        for input_name, (shape, low, high) in INPUTS[name].items()
    }
