"""Training artifacts and checkpoints, both ways, against ONNX Runtime Training 1.19.2."""

import itertools
import platform

import numpy as np
import onnx
import onnxruntime
import pytest

from artifact_driver import call, generate, train
from artifact_models import ATTENTION, BEYOND_THE_RUNTIME, DENSE, DROPOUT, RESIDUAL, recurrent
from examples.train_from_artifacts import prepare
from support import shared_data

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="it has no wheel for this CPU"),
]

RUNTIME, SKERRY = "onnxruntime", "skerry"


class Trial:
    def __init__(self, folder, model, batches, **request):
        self.folder = folder
        self.request = {"loss": "CrossEntropyLoss", "optimizer": "AdamW"} | request
        self.batches = batches
        self.runs = itertools.count()
        onnx.save(model, folder / "model.onnx")

    def train(self, maker, trainer, steps=slice(None), **options):
        """What `trainer` finds with the artifacts of `maker`. It leaves files in `self.last`."""
        artifacts = self.folder / maker
        if not artifacts.exists():
            call(
                maker, generate, model=self.folder / "model.onnx", folder=artifacts, **self.request
            )
        data = self.folder / "data.npz"
        np.savez(data, **{name: array[steps] for name, array in self.batches.items()})
        self.last = self.folder / f"run{next(self.runs)}"
        return call(trainer, train, folder=artifacts, data=data, result=self.last, **options)

    def exported_output(self):
        session = onnxruntime.InferenceSession(self.last / "model.onnx")
        return session.run(["output"], {session.get_inputs()[0].name: self.batches["x"][0]})[0]


def trial_of(network, folder, loss="CrossEntropyLoss", **request):
    frozen = list(network.frozen)
    return Trial(
        folder, network.model(), network.batches(loss), loss=loss, frozen=frozen, **request
    )


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(found[name], value, rtol=1e-4, atol=2e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], value, err_msg=name)


def assert_same_every_way(trial, **options):
    expected = trial.train(RUNTIME, RUNTIME, **options)
    output = trial.exported_output()
    for maker, trainer in [(RUNTIME, SKERRY), (SKERRY, RUNTIME), (SKERRY, SKERRY)]:
        assert_same(trial.train(maker, trainer, **options), expected)
        np.testing.assert_allclose(trial.exported_output(), output, rtol=1e-4, atol=2e-5)


@pytest.mark.filterwarnings("ignore:.*softmax twice")
def test_the_example_has_the_runtimes_losses_for_20_steps(tmp_path):
    prepare.write_data(shared_data("mnist"), tmp_path)
    batches = {
        "x": np.fromfile(tmp_path / "x_train.bin", "<f4", 640 * 784).reshape(20, 32, 1, 28, 28),
        "y": np.fromfile(tmp_path / "y_train.bin", "<i8", 640).reshape(20, 32),
    }
    trial = Trial(tmp_path, prepare.network(), batches, additional_output_names=["output"])
    expected = trial.train(RUNTIME, RUNTIME)["losses"]
    assert expected[-1] < expected[0] - 0.1
    for maker, trainer in [(RUNTIME, SKERRY), (SKERRY, RUNTIME), (SKERRY, SKERRY)]:
        losses = trial.train(maker, trainer)["losses"]
        print(f"{trainer} on artifacts of {maker}: off by {np.abs(losses - expected).max():.1e}")
        np.testing.assert_allclose(losses, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("loss", "optimizer"),
    [
        ("CrossEntropyLoss", "SGD"),
        ("MSELoss", "AdamW"),
        ("BCEWithLogitsLoss", "SGD"),
        ("L1Loss", "AdamW"),
    ],
)
def test_each_loss_and_optimizer_with_a_schedule(tmp_path, loss, optimizer):
    trial = trial_of(DENSE, tmp_path, loss, optimizer=optimizer, additional_output_names=["output"])
    assert_same_every_way(trial, schedule=[2, 7, 0.05])


@pytest.mark.parametrize(
    "network",
    [RESIDUAL, ATTENTION, recurrent("LSTM", 4), recurrent("GRU", 3)],
    ids=["residual", "attention", "lstm", "gru"],
)
def test_networks(tmp_path, network):
    assert_same_every_way(trial_of(network, tmp_path, optimizer="SGD"), rate=0.1)


@pytest.mark.parametrize("name", BEYOND_THE_RUNTIME)
def test_the_runtime_trains_what_it_could_not_generate(tmp_path, name):
    trial = trial_of(BEYOND_THE_RUNTIME[name], tmp_path, optimizer="SGD")
    found = trial.train(SKERRY, RUNTIME, rate=0.1)
    assert all(value.any() for key, value in found.items() if "gradient" in key)
    assert_same(trial.train(SKERRY, SKERRY, rate=0.1), found)


def test_clipping_and_weight_decay(tmp_path):
    trial = trial_of(DENSE, tmp_path, optimizer={"weight_decay": 0.5, "eps": 0.01})
    assert_same(trial.train(RUNTIME, SKERRY, rate=0.1), trial.train(RUNTIME, RUNTIME, rate=0.1))


@pytest.mark.parametrize(("maker", "trainer"), [(RUNTIME, SKERRY), (SKERRY, RUNTIME)])
def test_dropout_drops_its_share_in_training(tmp_path, maker, trainer):
    trial = Trial(tmp_path, DROPOUT.model(), DROPOUT.batches(steps=1, size=1))
    unused = ~trial.train(maker, trainer)["first gradient of w2"].any(axis=1)
    assert 0.15 < unused.mean() < 0.35  # 4.6 standard deviations


@pytest.mark.parametrize("optimizer", ["AdamW", "SGD"])
def test_each_resumes_the_others_checkpoint(tmp_path, optimizer):
    trial = trial_of(RESIDUAL, tmp_path, optimizer=optimizer)

    def in_halves(first, second):
        trial.train(RUNTIME, first, slice(3))
        return trial.train(RUNTIME, second, slice(3, 6), checkpoint=trial.last / "checkpoint")

    expected = in_halves(RUNTIME, RUNTIME)
    assert (expected["property note"], expected["property steps"]) == ("ünï", 3)
    assert_same(in_halves(RUNTIME, SKERRY), expected)
    assert_same(in_halves(SKERRY, RUNTIME), expected)
