"""Models that spell out an operator which their opset lacks."""

import numpy as np

from camera_models import Net

X = np.random.default_rng(0).standard_normal((32, 4, 6, 6), np.float32)
MICROSOFT = {"domain": "com.microsoft"}


def tanh_gelu(net, x):
    cubic = net("Add", x, net("Mul", net("Pow", x, 3.0), 0.044715))
    gate = net("Add", net("Tanh", net("Mul", cubic, np.sqrt(2 / np.pi))), 1.0)
    return net("Mul", net("Mul", x, 0.5), gate)


def layer_norm(net, x):
    deviation = net("Sub", x, net("ReduceMean", x, axes=[-1]))
    variance = net("ReduceMean", net("Pow", deviation, 2.0), axes=[-1])
    y = net("Div", deviation, net("Sqrt", net("Add", variance, 1e-5)))
    return net("Add", net("Mul", y, net.normal(6) + 2), net.normal(6))


# Each with an opset that lacks the operator that Skerry makes of it.
SPELLED = {
    "erf_gelu": (17, Net.erf_gelu),
    "tanh_gelu": (17, tanh_gelu),
    "hard_swish": (13, lambda net, x: net("Mul", x, net("HardSigmoid", x, alpha=1 / 6))),
    "layer_norm": (14, layer_norm),
    "bias_gelu": (17, lambda net, x: net("BiasGelu", x, net.normal(6), **MICROSOFT)),
    "grid_sample": (16, lambda net, x: net("GridSample", x, net.normal(1, 6, 6, 2, deviation=0.4))),
}


def model_around(opset, build):
    net = Net(x=(1, 4, 6, 6))
    model = net.model(opset, y=net.conv(build(net, net.conv("x", 4, 4)), 4, 4))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    return model
