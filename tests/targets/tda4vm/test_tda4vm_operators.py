"""Each operator of the TDA4VM in the emulator, against ONNX Runtime on the QDQ model."""

import numpy as np
import pytest
from onnx.helper import make_node

from camera_models import Net
from support import snr_db
from tda4vm_support import (
    IMAGE,
    TWICE,
    Compiled,
    assert_within_a_step,
    normal_frames,
    op,
    reference,
)

# Halves are frequent in these, and the chip rounds them up where ONNX rounds them to even.
TIES = {
    "average": op("AveragePool", kernel_shape=[2, 2], strides=[2, 2]),
    "linear": op("Resize", "", TWICE, mode="linear"),
    "linear_by_8": op("Resize", "", [1.0, 1, 8, 8], mode="linear"),
}
PADDED = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 2]}
ASYMMETRIC = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
CASES = TIES | {
    "conv": op("Conv", (5, 8, 3, 3), (5,), pads=[1, 0, 2, 1]),
    "conv_strided": op("Conv", (5, 8, 7, 7), strides=[2, 2], auto_pad="SAME_UPPER"),
    "conv_11x11": op("Conv", (5, 8, 11, 11), strides=[4, 4], pads=[2] * 4),
    "conv_dilated": op("Conv", (5, 8, 3, 3), dilations=[2, 3]),
    "conv_grouped": op("Conv", (6, 4, 1, 3), (6,), group=2),
    "depthwise": op("Conv", (8, 1, 5, 5), (8,), group=8, pads=[2] * 4),
    "conv_clip": lambda net: net("Clip", net.conv("x", 8, 4), -0.5, 1.0),
    "transposed_2x2": op("ConvTranspose", (8, 3, 2, 2), (3,), strides=[2, 2]),
    "transposed_4x4": op("ConvTranspose", (8, 3, 4, 4), strides=[2, 2], pads=[1] * 4),
    "matmul": op("MatMul", (12, 5)),
    "matmul_bias": lambda net: net("Add", op("MatMul", (12, 5))(net), net.normal(5)),
    "matmul_of_two": op("MatMul", "z"),
    "matmul_on_the_right": lambda net: net("MatMul", net.normal(5, 12), "x"),
    "max_pool": op("MaxPool", **PADDED, ceil_mode=1),
    "average_padded": op("AveragePool", **PADDED),
    "average_of_padding": op("AveragePool", **PADDED, count_include_pad=1, ceil_mode=1),
    "average_of_plane": op("AveragePool", kernel_shape=[12, 12]),
    "global_average": op("GlobalAveragePool"),
    "add": op("Add", "z"),
    "add_constant": op("Add", (8, 1, 1)),
    "sub": op("Sub", (12,)),
    "sub_from_constant": lambda net: net("Sub", 1.0, "x"),
    "mul": op("Mul", "z"),
    "max": op("Max", "z"),
    "concat": op("Concat", "z", (1, 2, 12, 12), axis=1),
    "concat_width": op("Concat", "x", axis=-1),
    "slice": op("Slice", [1, -5], [7, 100], [1, 3]),
    "split": op("Split", [3, 5], axis=1, outputs=2),
    "nearest": op("Resize", "", TWICE, **ASYMMETRIC),
    "nearest_by_sizes": op("Resize", "", "", [1, 8, 48, 48], nearest_mode="round_prefer_ceil"),
    "pad": op("Pad", [0, 0, 1, 2, 0, 0, 0, 3]),
    "pad_with_7": op("Pad", [0, 0, 1, 2, 0, 0, 0, 3], 7.0),
    "gather": op("Gather", [5, 0, -1], axis=1),
    "reshape": op("Reshape", [1, 96, -1]),
    "flatten": op("Flatten"),
    "squeeze": op("Squeeze", [0]),
    "unsqueeze": op("Unsqueeze", [0]),
    "transpose": op("Transpose", perm=[0, 2, 3, 1]),
    "depth_to_space": op("DepthToSpace", blocksize=2),
    "space_to_depth": op("SpaceToDepth", blocksize=2),
    "reduce_max": op("ReduceMax", [2]),
    "reduce_min": op("ReduceMin", [-2]),
    "softmax": op("Softmax"),
    "softmax_height": op("Softmax", axis=2),
    "instance_norm": op("InstanceNormalization", (8,), (8,)),
    "layer_norm": op("LayerNormalization", (12,), (12,), epsilon=0.1),
    "layer_norm_no_bias": op("LayerNormalization", (12,)),
    "prelu": op("PRelu", (8, 1, 1)),
    "clip": op("Clip", -0.7, 1.3),
    "leaky_relu": op("LeakyRelu", alpha=0.13),
    "hard_sigmoid": op("HardSigmoid", alpha=0.3),
    "fifth_power": op("Pow", 5.0),
}
FUNCTIONS = "Abs Asinh Atan Cos Cosh Elu Exp Gelu HardSwish Mish Neg Relu Sigmoid Sin Sinh Tanh"
CASES |= {name: op(name) for name in FUNCTIONS.split()}

