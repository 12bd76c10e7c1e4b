"""Classifiers exported by PyTorch for the tests, once, into the cache folder."""

import torch
from torch import nn

from bench import models, networks


class PreActivationBlock(nn.Module):
    """Its first BatchNorm follows a sum, so no convolution before it can absorb it."""

    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU())
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        self.project = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if stride > 1 else None

    def forward(self, x):
        activated = self.activate(x)
        return self.body(activated) + (x if self.project is None else self.project(activated))


def preact_resnet18():
    blocks = [PreActivationBlock(64, 64, 1), PreActivationBlock(64, 64, 1)]
    for width in (128, 256, 512):
        blocks += [PreActivationBlock(width // 2, width, 2), PreActivationBlock(width, width, 1)]
    return nn.Sequential(
        nn.BatchNorm2d(3),
        nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        nn.BatchNorm2d(64),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        *blocks,
        nn.BatchNorm2d(512),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )


def exported(name, exporter, size, symbolic):
    """The model's path. With `symbolic`, its batch and image size are open."""
    stem = f"{name}.{exporter}.{'symbolic' if symbolic else size}"
    path = models.cache_folder() / "tests" / f"torch-{torch.__version__}" / f"{stem}.onnx"
    if not path.exists():
        own = name == "preact_resnet18"
        network = preact_resnet18() if own else networks.torchvision_classifier(name)
        networks.randomize(network, size)
        # torch.export takes a size of 1 to be fixed.
        shape = (2 if symbolic else 1, 3, size, size)
        with models.written_whole(path) as scratch:
            networks.export(network, scratch, shape, dynamo=exporter == "dynamo", symbolic=symbolic)
    return path
