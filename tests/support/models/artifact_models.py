"""Small networks for the tests of training artifacts. Each maps `x` to `output`."""

from dataclasses import dataclass, field

import numpy as np
from onnx import numpy_helper, parser


@dataclass
class Network:
    sample: tuple
    body: str
    weights: dict
    frozen: dict = field(default_factory=dict)  # Shapes, or arrays
    opset: int = 17

    def model(self):
        """It has three outputs a sample."""
        sizes = ", ".join(map(str, self.sample))
        model = parser.parse_model(
            f'<ir_version: 8, opset_import: ["": {self.opset}]>'
            f"g (float[N, {sizes}] x) => (float[N, 3] output) {{ {self.body} }}"
        )
        random = np.random.default_rng(1)
        for name, value in (self.weights | self.frozen).items():
            if isinstance(value, tuple):
                low, high = (0.5, 1.5) if name.startswith("var") else (-0.5, 0.5)
                value = random.uniform(low, high, value).astype(np.float32)
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return model

    def batches(self, loss="CrossEntropyLoss", steps=6, size=5):
        random = np.random.default_rng(2)
        x = random.normal(size=(steps, size, *self.sample)).astype(np.float32)
        if loss == "CrossEntropyLoss":
            return {"x": x, "y": random.integers(0, 3, (steps, size))}
        return {"x": x, "y": random.random((steps, size, 3), np.float32)}


def ints(name, *values):
    return f"{name} = Constant <value = int64[{len(values)}] {{{', '.join(map(str, values))}}}> ()"


def real(name, value):
    return f"{name} = Constant <value = float {{{value}}}> ()"


DENSE = Network(
    (4,),
    "h = Gemm (x, w1, b1) t = Tanh (h) output = Gemm <transB = 1> (t, w2, b2)",
    {"w1": (4, 6), "b1": (6,), "w2": (3, 6), "b2": (3,)},
)

RESIDUAL = Network(
    (2, 8, 8),
    f"""
    c1 = Conv <pads = [1, 1, 1, 1]> (x, w1)
    n1 = BatchNormalization (c1, scale1, bias1, mean1, var1)
    r1 = Relu (n1)
    c2 = Conv <pads = [1, 1, 1, 1], group = 4> (r1, w2)
    n2 = BatchNormalization <momentum = 0.8> (c2, scale2, bias2, mean2, var2)
    sum = Add (n2, r1)
    {real("low", 0.0)} {real("high", 1.5)}
    r2 = Clip (sum, low, high)
    both = Concat <axis = 1> (r2, x, c1)
    p = MaxPool <kernel_shape = [3, 3], strides = [2, 2]> (both)
    c3 = Conv <strides = [2, 2]> (p, w3, b3)
    g = GlobalAveragePool (c3)
    f = Flatten (g)
    output = Gemm (f, w4, b4)
    """,
    {"w1": (4, 2, 3, 3), "scale1": (4,), "bias1": (4,), "w2": (4, 1, 3, 3), "scale2": (4,)}
    | {"bias2": (4,), "w3": (5, 10, 1, 1), "b3": (5,), "w4": (5, 3)},
    {"mean1": (4,), "var1": (4,), "mean2": (4,), "var2": (4,), "b4": (3,)},
)

ATTENTION = Network(
    (5, 4),
    f"""
    n, mean, factor = LayerNormalization (x, scale, bias)
    q = MatMul (n, wq) k = MatMul (n, wk) kt = Transpose <perm = [0, 2, 1]> (k)
    s = MatMul (q, kt) a = Softmax (s) mixed = MatMul (a, x)
    h = Add (mixed, n) gate = Sigmoid (h) silu = Mul (h, gate)
    {real("root", 1.4142135)} {real("one", 1.0)} {real("half", 0.5)}
    d = Div (silu, root) e = Erf (d) e1 = Add (e, one) m = Mul (silu, e1) gelu = Mul (m, half)
    f = Reshape (gelu, flat)
    output = MatMul (f, w)
    """,
    {"scale": (4,), "bias": (4,), "wq": (4, 4), "wk": (4, 4), "w": (20, 3)},
    {"flat": np.array([-1, 20])},
)


def recurrent(op, gates):
    """ONNX Runtime differentiates these only if they are given their first state."""
    state, outputs = ("zeros, zeros", "all, h, c") if op == "LSTM" else ("zeros", "all, h")
    return Network(
        (4, 2),
        f"""
        steps = Transpose <perm = [1, 0, 2]> (x)
        zeros = Constant <value = float[1, 5, 3] {{{", ".join(["0"] * 15)}}}> ()
        {outputs} = {op} <hidden_size = 3> (steps, w, r, b, , {state})
        {ints("first", 0)}
        output = Squeeze (h, first)
        """,
        {"w": (1, 3 * gates, 2), "r": (1, 3 * gates, 3), "b": (1, 6 * gates)},
    )


# ONNX Runtime's generator lacks a gradient for some of each, or cannot take their opset.
BEYOND_THE_RUNTIME = {
    "decoder": Network(
        (2, 4, 4),
        """
        u = ConvTranspose <strides = [2, 2]> (x, w1, b1) a = Atan (u) h = HardSwish (a)
        p = AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (h)
        big = Resize <mode = "linear"> (p, , scales) s = Softplus (big) l = LeakyRelu (s)
        m = ReduceMean <axes = [2, 3], keepdims = 0> (l) output = LogSoftmax (m)
        """,
        {"w1": (2, 3, 2, 2), "b1": (3,)},
        {"scales": np.float32([1, 1, 2, 2])},
    ),
    "old": Network(
        (4,),
        "h = Gemm (x, w1, b1) c = Clip <min = -0.3, max = 0.4> (h) s = Softmax (c) "
        "d = Dropout (s) g = Gemm (d, w2, b1) output = Identity (g)",
        {"w1": (4, 3), "b1": (3,), "w2": (3, 3)},
        opset=10,
    ),
    "frozen recurrence": Network(
        (4, 2),
        f"""
        steps = Transpose <perm = [1, 0, 2]> (x) all, h = GRU <hidden_size = 3> (steps, w, r)
        {ints("first", 0)} last = Squeeze (h, first) n = LayerNormalization (last, scale)
        output = Gemm (n, head)
        """,
        {"head": (3, 3), "scale": (3,)},
        {"w": (1, 9, 2), "r": (1, 9, 3)},
    ),
    "int8": Network(
        (4,),
        """
        h = Gemm (x, w1) q = QuantizeLinear (h, step, zero) d = DequantizeLinear (q, step, zero)
        w = DequantizeLinear <axis = 1> (codes, steps) m = MatMul (d, w) output = Gemm (m, w2)
        """,
        {"w1": (4, 2), "w2": (2, 3)},
        {"step": np.float32(0.03), "zero": np.uint8(128), "steps": np.float32([0.02, 0.01])}
        | {"codes": np.int8([[10, -40], [25, 90]])},
    ),
}

DROPOUT = Network(
    (4,),
    f"""
    h = Gemm (x, w1) {real("ratio", 0.25)} on = Constant <value = bool {{1}}> ()
    dropped, mask = Dropout (h, ratio, on) output = Gemm (dropped, w2)
    """,
    {"w1": (4, 400), "w2": (400, 3)},
)
