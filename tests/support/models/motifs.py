"""The pieces of random graphs: what each rewrite looks for, and what only resembles it.

A motif extends graph `g` from its value `x`. It gives the new value, or `None` if `x` does not fit.
"""

import math

import numpy as np

from random_graph import RandomGraph


def partner(g, x, fed=0.3):
    """A value that broadcasts with `x`: an earlier one, a row along one axis, or any other."""
    shape = g.shape(x)
    kind = g.choice(["earlier", "earlier", "row", "row", "any", "wider"])
    twins = [v for v in g.computed if g.shape(v) == shape and g.peak[v] < 30]
    if kind == "earlier" and twins:
        return g.choice(twins)
    if kind == "row" and shape:
        axis = g.choice([1, -1, -1, g.randrange(len(shape))]) % len(shape)
        shape = [size if i == axis else 1 for i, size in enumerate(shape)]
    elif kind == "wider":
        shape = [g.choice([1, 2])] * g.chance(0.3) + [
            g.choice([1, 3]) if s == 1 else s for s in shape
        ]
    else:
        shape = [size if g.chance(0.6) else 1 for size in shape]
    while shape and shape[0] == 1 and g.chance(0.6):
        shape = shape[1:]
    return g.noise(shape, fed=fed)


def arithmetic(g, x):
    op = g.choice(["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "Div", "Sum", "Where"])
    other = partner(g, x)
    if op == "Div":
        return g.op("Div", x, g.op("Add", g.op("Abs", other), 1))
    if op == "Where":
        mask = g.numbers.random(g.shape(other)) < 0.5
        return g.op("Where", g.choice([g.input, g.constant])(mask, bool), x, other)
    return g.either_order(op, x, other)


def scale_and_shift(g, x):
    if g.rank(x) >= 2 and g.chance(0.5):
        row = g.shape(x)[1:2]
        variance = g.constant(g.numbers.uniform(0.5, 2, row))
        return g.op("BatchNormalization", x, g.noise(row), g.noise(row), g.noise(row), variance)
    for op in g.choices(["Mul", "Add"], k=g.randint(1, 3)):
        x = g.either_order(op, x, partner(g, x, fed=0))
    return x


def activation(g, x):
    plain = ["Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "Erf", "Gelu", "Neg", "Identity"]
    op = g.choice([*plain, "Clip", "LeakyRelu", "HardSigmoid", "PRelu", "Pow", "Cast"])
    if op == "Clip":
        return g.op(op, x, g.choice([None, 0, g.noise([], fed=0.5)]), g.choice([None, 6, 0.5]))
    if op == "PRelu":
        return g.op(op, x, g.noise([g.choice([1, size]) for size in g.shape(x)[1:]]))
    if op == "Pow":
        power = np.full([1] * g.randint(0, g.rank(x) + 1), g.randint(1, 4))
        return g.op(op, g.op("Tanh", x), g.constant(power))
    if op == "Cast":
        wide = g.op(op, x, to=g.choice([1, 11]))
        g.computed.remove(wide)
        return g.op(op, wide, to=1)
    return g.op(op, x, **({} if op in plain else {"alpha": g.choice([0.1, 1 / 6, 1.5])}))


def spelled_activation(g, x):
    """As exporters write them out; now and then with another constant or operand."""

    def c(number):
        rank = g.choice([0] * 12 + [1, g.rank(x) + 1])
        return g.constant(np.full([1] * rank, number * (1.1 if g.chance(0.06) else 1)))

    def same():
        return g.op("Neg", x) if g.chance(0.06) else x

    def product(*factors):
        first, *rest = g.sample(factors, len(factors))
        for factor in rest:
            first = g.either_order("Mul", first, factor)
        return first

    def plus(y, number):
        return g.either_order("Add", y, c(number))

    kind = g.randrange(6)
    if kind == 0:
        return product(x, g.op("Sigmoid", product(same(), *[c(1.702)] * g.chance(0.5))))
    if kind == 1:
        return product(x, g.op("HardSigmoid", same(), alpha=g.choice([1 / 6, 1 / 6, 0.2])))
    if kind == 2:
        ramp = g.op("Clip", plus(same(), 3), g.choice([0, 0, 0, -1]), g.choice([6, 6, 6, 4, None]))
        return g.op("Div", product(ramp, *[x] * g.chance(0.6)), c(6))
    if kind == 3:
        return product(x, c(0.5), plus(g.op("Erf", g.op("Div", same(), c(math.sqrt(2)))), 1))
    if kind == 4:
        cubic = [g.either_order("Add", same(), product(g.op("Pow", x, 3), c(0.044715)))]
    else:
        cubic = [same(), plus(product(x, same(), c(0.044715)), 1)]
    return product(x, c(0.5), plus(g.op("Tanh", product(c(math.sqrt(2 / math.pi)), *cubic)), 1))


def normalization(g, x):
    if g.rank(x) == 0:
        return None
    axis = g.choice([-1, -1, -1, g.rank(x) - 1, g.randrange(g.rank(x))])
    # A large epsilon keeps a row of nearly equal numbers from magnifying their rounding errors.
    if g.chance(0.2):
        return g.op("Softmax", x, axis=axis)
    if g.chance(0.5):
        shape = g.shape(x)[axis:]
        weights = [g.noise(shape[g.choice([0, 0, 0, len(shape) - 1]) :]) for _ in "ab"]
        weights = [g.noise([1]) if g.chance(0.15) else w for w in weights[: g.randint(1, 2)]]
        y = g.op("LayerNormalization", x, *weights, axis=axis, epsilon=0.25)
    else:
        axes = [g.ints([axis if g.chance(0.9) else 0]) for _ in "ab"]
        deviation = g.op("Sub", x, g.op("ReduceMean", x, axes[0]))
        square = g.op("Pow", deviation, 2) if g.chance(0.8) else g.op("Mul", x, x)
        variance = g.op("Add", g.op("ReduceMean", square, axes[1]), 0.25)
        y = g.op("Div", deviation, g.op("Sqrt", variance))
    return scale_and_shift(g, y) if g.chance(0.6) else y


def convolve(g, x, filters, kernel, group=1, **attributes):
    shape = [filters, g.shape(x)[1] // group, *kernel]
    weights = g.noise(shape, math.prod(shape[1:]) ** -0.5)
    return g.op(
        "Conv", x, weights, *[g.noise([filters])] * g.chance(0.6), group=group, **attributes
    )


def finished(g, y):
    """What usually follows a layer."""
    for motif in (scale_and_shift, arithmetic, activation):
        y = motif(g, y) if g.chance(0.4) else y
    return y


def convolution(g, x):
    if not 3 <= g.rank(x) <= 5:
        return None
    axes = g.rank(x) - 2
    if g.chance(0.25):
        widths = [g.choice([0, 0, 0, 0, 0, 1]) if i % (axes + 2) < 2 else g.randint(0, 2)
                  for i in range(2 * axes + 4)]  # fmt: skip
        mode = g.choice(["constant"] * 4 + ["edge"])
        x = g.op("Pad", x, g.ints(widths), g.choice([None, None, 0, 1]), mode=mode)
    _, channels, *sizes = g.shape(x)
    group = g.choice([1, 1, channels, g.choice([n for n in (1, 2, 3, 4) if channels % n == 0])])
    filters = group * (g.choice([1, 1, 2]) if group == channels > 1 else g.size())
    kernel, strides, dilations = (
        g.choices(c, k=axes) for c in ([1, 2, 3], [1, 1, 2, 3], [1, 1, 2])
    )
    padding = {"pads": g.choices([0, 0, 1, 2], k=2 * axes)}
    room = [size + sum(padding["pads"][i::axes]) for i, size in enumerate(sizes)]
    if any((k - 1) * d >= size for k, d, size in zip(kernel, dilations, room, strict=True)):
        padding, strides = {"auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER"])}, [1] * axes
        dilations = [1] * axes
    y = convolve(g, x, filters, kernel, group, strides=strides, dilations=dilations, **padding)
    return finished(g, y)


def residual_block(g, x):
    """The sum broadcasts if the branch has one channel, or has shrunk to one pixel."""
    if g.rank(x) != 4:
        return None
    y = activation(g, convolve(g, x, g.choice([3, 16, 33]), [3, 3], pads=[1] * 4))
    if g.rank(y) != 4:
        return y
    y = g.op("GlobalAveragePool", y) if g.chance(0.15) else y
    y = convolve(g, y, g.shape(x)[1] if g.chance(0.9) else 1, [3, 3], pads=[1] * 4)
    shortcut = g.op("GlobalMaxPool", x) if g.chance(0.15) else x
    return activation(g, g.either_order("Add", y, shortcut))


def inverted_block(g, x):
    """1x1, depthwise, squeeze-and-excite, 1x1."""
    if g.rank(x) != 4:
        return None
    wide, side, stride = g.choice([4, 18, 32, 90]), g.choice([3, 5]), g.choice([1, 1, 2])
    y = g.op(g.choice(["Relu", "HardSwish"]), convolve(g, x, wide, [1, 1]))
    y = convolve(g, y, wide, [side] * 2, wide, pads=[side // 2] * 4, strides=[stride] * 2)
    y = g.op(g.choice(["Relu", "HardSwish"]), y)
    if g.chance(0.6):
        mean = (
            g.op("GlobalAveragePool", y) if g.chance(0.5) else g.op("ReduceMean", y, g.ints([2, 3]))
        )
        gate = convolve(g, g.op("Relu", convolve(g, mean, g.size(), [1, 1])), wide, [1, 1])
        y = g.either_order("Mul", y, g.op(g.choice(["Sigmoid", "HardSigmoid"]), gate))
    y = convolve(g, y, g.shape(x)[1], [1, 1])
    return g.either_order("Add", y, x) if g.shape(y) == g.shape(x) else y


def branches(g, x):
    """Layers side by side, some behind a BatchNorm, and joined along the channels."""
    if g.rank(x) not in (3, 4):
        return None
    axes, channels = g.rank(x) - 2, g.shape(x)[1]
    parts = [x] * g.chance(0.5)
    for _ in range(g.randint(1, 3)):
        side = g.choice([1, 3])
        y = g.op("Relu", scale_and_shift(g, x)) if g.chance(0.4) else x
        y = y if g.shape(y) == g.shape(x) else x
        width = g.choice([n for n in (1, 2, 4, 8) if channels % n == 0])
        filters, group = g.choice([(g.size(), 1), (16, 1), (channels, channels // width)])
        y = convolve(g, y, filters, [side] * axes, group, pads=[side // 2] * 2 * axes)
        y = g.op("Add", y, x) if filters == channels and g.chance(0.5) else y
        parts += [g.op("Relu", y) if g.chance(0.5) else y] * g.choice([1, 1, 1, 2])
    return g.op("Concat", *g.sample(parts, len(parts)), axis=1)


def pool(g, x):
    if g.rank(x) not in (3, 4) or g.values[x].size > 600:  # The reference loops in Python
        return None
    kernel = [g.randint(1, min(3, size)) for size in g.shape(x)[2:]]
    window = {"kernel_shape": kernel, "strides": g.choices([1, 2], k=len(kernel))}
    if g.chance(0.5):
        if g.chance(0.3):
            x = g.op("Pad", x, g.ints(([0, 0] + [1] * len(kernel)) * 2))
        return g.op("MaxPool", x, **window)
    pads = [g.randrange(size) for size in kernel * 2]
    return g.op("AveragePool", x, pads=pads, count_include_pad=g.randrange(2), **window)


def dense(g, x):
    if g.rank(x) == 0:
        return None
    depth, width = g.shape(x)[-1], g.size()
    if g.rank(x) == 2 and g.chance(0.6):
        flips = {"transA": g.randrange(2), "transB": g.randrange(2)}
        rows, depth = g.shape(x)[:: -1 if flips["transA"] else 1]
        weights = g.noise([depth, width][:: -1 if flips["transB"] else 1], depth**-0.5)
        bias = g.noise(g.choice([[], [width], [1, width], [rows, 1], [rows, width]]))
        factors = {"alpha": g.choice([1.0, 0.5]), "beta": g.choice([1.0, 2.0])}
        return finished(g, g.op("Gemm", x, weights, *[bias] * g.chance(0.8), **flips, **factors))
    stack = [g.choice([1, size]) for size in g.shape(x)[:-2]]
    if g.rank(x) >= 2 and g.chance(0.15):
        rows = g.shape(x)[-2]
        return finished(g, g.op("MatMul", g.noise(g.choice([[rows], [width, rows]]), 0.3), x))
    shape = g.choice([[depth, width]] * 4 + [[depth], [*stack, depth, width]])
    return finished(g, g.op("MatMul", x, g.noise(shape, depth**-0.5)))


def transposed_product(g, x):
    """Both operands and the result pass through any transposition."""
    if g.rank(x) < 2:
        return None
    a = transpose(g, x)
    *stack, _, depth = g.shape(a)
    shape = [*(g.choice([1, size, size]) for size in stack), depth, g.size()]
    perm = g.sample(range(len(shape)), len(shape))
    b = g.op("Transpose", g.noise(np.take(shape, np.argsort(perm)), depth**-0.5, 1), perm=perm)
    return transpose(g, g.op("MatMul", a, b))


def attention(g, x):
    if g.rank(x) != 3:
        return None
    batch, length, width = g.shape(x)
    heads, depth = g.randint(1, 3), g.choice([1, 4, 9])

    def project(perm):
        y = g.op("MatMul", x, g.noise([width, heads * depth], width**-0.5))
        y = g.op("Add", y, g.noise([heads * depth]))
        return g.op("Transpose", g.op("Reshape", y, g.ints([0, 0, heads, depth])), perm=perm)

    queries = g.op("Tanh", project([0, 2, 1, 3])) if g.chance(0.2) else project([0, 2, 1, 3])
    scores = g.op("MatMul", queries, project([0, 2, 3, 1]))
    scores = g.op(*g.choice([("Mul", scores, 0.2), ("Div", scores, 4), ("Mul", scores, -0.2)]))
    shape = g.choice([[batch, 1, 1, length], [length, length], [1, heads, length, length], [1]])
    hidden = g.numbers.random(shape) < 0.3
    hidden[..., 0] = False
    kind, peak = g.randrange(3), g.peak[scores]
    if kind == 0:
        mask = g.choice([g.input, g.constant])(np.where(hidden, g.choice([-1e4, -np.inf]), 0))
        scores = g.either_order("Add", scores, mask)
    elif kind == 1:
        scores = g.op("Where", g.input(hidden, bool), -1e9, scores)
    if kind < 2:
        # Hidden scores are huge, but get no weight.
        g.computed.remove(scores)
        g.peak[scores] = peak
    y = g.op("MatMul", g.op("Softmax", scores, axis=-1), project([0, 2, 1, 3]))
    return g.op("Reshape", g.op("Transpose", y, perm=[0, 2, 1, 3]), g.ints([0, 0, -1]))


def transpose(g, x):
    rank = g.rank(x)
    if rank < 2 or g.chance(0.1):
        return g.op("Transpose", x)
    last, first = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
    return g.op("Transpose", x, perm=g.choice([last, first, g.sample(range(rank), rank)]))


def shuffle(g, x):
    if g.rank(x) != 4:
        return None
    _, channels, *sides = g.shape(x)
    groups = g.choice([n for n in range(1, channels + 1) if channels % n == 0])
    y = g.op("Reshape", x, g.ints([0, groups, channels // groups, *sides]))
    y = g.op("Transpose", y, perm=[0, 2, 1, 3, 4])
    return g.op("Reshape", y, g.op("Shape", x) if g.chance(0.5) else g.ints([0, -1, *sides]))


def shuffle_unit(g, x):
    """Concat, shuffle and Split, as between two blocks of a ShuffleNet."""
    if g.rank(x) != 4:
        return None
    half, sides = g.size(), g.shape(x)[2:]
    widths = g.choice([[half, half]] * 4 + [[half + 1, half + 3], [half] * 4])
    y = g.op("Concat", *(convolve(g, x, width, [1, 1]) for width in widths), axis=1)
    channels = sum(widths)
    y = g.op("Reshape", y, g.ints([0, g.choice([2, 2, 2, channels // 2]), -1, *sides]))
    y = g.op("Transpose", y, perm=[0, 2, 1, 3, 4])
    y = g.op("Reshape", y, g.ints([0, channels, *sides]))
    cut = channels // 2 if g.chance(0.7) else g.randrange(1, channels)
    if g.chance(0.5):
        a, b = g.op("Split", y, g.ints([cut, channels - cut]), axis=1, outputs=2)
    else:
        a, b = (g.op("Slice", y, *map(g.ints, ([s], [e], [1]))) for s, e in [(0, cut), (cut, 999)])
    return g.op("Concat", a, convolve(g, b, cut, [1, 1]), axis=1)


def reshape(g, x):
    shape, rank = g.shape(x), g.rank(x)
    kind, at = g.randrange(7), g.randint(0, rank)
    if kind == 0:
        return g.op("Flatten", x, axis=at) if rank else None
    if kind == 1 or rank == 0:
        return g.op("Unsqueeze", x, g.ints([at])) if rank < 5 else None
    if kind == 2 and 1 in shape:
        return g.op("Squeeze", x, g.ints([g.choice([i for i in range(rank) if shape[i] == 1])]))
    if kind == 3:
        return g.op("Expand", x, g.ints([g.choice([1, 2 if s == 1 else s]) for s in shape]))
    if kind == 4:
        parts = [g.op("Shape", x, end=at), g.ints([-1]), g.op("Shape", x, start=at + 2)]
        return g.op("Reshape", x, g.op("Concat", *parts, axis=0))
    end = g.randint(at, min(rank, at + 2))
    count = math.prod(shape[at:end])
    factor = g.choice([n for n in range(1, count + 1) if count % n == 0])
    middle = g.choice([[-1], [count], [factor, -1], [factor, count // factor]])
    target = [g.choice([0, size]) for size in shape[:at]] + middle + shape[end:]
    return g.op("Reshape", x, g.ints(target)) if len(target) <= 5 else None


def cut_or_join(g, x):
    if g.rank(x) == 0:
        return None
    shape, (axis,), kind = g.shape(x), g.axes(x, 1), g.randrange(5)
    if kind == 0 and shape[axis] > 1:
        first = g.randrange(1, shape[axis])
        a, b = g.op("Split", x, g.ints([first, shape[axis] - first]), axis=axis, outputs=2)
        return g.choice([a, b]) if g.chance(0.4) else g.op("Concat", g.op("Relu", b), a, axis=axis)
    if kind == 1:
        shape[axis] = g.randint(0, 3)
        others = [x, g.noise(shape, fed=0.5), g.op("Relu", x)]
        return g.op("Concat", *g.sample([x, *others], g.randint(2, 3)) if g.chance(0.9) else [x],
                    axis=axis)  # fmt: skip
    if kind == 2:
        picks = g.numbers.integers(-shape[axis], shape[axis], g.choice([[], [1], [3]]))
        return g.op("Gather", x, g.ints(picks), axis=axis)
    axes = g.axes(x)
    listed = g.chance(0.7)
    axes = axes if listed else list(range(len(axes)))
    steps = [g.choice([1, 1, 2, -1]) if listed else 1 for _ in axes]
    starts = [g.randrange(shape[a]) for a in axes]
    ends = [step * 99 if g.chance(0.7) or step < 0 else s + 1
            for s, step in zip(starts, steps, strict=True)]  # fmt: skip
    return g.op("Slice", x, *map(g.ints, [starts, ends] + [axes, steps] * listed))


def pad_or_resize(g, x):
    if not 0 < g.rank(x) <= 4 or g.values[x].size > 400:
        return None
    axes = g.axes(x) if g.chance(0.5) else None
    count = len(axes or g.shape(x))
    if g.chance(0.7):
        widths, mode = g.ints(g.choices([0, 0, 1, 2], k=2 * count)), g.choice(["constant", "edge"])
        return g.op("Pad", x, widths, g.choice([None, 0.5]), axes and g.ints(axes), mode=mode)
    scales = g.constant([g.choice([1, 1, 2]) for _ in range(count)])
    where = {"axes": sorted(a % g.rank(x) for a in axes)} if axes else {}
    return g.op("Resize", x, None, scales, mode=g.choice(["nearest", "linear"]), **where)


def reduction(g, x):
    if g.rank(x) == 0:
        return None
    op = g.choice(["ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2"])
    y = g.op(op, x, g.ints(g.axes(x)) if g.chance(0.9) else None, keepdims=g.randrange(2))
    return g.either_order("Sub", x, y) if g.rank(y) == g.rank(x) and g.chance(0.6) else y


LAYERS = [
    convolution,
    convolution,
    residual_block,
    inverted_block,
    branches,
    pool,
    shuffle,
    shuffle_unit,
]
PRODUCTS = [dense, dense, transposed_product, attention, normalization]
ELEMENTWISE = [arithmetic, scale_and_shift, activation, spelled_activation]
MOVES = [transpose, transpose, reshape, reshape, cut_or_join, cut_or_join, pad_or_resize, reduction]


def grow(seed):
    """A random graph, and the names of its outputs, which may repeat."""
    g = RandomGraph(seed)
    if seed % 20 == 0:
        # Large enough for several blocks and threads.
        image = [g.randint(1, 2), g.size(), g.randint(20, 90), g.randint(20, 60)]
        tokens = [g.randint(1, 2), g.choice([50, 130, 530]), g.size()]
        shape, motifs = g.choice([(image, [inverted_block] * 3 + LAYERS), (tokens, [attention])])
        x = g.noise(shape, fed=1)
        return g, [g.choice(motifs)(g, x) or g.op("Relu", x)]
    rank, motifs = g.choice(
        [
            (4, LAYERS * 2 + ELEMENTWISE + MOVES),
            (g.randint(3, 4), [convolution] * 3 + MOVES),
            (g.randint(2, 3), PRODUCTS * 2 + ELEMENTWISE + MOVES),
            (g.randint(0, 4), LAYERS + PRODUCTS + ELEMENTWISE * 2 + MOVES),
        ]
    )
    shape = [g.choice([1, 1, 2, 3]), g.size(), g.size(), g.randint(1, 9)][:rank]
    ends = [g.noise(shape, fed=1)]
    for _ in range(g.randint(3, 9)):
        x = ends[-1] if g.chance(0.85) else g.choice(ends + g.computed)
        if 0 < g.values[x].size < 5000 and g.peak[x] < 100:
            y = g.choice(motifs)(g, x)
            ends += [y] if y else []
    extra = g.choices(ends + g.computed, k=g.choice([0, 0, 1, 3]))
    return g, [ends[-1], *extra] if g.nodes else [g.op("Relu", ends[0])]
