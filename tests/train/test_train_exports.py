"""Runs against PyTorch's, on what its two exporters make of tables, bare norms and loops."""

import warnings

import numpy as np
import pytest

import skerry
from train_support import fit, random, reference

pytestmark = pytest.mark.full

X, Y = random(12, 5, 8), random(12, 3)


def export(torch, module, path, dynamo, **options):
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        example = (torch.from_numpy(X[:2]),)
        torch.onnx.export(module.eval(), example, path, dynamo=dynamo, verbose=False, **options)
    return path


def assert_trains_as(torch, module, path, **options):
    folder = path.parent / "run"
    settings = {"optimizer": "sgd", "lr": 0.1, "batch_size": 4, "shuffle": False, "epochs": 3}
    report = fit(path, X, Y, folder, **settings, **options)
    stepper = torch.optim.SGD(module.train().parameters(), 0.1)
    x, y = torch.from_numpy(X), torch.from_numpy(Y)
    for epoch in report["epochs"]:
        losses = []
        for inputs, wanted in zip(x.split(4), y.split(4), strict=True):
            loss = torch.nn.functional.mse_loss(module(inputs), wanted)
            stepper.zero_grad()
            loss.backward()
            stepper.step()
            losses.append(loss.item())
        assert epoch["train_loss"] == pytest.approx(np.mean(losses), rel=1e-4)
    expected = module.eval()(x).detach().numpy()
    np.testing.assert_allclose(reference(folder / "model.onnx", X, 2), expected, atol=1e-4)
    return report


@pytest.mark.parametrize("dynamo", [False, True])
def test_tables_and_norms_without_parameters(torch, tmp_path, dynamo):
    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, self.tied, self.head = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 3)
            self.tied.weight = self.fc.weight if dynamo else self.tied.weight
            self.cls_token = nn.Parameter(torch.zeros(1, 1, 8))
            self.pos_embed = nn.Parameter(torch.randn(1, 6, 8) / 50)
            self.gamma = nn.Parameter(torch.full((8,), 0.1))
            angles = torch.arange(10.0)[:, None] / 100 ** (torch.arange(4) / 4)
            self.register_buffer("pe", torch.cat([angles.sin(), angles.cos()], 1)[None])
            self.register_buffer("anchors", torch.rand(6, 8))
            self.plain = torch.randn(6, 8)
            self.norms = nn.Sequential(
                *(nn.BatchNorm1d(6, affine=False, momentum=0.3), nn.Tanh(), nn.BatchNorm1d(6)),
                *(nn.LayerNorm(8, elementwise_affine=False), nn.Tanh(), nn.LayerNorm(8)),
                *(nn.GroupNorm(2, 6, affine=False), nn.Tanh(), nn.GroupNorm(2, 6)),
                *(nn.Tanh(), nn.GroupNorm(6, 6), nn.Tanh(), nn.InstanceNorm1d(6), nn.Tanh()),
            )

        def forward(self, x):
            h = torch.cat([self.cls_token.expand(x.shape[0], -1, -1), self.fc(x)], 1)
            h = ((h + self.pos_embed).tanh() + self.pe[:, :6]).tanh() + self.anchors
            h = self.tied(h.tanh() + self.plain) * self.gamma
            return self.head(self.norms(h)[:, 0])

    torch.manual_seed(0)
    module = Net()
    report = assert_trains_as(torch, module, export(torch, module, tmp_path / "m.onnx", dynamo))
    assert len(report["parameters"]) == len(list(module.parameters()))


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("is_learned", [False, True])
def test_a_slice_of_a_table_is_told_by_its_record_or_asked_about(
    torch, tmp_path, dynamo, is_learned
):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.fc, table = torch.nn.Linear(8, 3), torch.randn(1, 9, 3)
            self.table = (torch.nn.Parameter if is_learned else torch.nn.Buffer)(table)

        def forward(self, x):
            return (self.fc(x) + self.table[:, :5]).tanh().mean(1)

    module = Net()
    path, flags = export(torch, module, tmp_path / "m.onnx", dynamo), {}
    if not dynamo:
        with pytest.raises(skerry.Error, match=r"does not tell.*--only.*--freeze"):
            fit(path, X, Y, tmp_path / "run")
        flags = {"only": "*"} if is_learned else {"freeze": "onnx::Add_*"}
    assert_trains_as(torch, module, path, **flags)


def test_copies_of_a_fresh_layer_train_apart_under_their_names(torch, tmp_path):
    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
            self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
            self.head = nn.Linear(8, 3)

        def forward(self, x):
            return self.head(self.encoder(x)[:, 0])

    module = Net()
    with warnings.catch_warnings(action="ignore"):
        example = (torch.from_numpy(X[:2]),)
        torch.onnx.export(module.eval(), example, tmp_path / "m.onnx", verbose=False)
    report = assert_trains_as(torch, module, tmp_path / "m.onnx")
    assert {n for n, _ in module.named_parameters() if "norm" in n} <= set(report["parameters"])


@pytest.mark.parametrize("dynamo", [False, True])
def test_a_recurrence_as_a_loop_or_a_scan(torch, tmp_path, dynamo):
    from torch._higher_order_ops import scan
    from torch.jit._script import script

    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b, self.head = nn.Linear(8, 4), nn.Linear(4, 4, False), nn.Linear(4, 3)

        def forward(self, x):
            h, states = torch.zeros(x.size(0), 4), []
            for t in range(x.size(1)):
                h = torch.tanh(self.a(x[:, t]) + self.b(h))
                states.append(h)
            return self.head(torch.stack(states).mean(0))

    class Scanned(Net):
        def forward(self, x):
            def step(h, row):
                h = torch.tanh(self.a(row) + self.b(h))
                return h, h.clone()

            return self.head(scan(step, torch.zeros(x.size(0), 4), x.transpose(0, 1))[1].mean(0))

    module, twin = Net(), Scanned()
    twin.load_state_dict(module.state_dict())
    with warnings.catch_warnings(action="ignore"):
        path = export(torch, twin if dynamo else script(module), tmp_path / "m.onnx", dynamo)
    assert (b"Scan" if dynamo else b"Loop") in path.read_bytes()
    assert_trains_as(torch, module, path)
