"""What the tests of the quantizer's front ends share."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node

from agreement import reference_session
from support import make_model, snr_db


def samples(count, size=8, seed=1):
    return np.random.default_rng(seed).standard_normal((count, 3, size, size), "f4")


def classifier(batch="batch", first="conv1"):
    """Takes images of any size, and gives five scores."""
    random = np.random.default_rng(0)
    shapes = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 8, 1, 1), "m": (8, 5)}
    nodes = [
        make_node("Conv", ["x", "w1", "b1"], ["c"], name=first),
        make_node("Relu", ["c"], ["r"], name="relu"),
        make_node("Conv", ["r", "w2"], ["d"], name="conv2"),
        make_node("GlobalAveragePool", ["d"], ["p"], name="pool"),
        make_node("Flatten", ["p"], ["f"], name="flatten"),
        make_node("Gemm", ["f", "m"], ["g"], name="fc"),
        make_node("Identity", ["g"], ["scores"]),
    ]
    weights = {name: random.standard_normal(shape, "f4") for name, shape in shapes.items()}
    weights["w2"] -= weights["w2"].mean(1, keepdims=True)
    weights["b1"] *= 0.1
    weights["w1"] /= np.linalg.norm(weights["w1"].reshape(8, -1), axis=1).reshape(8, 1, 1, 1)
    return make_model(
        nodes, {"x": samples(1)}, weights, opset=13, shapes={"x": [batch, 3, "h", "w"]}
    )


def scores(model, x):
    return reference_session(model, optimize=False).run(None, {"x": x})[0]


def closeness(path, x):
    """Has a quantized `classifier` checked, and gives its signal to noise in ONNX Runtime."""
    onnx.checker.check_model(path, full_check=True)
    return snr_db(scores(path, x), scores(classifier(), x))


class Written:
    """Looks into a QDQ model."""

    def __init__(self, path):
        graph = onnx.load(path).graph
        self.nodes = {node.name: node for node in graph.node}
        self.producers = {node.output[0]: node for node in graph.node}
        self.constants = {t.name: numpy_helper.to_array(t) for t in graph.initializer}

    def operands(self, layer, position):
        """What the DequantizeLinear before that input of a layer reads; empty if it is float."""
        node = self.producers.get(self.nodes[layer].input[position])
        if node is None or node.op_type != "DequantizeLinear":
            return []
        return [self.constants.get(name) for name in node.input]

    def quantized_layers(self):
        return [name for name in ("conv1", "conv2", "fc") if self.operands(name, 1)]
