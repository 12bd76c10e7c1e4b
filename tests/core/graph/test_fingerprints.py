"""Users have stored the fingerprints of their models, so these keep the values of Skerry 0.1."""

import numpy as np
import onnx.parser

import skerry
from skerry import _core
from skerry.training.api import CheckpointState

# It has an attribute of each kind, and constants of numbers and of strings.
MODEL = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 21]>
    g (float[N, 2] x) => (float[N, 2] y)
    <float[2, 2] w = {1, 2, 3, 4.5}, string[2] s = {"a", "B"}> {
        h = Gemm<alpha=0.3, transB=1>(x, w)
        y = Gelu<approximate="tanh">(h)
        t = Transpose<perm=[1, 0]>(h)
        n = StringNormalizer<stopwords=["a", "bc"]>(s)
        size = Shape(t)
        f = ConstantOfShape<value=bool[1] {1}>(size)
        c = ReduceMax<keepdims=0>(f)
        r = RNN<hidden_size=2, activation_alpha=[0.5, 1.25]>(h, w, w)
        b = If(c) <
            then_branch = g1 () => (float[2] p) {
                k = Constant<value=float[2] {1, 2}>() p = Neg(k) },
            else_branch = g2 () => (float[2] q) { q = ReduceSum<keepdims=0>(t) }>
    }""").SerializeToString()


def test_a_compiled_folder_still_knows_its_model():
    assert _core.identify(MODEL, False)[0] == "85e5d0e435ad9869"


def test_a_checkpoint_still_knows_its_model_and_data(tmp_path):
    x = np.arange(8, dtype=np.float32).reshape(4, 2)
    skerry.train(MODEL, x, x, tmp_path, epochs=1, loss="mse", threads=1)
    properties = dict(CheckpointState.load_checkpoint(tmp_path / "checkpoint").properties)
    stored = {
        "the model": "13f9408d2488db57",
        "the model's operators or their attributes": "4ad5ef4b106d2435",
        "the training data or its preprocessing": "c6a8abbea1a17954",
        "a sample of the training data, or its truth": "c5047e803aa8bd17",
    }
    assert {key: properties[f"skerry.identity.{key}"] for key in stored} == stored
