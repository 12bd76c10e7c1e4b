"""A small model that no accelerator takes whole."""

import numpy as np
from onnx import helper

from support import make_model

TARGETS = ["tda4vm", "nvdla-small"]
NAMES = ["first", "relu", "odd", "second", "third"]
SHAPE = (1, 32, 24, 24)
CONV_MACS = 32 * 32 * 9 * 24 * 24


def frames(count, seed=0, shape=SHAPE):
    return np.random.default_rng(seed).standard_normal((count, *shape), np.float32)


def split_model(names=NAMES, seed=0, batch=1, values="abcd"):
    """Convolutions that are worth their copies, on both sides of a CumSum."""
    a, b, c, d = values
    nodes = [
        helper.make_node("Conv", ["x", "u"], [a], names[0], pads=[1] * 4),
        helper.make_node("Relu", [a], [b], names[1]),
        helper.make_node("CumSum", [b, "axis"], [c], names[2]),
        helper.make_node("Conv", [c, "v"], [d], names[3], pads=[1] * 4),
        helper.make_node("Conv", [d, "w"], ["y"], names[4], pads=[1] * 4),
    ]
    weights = dict(zip("uvw", frames(3, seed + 100, (32, 32, 3, 3)) / 17, strict=True))
    constants = weights | {"axis": np.int64(3)}
    return make_model(nodes, {"x": frames(1)[0]}, constants, shapes={"x": [batch, *SHAPE[1:]]})
