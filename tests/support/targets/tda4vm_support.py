"""What the tests of the TDA4VM share."""

import json

import numpy as np
import onnx

from agreement import reference_session
from cli_support import json_of
from compile_support import emulate

IMAGE = (1, 8, 12, 12)
TWICE = [1.0, 1, 2, 2]


def op(name, *constants, **attributes):
    """A constant that is a tuple is the shape of random numbers."""

    def build(net):
        inputs = [net.normal(*c) if isinstance(c, tuple) else c for c in constants]
        return net(name, "x", *inputs, **attributes)

    return build


def assert_within_a_step(actual, expected, step, has_ties=False):
    """Both round the same real number, but ONNX Runtime has it only to float32's 24 bits.

    Errors of a few 2^-24 of the range take under 5% of the values to a neighbour among 2^16 steps.
    With `has_ties`, more may be a step higher: the chip rounds halves up, and ONNX to even.
    """
    steps = np.rint((actual - expected) / step)
    assert np.abs(steps).max() <= 1
    assert np.mean(steps < 0 if has_ties else steps != 0) < 0.05


def reference(model, feeds):
    return reference_session(model, optimize=False).run(None, feeds)


class Compiled:
    """A model, compiled with `frames` as its samples, if there are any."""

    def __init__(self, folder, model, frames=(), flags=()):
        folder.mkdir(exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        if frames:
            arrays = {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}
            np.savez(folder / "samples.npz", **arrays)
            flags = ["--samples", folder / "samples.npz", *flags]
        self.folder = folder / "compiled"
        self.qdq = self.folder / "model.qdq.onnx"
        command = ["compile", folder / "model.onnx", "--target", "tda4vm", "-o", self.folder]
        self.report = json_of(*command, "--threads", 1, *flags)
        self.reasons = {layer["name"]: layer["reason"] for layer in self.report["fallbacks"]}
        self.bits = {layer["name"]: layer["bits"] for layer in self.report["layers"]}

    def run(self, feeds):
        return emulate(self.folder, feeds)

    def offloaded(self):
        """The operators of the layers on the accelerator."""
        devices = [subgraph["device"] for subgraph in self.report["subgraphs"]]
        return [x["op"] for x in self.report["layers"] if devices[x["subgraph"]] == "c7x"]

    def options(self):
        return json.loads((self.folder / "build/tidl_options.json").read_text())

    def codings(self):
        """The scale and zero point of each DequantizeLinear, by the name of its output."""
        graph = onnx.load(self.qdq).graph
        constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
        return {
            node.output[0]: [constants[name] for name in node.input[1:]]
            for node in graph.node
            if node.op_type == "DequantizeLinear"
        }


def normal_frames(net, count=4, low=None):
    """Inputs for a `camera_models.Net`: normal, or else uniform from `low` to 1."""
    random = np.random.default_rng(7)

    def draw(shape):
        return random.standard_normal(shape) if low is None else random.uniform(low, 1, shape)

    shapes = net.shapes.items()
    return [{name: draw(shape).astype("f4") for name, shape in shapes} for _ in range(count)]
