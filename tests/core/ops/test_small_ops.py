"""Bits, determinants, losses, and the feature operators of ai.onnx.ml."""

import numpy as np
import pytest
from onnx import helper

from one_node import OneNode, assert_same, floats, ints, onnx_runtime, run, sample
from support import make_model


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.uint64])
def test_bits(dtype):
    x, n = ints([-77], [3]).astype(dtype), ints(0, 1, 7, 8, 16, 63, 64, -1).astype(dtype)
    OneNode("BitShift", x, n, direction="LEFT", opset=28).gives(x << n)
    OneNode("BitShift", x, n, direction="RIGHT", opset=28).gives(x >> n)
    OneNode("BitwiseOr", x, n).gives(x | n)
    OneNode("BitwiseNot", x).gives(~x)


def test_bit_cast():
    x = sample(2, 3, dtype=np.float16)
    OneNode("BitCast", x, to=5, opset=26).gives(x.view(np.int16))
    OneNode("BitCast", x, to=1, opset=26).fails("equally many bits")


def test_det():
    x = sample(2, 3, 6, 6, dtype=np.float64)
    x[0, 0, :, 2] = 0
    x[0, 1, 0, 0] = 0
    OneNode("Det", x).gives(np.linalg.det(x), tolerance=1e-12)
    OneNode("Det", sample(2, 0, 0)).gives(floats(1, 1))
    OneNode("Det", sample(2, 3)).fails("square")


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_losses(reduction):
    x, labels = sample(2, 3, 2), np.int32([[0, -100], [2, 1]])
    settings = {"reduction": reduction, "ignore_index": -100}
    node = OneNode("SoftmaxCrossEntropyLoss", x, labels, floats(1, 2, 3), outputs=2, **settings)
    node.agrees(tolerance=1e-6)
    OneNode("NegativeLogLikelihoodLoss", x, labels, reduction=reduction).fails("label -100")
    OneNode("NegativeLogLikelihoodLoss", x, labels[:1], **settings).fails("should have the shape")


def test_features():
    ml = {"domain": "ai.onnx.ml"}
    OneNode("ArrayFeatureExtractor", sample(4), ints([3], [0]), **ml).agrees(onnx_runtime)
    OneNode("Binarizer", ints(-1, 0, 1), threshold=-0.5, **ml).gives(ints(0, 1, 1))
    classes = {"classes_strings": ["a", "b"], **ml}
    OneNode("LabelEncoder", np.array(["b", "c"], object), **classes).gives(ints(1, -1))
    OneNode("LabelEncoder", ints(2, 0), **classes).gives(np.array(["_Unused", "a"], object))


def test_a_label_matches_nan_and_the_last_key_wins():
    lists = {"keys_floats": [np.nan, 1.0, 1.0], "values_int64s": [5, 6, 7]}
    node = helper.make_node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", **lists)
    feeds = {"x": floats(-np.nan, 1, 2)}
    model = make_model(node, feeds)
    model.opset_import[1].version = 4
    assert_same(run(model, feeds)[0], ints(5, 7, -1))