# Their inputs lie between 0.2 and 1.
POSITIVE = {name: op(name) for name in ("Acos", "Asin", "Log", "Sqrt", "Tan")} | {
    "div": op("Div", "z"),
    "inverse_root": op("Pow", -0.5),
    "conv_unsigned": CASES["conv"],
    "matmul_of_two_positive": CASES["matmul_of_two"],
    "softmax_unsigned": CASES["softmax"],
}

# The quantizer leaves these in float unless they follow a layer that computes.
MOVERS = """Concat DepthToSpace Flatten Gather MaxPool Pad ReduceMax ReduceMin Reshape Resize Slice
    SpaceToDepth Split Squeeze Transpose Unsqueeze"""


def check(folder, net, results, bits, low=None, has_ties=False):
    results = results if isinstance(results, list) else [results]
    tested = net.nodes[0]
    read = {name for node in net.nodes for name in node.input}
    net.shapes = {name: shape for name, shape in net.shapes.items() if name in read}
    if tested.op_type in MOVERS.split():
        net.nodes.insert(0, make_node("Neg", ["x"], ["negative"]))
        tested.input[0] = "negative"
    model = net.model(opset=21, **{f"y{i}": name for i, name in enumerate(results)})
    frames = normal_frames(net, low=low)
    compiled = Compiled(folder, model, frames, ["--bits", bits, "--accuracy-level", 0])
    assert not compiled.reasons
    assert not compiled.report["rewrites"]
    assert compiled.offloaded()[-1].startswith(tested.op_type)
    assert compiled.bits[tested.name] == bits

    outputs = compiled.run(frames[0]), *(reference(m, frames[0]) for m in (compiled.qdq, model))
    for i, (actual, expected, exact) in enumerate(zip(*outputs, strict=True)):
        assert_within_a_step(actual, expected, compiled.codings()[f"y{i}"][0], has_ties)
        assert snr_db(actual, exact) > (20 if bits == 8 else 60)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("case", CASES | POSITIVE)
def test_operator(tmp_path, case, bits):
    net = Net(x=IMAGE, z=IMAGE)
    results = (CASES | POSITIVE)[case](net)
    check(tmp_path, net, results, bits, 0.2 if case in POSITIVE else None, case in TIES)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm(tmp_path, transposed, bits):
    net = Net(x=(20, 40))
    weights = net.normal(*((30, 40) if transposed else (40, 30)))
    y = net("Relu", net("Gemm", "x", weights, net.normal(30), transB=transposed))
    check(tmp_path, net, y, bits)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", ["Add", "Mul"])
def test_broadcast(tmp_path, name, bits):
    net = Net(x=(1, 8, 1, 12), z=(1, 8, 12, 1))
    check(tmp_path, net, net(name, "x", "z"), bits)


@pytest.mark.parametrize("bits", [8, 16])
def test_arg_max(tmp_path, bits):
    net = Net(x=IMAGE)
    model = net.model(classes=net("ArgMax", net("Neg", "x"), axis=1))
    frames = normal_frames(net)
    compiled = Compiled(tmp_path, model, frames, ["--bits", bits])
    assert compiled.offloaded() == ["Neg", "ArgMax"]
    expected = reference(compiled.qdq, frames[0])
    np.testing.assert_array_equal(compiled.run(frames[0]), expected, strict=True)
