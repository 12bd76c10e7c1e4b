"""Whole runs against PyTorch's, on models as it exports them for a batch of 1."""

import io
import logging
import math
import warnings

import numpy as np
import pytest

from support import snr_db
from train_support import fit, random, weights_of

pytestmark = pytest.mark.full


def network(torch, name):
    """A module, and the shape of one sample."""
    nn = torch.nn

    class Then(nn.Module):
        def __init__(self, inner, after):
            super().__init__()
            self.inner, self.after = inner, after

        def forward(self, x):
            return self.after(self.inner(x))

    torch.manual_seed(0)
    if name == "cnn":
        layers = [nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU()]
        layers += [nn.Conv2d(4, 4, 3, bias=False), nn.BatchNorm2d(4), nn.Upsample(size=(6, 6))]
        body, width = Then(nn.Sequential(*layers), lambda y: y.view(y.size(0), -1)), 144
        return nn.Sequential(body, nn.Linear(width, 3)), (2, 8, 8)
    if name == "lstm":
        inner = nn.LSTM(8, 4, 2, batch_first=True, bidirectional=True)
        body = Then(inner, lambda y: y[0][:, -1])
    else:
        inner = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
        body = Then(inner, lambda y: y.mean(1))
    return nn.Sequential(body, nn.Linear(8, 3)), (5, 8)


def factor(schedule, step, warmup, total):
    if step < warmup:
        return step / warmup
    spent = (step - warmup) / (total - warmup)
    return {"constant": 1, "linear": 1 - spent, "cosine": (1 + math.cos(math.pi * spent)) / 2}[
        schedule
    ]


@pytest.mark.parametrize(
    ("name", "loss", "optimizer", "schedule"),
    [
        ("cnn", "cross-entropy", "adamw", "cosine"),
        ("cnn", "l1", "sgd", "constant"),
        ("lstm", "bce", "adamw", "linear"),
        ("transformer", "mse", "sgd", "linear"),
    ],
)
def test_a_run_ends_at_pytorchs_weights(torch, tmp_path, caplog, name, loss, optimizer, schedule):
    caplog.set_level(logging.INFO, "skerry")
    module, shape = network(torch, name)
    x = random(22, *shape)
    truth = {"cross-entropy": np.arange(22) % 3, "bce": np.float32(random(22, 3) > 0)}.get(
        loss, random(22, 3)
    )
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        options = {"dynamo": False, "do_constant_folding": False, "opset_version": 17}
        torch.onnx.export(module.eval(), torch.from_numpy(x[:1]), file, **options)
    settings = {"lr": 0.01, "weight_decay": 0.1} | ({"momentum": 0.8} if optimizer == "sgd" else {})
    loop = {"schedule": schedule, "warmup": 2, "clip": 0.5, "batch_size": 8, "epochs": 3}
    report = fit(
        file.getvalue(),
        x,
        truth,
        tmp_path,
        loss=loss,
        optimizer=optimizer,
        shuffle=False,
        **settings,
        **loop,
    )
    assert "passes of" not in caplog.text

    functions = torch.nn.functional
    criterion = {
        "cross-entropy": functions.cross_entropy,
        "l1": functions.l1_loss,
        "mse": functions.mse_loss,
        "bce": functions.binary_cross_entropy_with_logits,
    }[loss]
    kind = torch.optim.SGD if optimizer == "sgd" else torch.optim.AdamW
    stepper = kind(module.train().parameters(), **settings)
    rates = torch.optim.lr_scheduler.LambdaLR(stepper, lambda step: factor(schedule, step, 2, 9))
    for epoch in report["epochs"]:
        total = 0
        for first in range(0, 22, 8):
            inputs, wanted = (torch.from_numpy(a[first : first + 8]) for a in (x, truth))
            value = criterion(module(inputs), wanted)
            stepper.zero_grad()
            value.backward()
            torch.nn.utils.clip_grad_norm_(module.parameters(), 0.5)
            stepper.step()
            rates.step()
            total += value.item() * len(inputs)
        assert epoch["train_loss"] == pytest.approx(total / 22, rel=1e-4)
    assert sorted(report["parameters"]) == sorted(dict(module.named_parameters()))
    ours = weights_of(tmp_path / "model.onnx")
    for key, value in module.state_dict().items():
        if value.is_floating_point():
            assert snr_db(ours[key], value.numpy()) > 70, key
