"""What the TDA4VM leaves to the CPU, and the reason that it gives."""

import numpy as np
import pytest

from camera_models import Net
from support import snr_db
from tda4vm_support import IMAGE, TWICE, Compiled, normal_frames, op, reference

# No rewrite applies to these.
REFUSED = {
    "its weights are not constant": op("Conv", "z"),
    "its strides are 1 and 2": op("Conv", (4, 8, 3, 3), strides=[1, 2]),
    "at stride 2 the largest is 7x7": op("Conv", (4, 8, 9, 9), strides=[2, 2]),
    "stride 4 needs 11x11": op("Conv", (4, 8, 4, 4), strides=[4, 4]),
    "it is depthwise and 1x3": op("Conv", (8, 1, 1, 3), group=8),
    "it is depthwise and 3x3 at stride 3": op("Conv", (8, 1, 3, 3), group=8, strides=[3, 3]),
    "narrower than its padding": op("Conv", (4, 8, 1, 15), pads=[0, 13, 0, 0]),
    "it is not 2x2 or 4x4": op("ConvTranspose", (8, 3, 3, 3), strides=[2, 2]),
    "it has several groups": op("ConvTranspose", (8, 3, 2, 2), strides=[2, 2], group=2),
    "it is dilated": op("MaxPool", kernel_shape=[2, 2], dilations=[2, 2]),
    "it is 5x5 at stride 1": op("AveragePool", kernel_shape=[5, 5]),
    "it is 2x2 at stride 3": op("MaxPool", kernel_shape=[2, 2], strides=[3, 3]),
    "its second input is not a matrix": op("MatMul", (12,)),
    "it broadcasts along the batch": op("Mul", (2, 1, 1, 1)),
    "an axis before the last three": op("Concat", "z", axis=0),
    "its step is 2": op("Slice", [0], [12], [3], [2]),
    "the same power of two": op("Resize", "", [1.0, 1, 3, 3]),
    "does not enlarge height and width": op("Resize", "", [1.0, 1, 0.5, 0.5]),
    "by the same power": op("Resize", "", [1.0, 1, 2, 4]),
    "it is cubic": op("Resize", "", TWICE, mode="cubic"),
    "it is linear with align_corners": op(
        "Resize", "", TWICE, mode="linear", coordinate_transformation_mode="align_corners"
    ),
    "it is linear with asymmetric": op(
        "Resize", "", TWICE, mode="linear", coordinate_transformation_mode="asymmetric"
    ),
    "nearest_mode must be round_prefer_ceil": op("Resize", "", TWICE, nearest_mode="floor"),
    "it sets antialias": op("Resize", "", TWICE, mode="linear", antialias=1),
    "does not pad with a constant": op("Pad", [0, 0, 1, 1] * 2, mode="reflect"),
    "it pads more than height and width": op("Pad", [0, 1, 0, 0] * 2),
    "longer than 1": op("Gather", [1, 0], axis=2),
    "a list of rows": op("Gather", [[1, 0]], axis=1),
    "along the height alone": op("ReduceMax", [3]),
    "it drops its axis": op("ReduceMin", [2], keepdims=0),
    "the third axis from the end": op("ArgMax", axis=3),
    "the last of equal values": op("ArgMax", axis=1, select_last_index=1),
    "one of the last two axes": op("Softmax", axis=1),
    "more than the last axis": op("LayerNormalization", (12, 12), axis=2),
    "on both sides of 0": op("Clip", 0.5, 1.0),
    "its slope is not constant": op("PRelu", "z"),
    "its exponent is not one constant": op("Pow", np.arange(12.0) % 3),
    "not finite": op("Max", -np.inf),
    "by a whole 1": op("Floor"),
    "could make its result infinite": op("Div", "z"),
    "rounding its input could": op("Tan"),
    "Skerry does not emulate it": lambda net: net("GridSample", "x", net.normal(1, 3, 3, 2)),
    "has no Erf": op("Erf"),
}

SHAPED = {
    "it averages 1369 pixels": ((1, 2, 37, 37), op("GlobalAveragePool")),
    "it is not over two axes": ((1, 2, 3, 3, 3), op("Conv", (2, 2, 1, 1, 1))),
    "its first input is transposed": ((4, 3), op("Gemm", (4, 5), transA=1)),
    "one number for each column": ((4, 3), op("Gemm", (3, 5), (4, 5))),
    "its batch is not 1": ((2, 3, 4, 4), op("Slice", [0], [2], [1])),
    "its input has 5 axes, and": ((1, 2, 3, 4, 4), op("Slice", [0], [1], [1])),
    "its input has 5 axes longer than 1": ((2, 2, 2, 2, 3), op("MatMul", (3, 3))),
    "over 6 axes": ((2,) * 7, op("Sigmoid")),
}
CASES = {reason: (IMAGE, build) for reason, build in REFUSED.items()} | SHAPED


@pytest.mark.parametrize("reason", CASES)
def test_a_layer_outside_the_limits_runs_on_the_cpu(tmp_path, reason):
    shape, build = CASES[reason]
    net = Net(x=shape, z=shape, other=IMAGE)
    model = net.model(opset=21, y=build(net), offloaded=net.conv("other", 8, 64, 3))
    frames = normal_frames(net, 2)
    compiled = Compiled(tmp_path, model, frames, ["--accuracy-level", 0])
    assert compiled.offloaded() == ["Conv"]
    assert reason in compiled.reasons[net.nodes[0].name]
    assert snr_db(compiled.run(frames[0])[0], reference(model, frames[0])[0]) > 80
