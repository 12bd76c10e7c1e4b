"""Three parts of one camera network, small and with seeded weights, and frames to run them on."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import onnx
from onnx.helper import make_node

from support import make_model


class Net:
    """Builds a model. Each node is named after its operator, and its output after the node."""

    def __init__(self, seed=0, **shapes):
        self.random = np.random.default_rng(seed)
        self.shapes = shapes
        self.nodes, self.constants = [], {}

    def __call__(self, op, *inputs, outputs=1, **attributes):
        """An input is a name, or else a constant."""
        name = f"{op.lower()}{len(self.nodes)}"
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        results = [f"{name}_{i}" for i in range(outputs)]
        self.nodes.append(make_node(op, inputs, results, name=name, **attributes))
        return results[0] if outputs == 1 else results

    def constant(self, value):
        value = np.asarray(value)
        name = f"constant{len(self.constants)}"
        self.constants[name] = value.astype(np.float32) if value.dtype.kind == "f" else value
        return name

    def normal(self, *shape, deviation=1.0):
        return deviation * self.random.standard_normal(shape)

    def conv(self, x, channels, filters, size=1, stride=1, group=1, gain=2):
        """With He's initialization, which keeps the signal's power through a Relu."""
        shape = (filters, channels // group, size, size)
        weights = self.normal(*shape, deviation=np.sqrt(gain / np.prod(shape[1:])))
        bias = self.normal(filters, deviation=0.1)
        pads = [size // 2] * 4
        return self("Conv", x, weights, bias, strides=[stride] * 2, pads=pads, group=group)

    def batch_norm(self, x, channels):
        gain, variance = self.random.uniform(0.6, 1.4, (2, channels))
        offset, mean = self.normal(2, channels, deviation=0.1)
        return self("BatchNormalization", x, gain, offset, mean, variance)

    def erf_gelu(self, x):
        """As PyTorch spells it before opset 20."""
        gate = self("Add", self("Erf", self("Div", x, np.sqrt(2))), 1.0)
        return self("Mul", self("Mul", x, gate), 0.5)

    def model(self, opset=13, **outputs):
        """`outputs` gives each output's name, and the value that it is."""
        names = {value: name for name, value in outputs.items()}
        for node in self.nodes:
            for values in (node.input, node.output):
                values[:] = [names.get(value, value) for value in values]
        feeds = {name: np.zeros(shape, np.float32) for name, shape in self.shapes.items()}
        return make_model(self.nodes, feeds, self.constants, outputs=list(outputs), opset=opset)


@dataclass
class Part:
    model: onnx.ModelProto
    deny: str
    draw: object  # Gives one frame of an input, from a generator, its name and its shape

    def frames(self, count, seed=1):
        random = np.random.default_rng(seed)
        shapes = {
            x.name: [dim.dim_value for dim in x.type.tensor_type.shape.dim]
            for x in self.model.graph.input
        }
        return [
            {
                name: self.draw(random, name, shape).astype(np.float32)
                for name, shape in shapes.items()
            }
            for _ in range(count)
        ]

    def save(self, folder, count=8):
        """Writes model.onnx and a folder of raw float32 files for each input; gives the paths."""
        onnx.save(self.model, folder / "model.onnx")
        for i, frame in enumerate(self.frames(count)):
            for name, array in frame.items():
                (folder / name).mkdir(exist_ok=True)
                array.tofile(folder / name / f"{i:03}.bin")
        return folder / "model.onnx", {x.name: folder / x.name for x in self.model.graph.input}


def backbone(blocks=0, batch_norm=False, resize="nearest", sigmoid=False, seed=0):
    """Four stages with `blocks` residual blocks each, a feature pyramid and three outputs."""
    net = Net(seed, image=(1, 3, 256, 640))

    def layer(x, channels, filters, size=3, stride=1):
        x = net.conv(x, channels, filters, size, stride)
        return net("Relu", net.batch_norm(x, filters) if batch_norm else x)

    x, stages = "image", []
    for channels, filters in pairwise((3, 8, 16, 32, 32)):
        x = layer(x, channels, filters, stride=2)
        for _ in range(blocks):
            branch = net.conv(layer(x, filters, filters), filters, filters, 3, gain=0.5)
            x = net("Relu", net("Add", x, branch))
        stages.append(x)
    modes = {
        "nearest": {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        "linear": {"coordinate_transformation_mode": "half_pixel"},
    }
    coarse = net("Resize", stages[3], "", [1.0, 1, 2, 2], mode=resize, **modes[resize])
    x = layer(net("Concat", coarse, stages[2], axis=1), 64, 32)
    heat = net.conv(x, 32, 4, gain=1)
    boxes = net("Reshape", net.conv(x, 32, 6, gain=1), [1, 6, -1])
    model = net.model(
        heat=net("Sigmoid", heat) if sigmoid else heat,
        boxes=net("Transpose", boxes, perm=[0, 2, 1]),
        features=net.conv(x, 32, 64, gain=1),
    )
    return Part(model, "Resize, Reshape, Transpose", lambda random, _, shape: random.random(shape))


def recurrent_cell(gates="apart", seed=0):
    """An LSTM's step. Its gates are convolutions `apart`, or one that "Split" or "Slice" cuts."""
    n = 128
    net = Net(seed, **dict.fromkeys(("x", "h", "c"), (1, n, 1, 1)))
    if gates == "apart":
        sums = [net("Add", *(net.conv(v, n, n, gain=1) for v in "xh")) for _ in range(4)]
    else:
        whole = net.conv(net("Concat", "x", "h", axis=1), 2 * n, 4 * n)
        if gates == "Split":
            sums = net("Split", whole, [n] * 4, axis=1, outputs=4)
        else:
            sums = [net("Slice", whole, [i * n], [i * n + n], [1]) for i in range(4)]
    write, forget, show = (net("Sigmoid", x) for x in sums[:3])
    cell = net("Add", net("Mul", forget, "c"), net("Mul", write, net("Tanh", sums[3])))
    model = net.model(h_next=net("Mul", show, net("Tanh", cell)), c_next=cell)

    def draw(random, name, shape):
        values = random.standard_normal(shape)
        return np.tanh(values / 2) if name == "h" else values

    return Part(model, "", draw)


def dynamic_head(cut="Slice", seed=0):
    """The first input holds 64 weights and a bias for each of two maps, and 4 numbers more."""
    net = Net(seed, kernels=(1, 134), lanes=(1, 64, 32, 80), offsets=(1, 64, 32, 80))
    sizes = [64, 1, 64, 1, 4]
    if cut == "Split":
        pieces = net("Split", "kernels", sizes, axis=1, outputs=5)
    else:
        bounds = pairwise(np.cumsum([0, *sizes]))
        pieces = [net("Slice", "kernels", [start], [end], [1]) for start, end in bounds]

    def head(x, weights, bias):
        x = net("Relu", net.conv(x, 64, 64))
        return net("Conv", x, net("Reshape", weights, [1, 64, 1, 1]), net("Reshape", bias, [1]))

    model = net.model(
        mask=net("Sigmoid", head("lanes", *pieces[0:2])),
        shift=head("offsets", *pieces[2:4]),
        extent=net("Tanh", pieces[4]),
    )

    def draw(random, name, shape):
        return random.standard_normal(shape) * (0.15 if name == "kernels" else 1)

    return Part(model, "Slice, Split", draw)
