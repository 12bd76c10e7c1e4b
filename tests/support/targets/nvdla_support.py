"""Quantized networks for NVDLA, and how their compiled form is held against ONNX Runtime."""

import copy
import math

import numpy as np
from onnx import helper

import skerry
from agreement import reference_session
from compile_support import assert_same_bits, emulate
from random_graph import RandomGraph
from support import make_model, value_info

TARGET = "nvdla-small"


def run_reference(model, feeds):
    return reference_session(model, optimize=False).run(None, feeds)


class Network(RandomGraph):
    """Each layer's result is rounded to 8 bits. ONNX Runtime computes the values."""

    def __init__(self, seed=0, dtype=np.int8, symmetric=False):
        super().__init__(seed)
        self.open_axes, self.dtype, self.symmetric = 0, dtype, symmetric
        self.grids = {}  # The scale and the zero point, as for int8, of each rounded value
        self.results = []
        self.hidden = set()  # Results that no output shows, so that an Add may take them unrounded
        self.slack = {}  # The steps by which a result may differ, if not one

    def op(self, op, *inputs, **attributes):
        inputs = [self.constant(x) if isinstance(x, int | float) else x or "" for x in inputs]
        node = helper.make_node(op, inputs, [f"v{len(self.values)}"], **attributes)
        node.name = f"{op}_{len(self.nodes)}"
        self.nodes.append(node)
        model = make_model(node, {}, {x: self.values[x] for x in inputs if x})
        model.graph.output[0].type.tensor_type.ClearField("shape")
        return self._define(run_reference(model, {})[0])

    def ints(self, values):
        return self.constant(values, np.int64)

    def rounded(self, x, grid=None):
        """By default over a little more than its own range."""
        low, high = min(self.values[x].min(), 0), max(self.values[x].max(), 0.05)
        if grid is None and self.symmetric:
            grid = max(-low, high) / 127 * self.uniform(1.02, 1.3), 0
        elif grid is None:
            scale = (high - low) / 255 * self.uniform(1.02, 1.3)
            grid = scale, math.ceil(-low / scale) - 128
        scale = self.constant(grid[0])
        zero = self.constant(grid[1] + 128 * (self.dtype == np.uint8), self.dtype)
        y = self.op("DequantizeLinear", self.op("QuantizeLinear", x, scale, zero), scale, zero)
        self.grids[y] = grid
        return y

    def feed(self, *shape, mean=0.5):
        return self.rounded(self.input(self.numbers.standard_normal(shape) + mean))

    def layer(self, op, *inputs, clamp=None, grid=None, **attributes):
        y = self.op(op, *inputs, **attributes)
        if clamp is not None:
            y = self.op("Relu", y) if clamp == "Relu" else self.op("Clip", y, *map(float, clamp))
        self.results.append(self.rounded(y, grid))
        return self.results[-1]

    def weights(self, shape, axis=0, spread=2):
        """The scales of their channels differ by up to `spread` times, or with 1 are one scale."""
        count = shape[axis]
        scales = spread ** -self.numbers.random(count) / 74 / math.sqrt(math.prod(shape) / count)
        scales = scales if spread > 1 else scales[0]
        zero = 128 * (self.dtype == np.uint8)
        return self.op(
            "DequantizeLinear",
            self.constant(self.numbers.integers(-127, 128, shape) + zero, self.dtype),
            self.constant(scales),
            self.constant(np.full(np.shape(scales), zero), self.dtype),
            axis=axis,
        )

    def conv(self, x, filters, *kernel, group=1, spread=2, **options):
        w = self.weights((filters, self.shape(x)[1] // group, *kernel), spread=spread)
        return self.layer("Conv", x, w, self.noise([filters], 0.3, fed=0), group=group, **options)

    def dense(self, x, outputs, **options):
        w = self.weights((outputs, self.shape(x)[1]))
        return self.layer("Gemm", x, w, self.noise([outputs], 0.3, fed=0), transB=1, **options)

    def moved(self, op, x, *inputs, **options):
        return self.layer(op, x, *inputs, **{"grid": self.grids[x]} | options)

    def residual(self, product, x, **options):
        """Adds `x` to a result that nothing else reads."""
        y = self.layer("Add", *self.sample([product, x], 2), **options)
        self.hidden.add(product)
        # The product may be a step of its own off, and the sum less than one before it is rounded.
        self.slack[y] = math.ceil(self.grids[product][0] / self.grids[y][0] + 0.9)
        return y


def compiled(g, outputs, folder):
    """The report, and the outputs from the simulator."""
    report = skerry.compile(g.model(outputs), TARGET, folder)
    return report, emulate(folder, g.feeds)


def loadables_of(report):
    return [part["file"] for part in report["subgraphs"] if part["device"] == "nvdla"]


def layer_by_layer(g, results):
    """What ONNX Runtime gives for each of the results, if its layer reads the others."""
    nodes = copy.deepcopy(g.nodes)
    for node in nodes:
        node.output[0] += "_expected" * (node.output[0] in results)
    outputs = [value_info(f"{name}_expected", value) for name, value in results.items()]
    feeds = g.feeds | results
    return run_reference(make_model(nodes, feeds, g.constants, outputs=outputs), feeds)


def check(g, folder):
    """All of the network is one loadable, and each layer is within a step of ONNX Runtime.

    It is compiled twice: with every result as an output, and with only those that nothing reads.
    That must give the same bits, though it reuses memory. Gives the second report.
    """
    shown = [name for name in g.results if name not in g.hidden]
    report, values = compiled(g, shown, folder / "all")
    assert report["fallbacks"] == []
    assert len(loadables_of(report)) == 1
    results = dict(zip(shown, values, strict=True))
    for name, expected in zip(shown, layer_by_layer(g, results), strict=True):
        assert results[name].shape == expected.shape
        steps = np.rint(np.abs(results[name] - expected) / g.grids[name][0])
        assert steps.max() <= g.slack.get(name, 1), name

    # An Add that alone reads a convolution would take it unrounded, unless it stays an output.
    readers = {name: [node.op_type for node in g.nodes if name in node.input] for name in shown}
    ends = [name for name in shown if readers[name] in ([], ["Add"])]
    if ends != shown:
        report, values = compiled(g, ends, folder / "ends")
        assert report["fallbacks"] == []
        assert_same_bits(values, [results[name] for name in ends])
    return report
