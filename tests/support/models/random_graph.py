"""Builds a graph node by node, while ONNX's reference evaluator computes each value."""

import random

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

from support import make_model, value_info

OPSET = 21


class RandomGraph(random.Random):
    """A graph under construction, and the seeded source of its choices. Values are names."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.feeds, self.constants, self.declared = [], {}, {}, {}
        self.values = {}
        self.computed = []
        # For each value, the largest magnitude on the way to it, which scales its rounding error.
        self.peak = {}
        self.open_axes = self.choice([0, 0, 0.3, 1])

    def chance(self, probability):
        return self.random() < probability

    def shape(self, x):
        return list(self.values[x].shape)

    def rank(self, x):
        return self.values[x].ndim

    def size(self):
        """Mostly small and odd; sometimes past a vector's width."""
        return self.choice([1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 12, 17, 20])

    def axes(self, x, count=None):
        """Distinct axes of `x`, in any order, some counted from the end."""
        rank = self.rank(x)
        picked = self.sample(range(rank), count or self.randint(1, rank))
        return [axis - rank * self.chance(0.3) for axis in picked]

    def _define(self, array, peak=1.0):
        name = f"v{len(self.values)}"
        self.values[name], self.peak[name] = np.asarray(array), peak
        return name

    def constant(self, array, dtype=np.float32):
        name = self._define(np.asarray(array, dtype))
        self.constants[name] = self.values[name]
        return name

    def input(self, array, dtype=np.float32):
        name = self._define(np.asarray(array, dtype))
        self.feeds[name] = self.values[name]
        self.declared[name] = [
            f"{name}_{axis}" if self.chance(self.open_axes) else size
            for axis, size in enumerate(self.shape(name))
        ]
        return name

    def ints(self, values):
        return (self.input if self.chance(0.04) else self.constant)(values, np.int64)

    def noise(self, shape, scale=1.0, fed=0.1):
        array = self.numbers.standard_normal(shape) * scale
        return (self.input if self.chance(fed) else self.constant)(array)

    def op(self, op, *inputs, outputs=1, **attributes):
        """Adds a node. A Python number becomes a float32 scalar, and `None` leaves an input out."""
        inputs = [self.constant(x) if isinstance(x, int | float) else x or "" for x in inputs]
        names = [f"v{len(self.values) + i}" for i in range(outputs)]
        node = helper.make_node(op, inputs, names, **attributes)
        feeds = {x: self.values[x] for x in inputs if x}
        graph = helper.make_graph(
            [node],
            op,
            [value_info(*feed) for feed in feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in names],
        )
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(graph, opsets={"": OPSET}).run(None, feeds)
        self.nodes.append(node)
        for result in results[:outputs]:
            peak = max(np.abs(result).max(initial=0), *(self.peak[x] for x in feeds))
            if result.dtype.kind == "f":
                self.computed.append(self._define(result.astype(np.float32), peak))
            else:
                self._define(result)
        return names[0] if outputs == 1 else names

    def either_order(self, op, a, b):
        return self.op(op, *self.sample([a, b], 2))

    def model(self, outputs):
        shapes = self.declared
        return make_model(
            self.nodes, self.feeds, self.constants, outputs=outputs, shapes=shapes, opset=OPSET
        )

    def resized_feeds(self):
        """The feeds with one size of their open axes changed, which the graph may well refuse."""
        sizes = [
            size
            for name, array in self.feeds.items()
            for size, declared in zip(array.shape, self.declared[name], strict=True)
            if isinstance(declared, str) and array.dtype == np.float32
        ]
        if not sizes:
            return None
        old = self.choice(sizes)
        # In a computed shape, Reshape reads a size of 0 as "copy", which no exporter means.
        least = int(any(node.op_type == "Shape" for node in self.nodes))
        new = self.choice([least, 1, 1, old + 1, old + 1, 2 * old])
        feeds = dict(self.feeds)
        for name, array in self.feeds.items():
            if array.dtype == np.float32 and self.chance(0.9):
                pairs = zip(array.shape, self.declared[name], strict=True)
                shape = [new if size == old and isinstance(d, str) else size for size, d in pairs]
                feeds[name] = np.resize(array, shape)
        return feeds


# Of the largest magnitude on the way to a value. A wrong rewrite is off by far more.
TOLERANCE = 1e-4


def assert_close(g, names, actual, expected):
    for name, a, e in zip(names, actual, expected, strict=True):
        assert (a.dtype, a.shape) == (e.dtype, e.shape), name
        peak = max(g.peak[name], np.abs(e[np.isfinite(e)]).max(initial=0))
        np.testing.assert_allclose(a, e, rtol=0, atol=TOLERANCE * peak, err_msg=name)
