"""Trains the demo's classifier on Fashion-MNIST, and writes fashion.onnx beside this script.

Needs Skerry, onnx and Debian's dataset-fashion-mnist. The demo itself does not run it.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx

import skerry

NETWORK = """
<ir_version: 8, opset_import: ["": 17]>
fashion (float[batch, 1, 28, 28] image) => (float[batch, 10] logits) <float ratio = {{0.2}}> {{
    {blocks}
    [flatten] features = Flatten(pool3)
    [dropout] kept = Dropout(features, ratio)
    [dense] logits = Gemm<transB = 1>(kept, dense_weight, dense_bias)
}}
"""
BLOCK = """
    [conv{i}] conv{i} = Conv<pads = [1, 1, 1, 1]>({x}, weight{i})
    [norm{i}] norm{i} = BatchNormalization(conv{i}, scale{i}, bias{i}, mean{i}, variance{i})
    [relu{i}] relu{i} = Relu(norm{i})
    [pool{i}] pool{i} = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(relu{i})
"""


def make_network() -> onnx.ModelProto:
    """With ones for weights, which training replaces."""
    blocks = ""
    shapes: dict[str, tuple[int, ...]] = {"dense_weight": (10, 64 * 3 * 3), "dense_bias": (10,)}
    for i, (inputs, outputs) in enumerate([(1, 16), (16, 32), (32, 64)], 1):
        blocks += BLOCK.format(i=i, x=f"pool{i - 1}" if i > 1 else "image")
        shapes[f"weight{i}"] = (outputs, inputs, 3, 3)
        shapes |= {f"{name}{i}": (outputs,) for name in ("scale", "bias", "mean", "variance")}
    model = onnx.parser.parse_model(NETWORK.format(blocks=blocks))
    for name, shape in shapes.items():
        ones = np.ones(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(ones, name))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("fashion.onnx"))
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        report = skerry.train(
            make_network(),
            arguments.data / "train-images-idx3-ubyte.gz",
            arguments.data / "train-labels-idx1-ubyte.gz",
            folder,
            test_data=arguments.data / "t10k-images-idx3-ubyte.gz",
            test_truth=arguments.data / "t10k-labels-idx1-ubyte.gz",
            reinit=True,
            optimizer="adamw",
            lr=5e-3,
            weight_decay=0.05,
            schedule="cosine",
            warmup=300,
            batch_size=128,
            epochs=6,
        )
        shutil.copyfile(Path(folder, "model.onnx"), arguments.output)
    print(f"test accuracy {report['epochs'][-1]['test_accuracy']:.2%}")


if __name__ == "__main__":
    main()
