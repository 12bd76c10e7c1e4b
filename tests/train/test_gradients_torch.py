"""Gradients, statistics and optimizers of whole networks, against PyTorch's."""

import io
import warnings

import numpy as np
import onnx
import pytest

from skerry import _core
from support import snr_db

pytestmark = pytest.mark.full


def networks(torch):
    """For each name: a module, the shape of its input, and what to make of its result."""
    import torchvision

    nn = torch.nn

    def recurrent(kind, **options):
        return lambda: (kind(5, 7, 2, batch_first=True, **options), (3, 6, 5), lambda y: y[0])

    def plain(shape, *layers):
        return nn.Sequential(*layers), shape, lambda y: y

    def vision(name, **options):
        make = getattr(torchvision.models, name)
        return lambda: plain((4, 3, 64, 64), make(num_classes=7, **options))

    activations = "ReLU6 LeakyReLU ELU GELU SiLU Mish Hardswish Hardsigmoid Softplus Tanh PReLU"
    return {
        "lenet": lambda: plain(
            (5, 1, 28, 28),
            *(nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(20, 50, 5), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(800, 50), nn.ReLU(), nn.Linear(50, 10), nn.LogSoftmax(1)),
        ),
        "mlp": lambda: plain(
            (6, 9),
            *(
                m
                for n in activations.split()
                for m in (nn.Linear(9, 9), nn.LayerNorm(9), getattr(nn, n)())
            ),
        ),
        "decoder": lambda: plain(
            (2, 4, 6, 5),
            *(nn.ConvTranspose2d(4, 8, 3, 2, 1, 1), nn.GroupNorm(2, 8), nn.PixelShuffle(2)),
            *(nn.Upsample(scale_factor=2, mode="bilinear"), nn.ReflectionPad2d(1)),
            *(nn.Conv2d(2, 3, 3, dilation=2), nn.AvgPool2d(3, 2, 1, ceil_mode=True)),
        ),
        "transformer": lambda: plain(
            (3, 6, 16),
            *(
                nn.TransformerEncoderLayer(16, 4, 24, 0.0, f, batch_first=True)
                for f in ("relu", "gelu")
            ),
        ),
        "rnn": recurrent(nn.RNN),
        "gru": recurrent(nn.GRU, bidirectional=True),
        "lstm": recurrent(nn.LSTM, bidirectional=True),
        "resnet18": vision("resnet18"),
        "mobilenet_v3": vision("mobilenet_v3_small", dropout=0.0),
        "shufflenet": vision("shufflenet_v2_x0_5"),
    }


def prepare(torch, name):
    """A module that gives a loss, its inputs, and a learner of the same."""
    torch.manual_seed(0)
    network, shape, result = networks(torch)[name]()

    class Loss(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, x, target):
            return ((result(self.network(x)) - target) ** 2).mean()

    module, x = Loss(), torch.randn(shape)
    with torch.no_grad():
        inputs = x, torch.randn_like(result(network.eval()(x)))
        for value in module.state_dict().values():  # Or the exporter would merge equal ones
            value += torch.rand_like(value) / 50 if value.is_floating_point() else 0
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        options = {"dynamo": False, "do_constant_folding": False, "opset_version": 17}
        torch.onnx.export(module.eval(), inputs, file, input_names=["x", "target"], **options)
    stored = {tensor.name for tensor in onnx.load_from_string(file.getvalue()).graph.initializer}
    assert stored >= dict(module.named_parameters()).keys()
    learner = _core.Learner(file.getvalue(), list(dict(module.named_parameters())), 2)
    feeds = {"x": inputs[0].numpy(), "target": inputs[1].numpy()}
    return module.train().double(), [value.double() for value in inputs], learner, feeds


@pytest.mark.parametrize(
    "name",
    [
        *("lenet", "mlp", "decoder", "transformer", "rnn", "gru", "lstm"),
        *("resnet18", "mobilenet_v3", "shufflenet"),
    ],
)
def test_gradients_and_statistics(torch, name):
    module, inputs, learner, feeds = prepare(torch, name)
    loss = module(*inputs)
    loss.backward()
    assert learner.differentiate(feeds)[0] == pytest.approx(loss.item(), rel=1e-4)
    gradients = learner.gradients()
    # A bias in front of a normalization has a gradient of zero, and then only rounding is left.
    floor = 1e-6 * max(p.grad.norm().item() for p in module.parameters())
    for key, parameter in module.named_parameters():
        expected = parameter.grad.numpy()
        error = np.linalg.norm(gradients[key] - expected)
        assert error <= 2e-3 * np.linalg.norm(expected) + floor, key
    for key, buffer in module.named_buffers():
        if "running" in key:
            assert snr_db(learner.state()[key], buffer.numpy()) > 80, key


@pytest.mark.parametrize("adamw", [False, True])
def test_optimizers(torch, adamw):
    module, inputs, learner, feeds = prepare(torch, "decoder")
    start = {key: value.copy() for key, value in learner.state().items()}
    if adamw:
        theirs = torch.optim.AdamW(module.parameters(), 0.01, weight_decay=0.1)
    else:
        theirs = torch.optim.SGD(module.parameters(), 0.01, momentum=0.9, weight_decay=0.1)
    ours = _core.Optimizer(learner, adamw, 0.9, weight_decay=0.1, max_gradient_norm=0.2)
    for _ in range(8):
        theirs.zero_grad()
        module(*inputs).backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 0.2)
        theirs.step()
        learner.differentiate(feeds)
        ours.step(0.01)
    for key, parameter in module.named_parameters():
        moved = learner.state()[key] - start[key]
        assert snr_db(moved, parameter.detach().numpy() - start[key]) > 50, key
