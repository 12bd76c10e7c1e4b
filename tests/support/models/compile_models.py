"""Small float models for the compilers, with seeded weights."""

import numpy as np

from text_model import TextModel

RNG = np.random.default_rng(0)


def noise(*shape, scale=1.0):
    return (RNG.standard_normal(shape) * scale).astype(np.float32)


def model_of(body, feeds, outputs="float y", **weights):
    kinds = {"float32": "float"}
    inputs = ", ".join(
        f"{kinds.get(x.dtype.name, x.dtype.name)}{list(x.shape)} {name}"
        for name, x in feeds.items()
    )
    proto = TextModel(f"g ({inputs}) => ({outputs}) {{ {body} }}", **weights).proto
    for output in proto.graph.output:
        output.type.tensor_type.ClearField("shape")
    return proto


FUNCTIONS = (
    "Abs Ceil Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Log LogSoftmax Mish Neg"
)
FUNCTIONS += " Reciprocal Round Selu Sigmoid Sign Softmax Softplus Softsign Sqrt Tanh"


def network():
    """As PyTorch exports it: channels first, with a Flatten before the dense layer."""
    body = """[first] a = Conv<pads=[1, 1, 1, 1]>(x, u) b = Relu(a)
        c = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(b) [second] d = Conv(c, v) e = Relu(d)
        f = Flatten(e) [dense] y = Gemm<transB=1>(f, w, bias)"""
    weights = {
        "u": noise(8, 3, 3, 3),
        "v": noise(16, 8, 3, 3),
        "w": noise(10, 256),
        "bias": noise(10),
    }
    samples = noise(16, 3, 12, 12)
    return model_of(body, {"x": samples[:1]}, **weights), samples
