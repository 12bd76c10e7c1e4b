"""Graphs that parse but make no sense, as fuzzing finds them. Each gets a message."""

import numpy as np
import onnx
import pytest

import skerry
from skerry import _core


def refuses(text, message, *inputs):
    """`text` is a graph in ONNX's syntax. It is tried with and without the passes."""
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)
    feeds = {declared.name: x for declared, x in zip(model.graph.input, inputs, strict=True)}
    for optimize in (False, True):
        with pytest.raises(skerry.Error, match=message):
            _core.open_bytes(model.SerializeToString(), 1, optimize).run([], feeds)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize("shape", ["1, 1, 2, 2", "n, 1, 2, 2", ""])
@pytest.mark.parametrize("outputs", ["spare, y", "y, spare"])
@pytest.mark.parametrize("node", ["Tanh (x)", "Transpose (x)", "Mul (x, x)", "Conv (x, w)"])
def test_more_outputs_than_an_operator_has(node, outputs, shape):
    text = f"""g (float[{shape}] x) => (float[] z) <float[1, 1, 1, 1] w = {{2}}> {{
        {outputs} = {node}
        z = Relu (y)
    }}"""
    refuses(text, "2 outputs, which is more than it can give", ones(1, 1, 2, 2))


@pytest.mark.parametrize("perm", ["0, 1", "1, 0"])
@pytest.mark.parametrize("shape", [(), (2,), (2, 2, 2)])
def test_a_transposed_factor_of_another_rank(shape, perm):
    text = f"""g (float[2, 2] a, float[] b) => (float[] y) {{
        t = Transpose <perm = [{perm}]> (b)
        y = MatMul (a, t)
    }}"""
    refuses(text, "axes", ones(2, 2), ones(*shape))
