"""Graphs that parse but make no sense, as fuzzing finds them. Each gets a message."""

import numpy as np
import onnx
import pytest

import skerry
from skerry import _core


def refuses(text, message, *inputs, opset=21):
    """`text` is a graph in ONNX's syntax. It is tried with and without the passes."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]>' + text)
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


def one_node(node, shape="1, 2, 1"):
    return f"g (float[{shape}] x) => (float[] y) <int64[1] a = {{0}}, float b = {{0}}> {{{node}}}"


@pytest.mark.parametrize(
    ("node", "opset"),
    [
        ("y = Clip <max = 0.5> (x)", 11),
        ("y = Squeeze <axes = [0]> (x)", 13),
        ("y, z = Split <axis = 1, split = [2, 0]> (x)", 13),
        ("y = ReduceSum <axes = [0]> (x)", 13),
        ("y = ReduceMean <axes = [0]> (x)", 18),
        ("y = DFT <axis = 0> (x)", 20),
    ],
)
def test_an_attribute_that_the_opset_has_as_an_input(node, opset):
    """As when somebody raises a model's opset by hand."""
    message = f"from opset {opset} on it must be an input.*version_converter"
    refuses(one_node(node), message, ones(1, 2, 1), opset=opset)


@pytest.mark.parametrize(
    ("node", "opset"),
    [("y = Clip (x, b)", 10), ("y = Squeeze (x, a)", 12), ("y = ReduceMean (x, a)", 17)],
)
def test_an_input_that_the_opset_has_as_an_attribute(node, opset):
    message = f"2 inputs, but before opset {opset + 1} it takes 1"
    refuses(one_node(node), message, ones(1, 2, 1), opset=opset)


@pytest.mark.parametrize("shape", [(2,), (2, 2, 2)])
def test_gemm_with_a_bias_takes_only_matrices_before_opset_29(shape):
    declared = ", ".join(map(str, shape))
    text = (
        f"g (float[{declared}] a, float[2, 2] b, float[2] c) => (float[] y) {{y = Gemm (a, b, c)}}"
    )
    refuses(text, "axes", ones(*shape), ones(2, 2), ones(2))


def test_an_error_names_the_model_s_operator_and_no_packed_weights():
    text = """g (float[1, 1, h, w] x) => (float[] y) <float[1, 1, 2, 2] k = {1, 2, 3, 4}> {
        y = Conv (x, k)
    }"""
    message = r"\(Conv\)( on float32 .1, 1, 1, 5., float32 .1, 1, 2, 2.)?: the window spans 2"
    refuses(text, message, ones(1, 1, 1, 5))
