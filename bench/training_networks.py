"""What the training benchmark trains."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(20, 50, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 10), nn.LogSoftmax(1)),
    )


def cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1600, 128), nn.ReLU(), nn.Linear(128, 10), nn.Softmax(1)),
    )


def resnet18() -> nn.Module:
    import torchvision

    network: nn.Module = torchvision.models.resnet18()
    for value in network.state_dict().values():  # Or the exporter would merge equal ones
        if value.ndim == 1:
            value += torch.rand_like(value) / 100
    return network


@dataclass(frozen=True)
class Task:
    make: Callable[[], nn.Module]
    batch: tuple[int, int, int, int]
    adamw: bool = False
    momentum: float = 0
    nll: bool = False

    def network(self) -> nn.Module:
        torch.manual_seed(0)
        return self.make()


TASKS = {
    "lenet": Task(lenet, (64, 1, 28, 28), momentum=0.5, nll=True),
    "cnn": Task(cnn, (32, 1, 28, 28), adamw=True),
    "resnet18": Task(resnet18, (16, 3, 224, 224), momentum=0.9),
}
