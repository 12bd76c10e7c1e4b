"""Shapes that are refused in a model's declarations are also refused at an open axis."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import skerry
from one_node import assert_same
from tools.node_tests import node_tests


def outcome(node_model, arrays, fed, is_open):
    """The outputs, or None if it is refused. Inputs that are not `fed` are weights."""
    model = onnx.ModelProto()
    model.CopyFrom(node_model)
    graph = model.graph
    named = {value.name: array for value, array in zip(graph.input, arrays, strict=True)}
    del graph.input[:]
    for i, (name, array) in enumerate(named.items()):
        if i in fed:
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            shape = [None] * array.ndim if is_open else array.shape
            graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        else:
            graph.initializer.append(numpy_helper.from_array(array, name))
    for output in graph.output:
        output.ClearField("type")
    try:
        session = skerry.InferenceSession(model.SerializeToString())
        return session.run(None, {value.name: named[value.name] for value in graph.input})
    except skerry.Error:
        return None


def resized(arrays):
    """Each way to make one axis of one array 1, or twice as long."""
    for i, array in enumerate(arrays):
        for axis, size in enumerate(array.shape):
            for other in {1, 2 * size} - {size} if array.size else ():
                changed = np.take(array, np.arange(other) % size, axis)
                yield i, [*arrays[:i], changed, *arrays[i + 1 :]]


def test_node_tests_with_one_size_changed():
    refusals, faults = 0, []
    for case in node_tests():
        nodes, arrays = case.model.graph.node, case.data_sets[0][0]
        is_small = all(isinstance(a, np.ndarray) and a.size < 2000 for a in arrays)
        if len(nodes) != 1 or not is_small:
            continue
        for i, changed in resized(arrays):
            for fed in ([i], range(len(arrays))):
                if outcome(case.model, changed, fed, is_open=False) is None:
                    refusals += 1
                    if outcome(case.model, changed, fed, is_open=True) is not None:
                        faults.append(f"{case.name} takes {[a.shape for a in changed]}")
    assert refusals > 5000
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("op", ["InstanceNormalization", "BatchNormalization"])
def test_a_grey_image_is_no_colour_image(op):
    def session(channels):
        weights = "float[3] s = {1, 2, 3}, float[3] b = {4, 5, 6}"
        inputs = "x, s, b" + ", b, s" * (op == "BatchNormalization")
        text = f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[n, {channels}, h] x) => (float[n, c, h] y) <{weights}> {{ y = {op} ({inputs}) }}"""
        return skerry.InferenceSession(onnx.parser.parse_model(text).SerializeToString())

    x = np.arange(24, dtype="f4").reshape(2, 3, 4)
    assert_same(session("c").run(None, {"x": x})[0], session(3).run(None, {"x": x})[0])
    for channels in (1, 2):
        with pytest.raises(skerry.Error, match=rf"{op}.* should have .*{channels} "):
            session("c").run(None, {"x": x[:, :channels]})


def test_a_declared_size_that_no_tensor_can_have():
    text = f"""<ir_version: 8, opset_import: ["": 17]>
    g (float[1, 1, {2**63 - 1}] x) => (float[n, c, w] y) {{
      y = MaxPool <kernel_shape = [2], pads = [1, 1]> (x)
    }}"""
    session = skerry.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
    with pytest.raises(skerry.Error, match=str(2**63 - 1)):
        session.run(None, {"x": np.ones((1, 1, 4), "f4")})


def test_float8_scales_do_not_add_channels():
    text = """<ir_version: 10, opset_import: ["": 21]>
    g (float[2, c] x) => (float[2, c] y) <float[3] s = {1, 2, 4}, float8e4m3fn[3] z = {0, 0, 0}> {
      q = QuantizeLinear (x, s, z)
      y = Cast <to = 1> (q)
    }"""
    session = skerry.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
    assert session.run(None, {"x": np.full((2, 3), 8, "f4")})[0].tolist() == [[8, 4, 2]] * 2
    with pytest.raises(skerry.Error, match="the scale has the shape"):
        session.run(None, {"x": np.ones((2, 1), "f4")})
