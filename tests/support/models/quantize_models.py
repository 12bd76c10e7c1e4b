"""Small float models, and what the quantizer makes of them, as ONNX Runtime sees it."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import skerry
from support import snr_db
from text_model import TextModel


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def parse(text, **weights):
    """Nodes are named after their first outputs."""
    model = TextModel(f"test {text}", 17, **{k: np.asarray(v) for k, v in weights.items()}).proto
    del model.opset_import[1:]
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def dense_pair():
    return parse(
        "(float[N,8] x) => (float[N,4] y) { t = Gemm(x, a, c) u = Relu(t) y = Gemm(u, b) }",
        a=normal(8, 16),
        b=normal(16, 4),
        c=normal(16),
    )


def session(model, saved=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    if saved:
        options.optimized_model_filepath = str(saved)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class Quantized:
    def __init__(self, folder, model, samples, **options):
        self.float = model
        self.path = folder / "quantized.onnx"
        self.report = skerry.quantize(model, samples, self.path, **{"threads": 1} | options)
        self.model = onnx.load(self.path)
        onnx.checker.check_model(self.model, full_check=True)
        self.constants = {t.name: numpy_helper.to_array(t) for t in self.model.graph.initializer}
        self.layers = sorted(self.report["layers"], key=lambda layer: layer["position"])

    def both(self, **feeds):
        """The outputs of the float model, and those of the quantized one."""
        return [session(model).run(None, feeds) for model in (self.float, self.model)]

    def snr_db(self, **feeds):
        return min(snr_db(actual, exact) for exact, actual in zip(*self.both(**feeds), strict=True))

    def bits(self, op):
        return [layer["bits"] for layer in self.layers if layer["op"] == op]

    def nodes(self, op):
        return [node for node in self.model.graph.node if node.op_type == op]

    def grids(self, op="QuantizeLinear"):
        """The scale and zero point of each such node."""
        return [[self.constants[name] for name in node.input[1:]] for node in self.nodes(op)]

    def input_type(self, node, position):
        """Of the integers that a node's input is made from; None if it is not."""
        for source in self.nodes("DequantizeLinear"):
            if source.output[0] == node.input[position]:
                return self.constants[source.input[2]].dtype
        return None

    def weights(self):
        """The integers and the scales of each layer."""
        return [
            (self.constants[node.input[0]], self.constants[node.input[1]])
            for node in self.nodes("DequantizeLinear")
            if node.input[0] in self.constants and self.constants[node.input[0]].ndim > 1
        ]
