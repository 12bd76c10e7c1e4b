"""Seeded QDQ networks of odd shapes, such as microcontrollers get."""

import numpy as np

from random_graph import RandomGraph


def snapped(g, x):
    """`x`, quantized over about its own range."""
    values = g.values[x]
    low, high = min(values.min(), 0), max(values.max(), 1e-3)
    scale = (high - low) / 255 * g.uniform(0.9, 1.3)
    zero = g.constant(np.clip(round(-low / scale) - 128, -128, 127), np.int8)
    scale = g.constant(scale)
    y = g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero), scale, zero)
    g.peak[y] = float(g.values[scale])  # Here, the size of a step
    return y


def weights(g, shape):
    values = g.numbers.integers(-127, 128, shape)
    if g.chance(0.4):
        values[g.numbers.random(shape[0]) < 0.4] = 0
    if g.chance(0.2) and shape[1] > 1:
        values[:, g.numbers.random(shape[1]) < 0.4] = 0
    scales = g.numbers.uniform(0.5, 1, shape[:1]) / 127 / np.sqrt(np.prod(shape[1:]))
    zeros = g.constant(np.zeros(shape[:1]), np.int8)
    return g.op("DequantizeLinear", g.constant(values, np.int8), g.constant(scales), zeros, axis=0)


def window(g, x, most=3):
    axes = g.rank(x) - 2
    kernel = [g.choice([1, 1, 2, 3, 3, most]) for _ in range(axes)]
    dilations = [g.choice([1, 1, 1, 2]) for _ in range(axes)]
    reach = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    pads = [g.choice([0, r // 2, r // 2, r - 1]) for r in reach * 2]
    if any(n + pads[i] + pads[axes + i] < reach[i] for i, n in enumerate(g.shape(x)[2:])):
        return {"kernel_shape": [1] * axes}
    strides = [g.choice([1, 1, 1, 2, 3]) for _ in range(axes)]
    return {"kernel_shape": kernel, "dilations": dilations, "pads": pads, "strides": strides}


def convolution(g, x, groups=1, filters=None, **where):
    where = where or window(g, x, 5)
    filters = filters or groups * g.size()
    w = weights(g, (filters, g.shape(x)[1] // groups, *where["kernel_shape"]))
    y = g.op("Conv", x, w, g.noise([filters], 0.1, fed=0), group=groups, **where)
    return snapped(g, g.op("Relu", y) if g.chance(0.5) else y)


def depthwise(g, x):
    channels = g.shape(x)[1]
    return convolution(g, x, channels, channels * g.choice([1, 1, 1, 2]))


def grouped(g, x):
    return convolution(g, x, 2) if g.shape(x)[1] % 2 == 0 else x


def residual(g, x):
    axes = g.rank(x) - 2
    y = convolution(g, x, kernel_shape=[1] * axes)
    same = {"kernel_shape": [3] * axes, "pads": [1] * 2 * axes}
    y = convolution(g, y, g.shape(y)[1], g.shape(y)[1], **same)
    y = convolution(g, y, 1, g.shape(x)[1], kernel_shape=[1] * axes)
    return snapped(g, g.op(g.choice(["Add", "Add", "Sub", "Mul"]), *g.sample([x, y], 2)))


def excite(g, x):
    means = snapped(g, g.op("GlobalAveragePool", x))
    gates = convolution(g, means, 1, g.shape(x)[1], kernel_shape=[1] * (g.rank(x) - 2))
    return snapped(g, g.either_order("Mul", x, snapped(g, g.op("Sigmoid", gates))))


def pool(g, x):
    axes = g.rank(x) - 2
    if min(g.shape(x)[2:]) < 3:
        return x
    where = {"kernel_shape": [3] * axes, "strides": [2] * axes, "pads": [g.randrange(2)] * 2 * axes}
    if g.chance(0.5):
        return snapped(g, g.op("MaxPool", x, **where))
    return snapped(g, g.op("AveragePool", x, count_include_pad=g.randrange(2), **where))


def activation(g, x):
    return snapped(g, g.op(g.choice(["HardSwish", "Tanh", "LeakyRelu"]), x))


def join(g, x):
    y = convolution(g, x, kernel_shape=[1] * (g.rank(x) - 2))
    return snapped(g, g.op("Concat", *g.sample([x, y], 2), axis=1))


def pad(g, x):
    widths = [0, 0, *(g.randrange(3) for _ in g.shape(x)[2:])]
    return snapped(g, g.op("Pad", x, g.constant(widths * 2, np.int64)))


MOTIFS = (
    [convolution] * 4 + [depthwise] * 3 + [grouped, residual, excite, pool, activation, join, pad]
)


def grow(seed):
    """A graph, and its outputs."""
    g = RandomGraph(seed)
    g.open_axes = 0
    shape = [g.choice([1, 1, 1, 2]), g.size(), g.randint(1, 24), g.randint(1, 14)]
    wants_bands = seed % 4 == 1  # A tall image, which the first layer widens
    shape[:3] = [1, 2, g.randint(20, 50)] if wants_bands else shape[:3]
    ends = [snapped(g, g.noise(shape[: g.choice([3, 4, 4])], fed=1))]
    if wants_bands:
        wide = g.choice([depthwise, pool, residual, activation])(g, convolution(g, ends[0], 1, 19))
        ends.append(convolution(g, wide, 1, 3))
    for _ in range(g.randint(2, 6)):
        ends.append(g.choice(MOTIFS)(g, ends[-1]))
    if g.chance(0.5):
        rows = g.op("Flatten", ends[-1])
        w = weights(g, (g.size(), g.shape(rows)[1]))
        ends.append(snapped(g, g.op("Gemm", rows, w, transB=1)))
    return g, list(dict.fromkeys([ends[-1], *g.choices(ends, k=g.choice([0, 0, 1]))]))
