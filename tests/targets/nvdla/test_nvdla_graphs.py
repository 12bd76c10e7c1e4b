"""Seeded random networks on NVDLA. The simulator refuses any whose dependencies could race."""

import numpy as np
import pytest

import int8_graphs
from compile_support import seeds
from nvdla_support import Network, check


def clamp(g):
    return {"clamp": g.choice([None, None, "Relu", "Relu", (0, 1.5), (-0.4, 0.9)])}


def convolution(g, x):
    channels = g.shape(x)[1]
    group = g.choice([1, 1, g.choice([n for n in range(1, channels + 1) if channels % n == 0])])
    filters = group * g.choice([1, 2, 3]) if group > 1 else g.choice([g.size(), 8, 16, 40])
    window = int8_graphs.window(g, x, 5)
    kernel = window.pop("kernel_shape")
    spread = g.choice([1, 3, 1000])
    return g.conv(x, filters, *kernel, group=group, spread=spread, **window, **clamp(g))


def pointwise(g, x, filters, **options):
    return g.conv(x, filters, *[1] * (g.rank(x) - 2), **options)


def residual(g, x):
    inner = pointwise(g, x, g.size(), **clamp(g))
    return g.residual(pointwise(g, inner, g.shape(x)[1]), x, **clamp(g))


def pool(g, x):
    sizes = g.shape(x)[2:]
    kernel = [min(g.choice([2, 3, 3, 8]), size) for size in sizes]
    strides = [g.choice([1, min(2, k), k]) for k in kernel]
    pads = [g.randint(0, (k - 1) // 2) for k in kernel * 2]
    # Where `ceil_mode` adds a window that starts in the padding, ONNX's versions disagree.
    ceil = all(s <= k - p for s, k, p in zip(strides, kernel, pads[len(sizes) :], strict=True))
    options = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    options["ceil_mode"] = int(ceil and g.chance(0.4))
    if g.chance(0.5):
        return g.choice([g.layer, g.moved])("MaxPool", x, **options)
    return g.choice([g.layer, g.moved])(
        "AveragePool", x, count_include_pad=g.randrange(2), **options
    )


def earlier(g, x, axes):
    """A result whose shape is that of `x` along those axes."""
    known = [y for y in g.grids if y not in g.hidden and g.rank(y) == g.rank(x)]
    return g.choice([y for y in known if g.shape(y)[axes] == g.shape(x)[axes]])


def combine(g, x):
    other = earlier(g, x, slice(None))
    if g.chance(0.3):
        other = g.layer("GlobalMaxPool", other)
    return g.layer(g.choice(["Add", "Max", "Min"]), *g.sample([x, other], 2), **clamp(g))


def by_channel(g, x):
    constant = g.noise([g.shape(x)[1], *[1] * (g.rank(x) - 2)], fed=0)
    return g.layer(g.choice(["Add", "Sub", "Mul", "PRelu"]), x, constant)


def join(g, x):
    if g.shape(x)[1] > 100:
        return x
    fresh = pointwise(g, x, g.choice([8, 16, g.size()]), grid=g.grids[x])
    parts = g.sample([x, fresh, earlier(g, x, slice(2, None))], g.randint(2, 3))
    return g.choice([g.layer, g.moved])("Concat", *parts, axis=1)


def cut(g, x):
    channels = g.shape(x)[1]
    start = g.choice([g.randrange(channels), g.randrange(0, channels, 8)])
    return g.moved("Slice", x, *map(g.ints, ([start], [g.randint(start + 1, channels)], [1])))


MOTIFS = [convolution] * 3 + [residual, pool, pool, combine, by_channel, join, join, cut]


def grow(seed):
    g = Network(seed, np.uint8 if seed % 5 == 0 else np.int8, symmetric=seed % 7 == 0)
    is_large = seed % 8 == 1  # Beyond the convolution buffer
    plane = [g.randint(60, 150), g.randint(90, 300)] if is_large else [g.size(), g.randint(1, 24)]
    ends = [g.feed(1, g.choice([g.size(), 8, 16]), *plane[g.choice([0, 0, 0, 1]) :])]
    ends.append(convolution(g, ends[0]))
    for _ in range(g.randint(3, 10)):
        ends.append(g.choice(MOTIFS)(g, ends[-1] if g.chance(0.7) else g.choice(ends)))
    if max(g.shape(ends[-1])[2:]) <= 8:
        x = g.layer("GlobalAveragePool", ends[-1]) if g.chance(0.5) else ends[-1]
        g.dense(g.moved("Flatten", x), g.size())
    return g


@pytest.mark.parametrize("chosen", seeds(60, 1000, 20))
def test_each_layer_is_within_a_step_and_memory_is_reused_safely(tmp_path, chosen):
    for seed in chosen:
        print("seed", seed)
        check(grow(seed), tmp_path / str(seed))
