"""`skerry train` uses all that artifacts hold, and all of the data."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import artifact_driver
import skerry
from artifact_driver import call, train
from artifact_models import DENSE, RESIDUAL, Network
from skerry.training import api
from skerry.training.artifacts import LossType, OptimType, generate_artifacts
from train_support import random, reference, weights_of

RUN = {"batch_size": 5, "shuffle": False, "threads": 1}


def model_for(network, batch):
    model = network.model()
    for value in (*model.graph.input, *model.graph.output) if batch else ():
        value.type.tensor_type.shape.dim[0].dim_value = batch
    return model


def generate(folder, network, loss="CrossEntropyLoss", optimizer="AdamW", batch=None):
    model = model_for(network, batch)
    names = list(network.weights), list(network.frozen)
    generate_artifacts(model, *names, LossType[loss], OptimType[optimizer], folder)
    return folder


def steps(folder, x, y, save=False):
    """Takes a step on each batch with `Module`, and gives the state."""
    state = api.CheckpointState.load_checkpoint(folder / "checkpoint")
    module = api.Module(folder / "training_model.onnx", state)
    optimizer = api.Optimizer(folder / "optimizer_model.onnx", module)
    for batch in zip(x, y, strict=True):
        module(*batch)
        optimizer.step()
        module.lazy_reset_grad()
    if save:
        api.CheckpointState.save_checkpoint(state, folder / "checkpoint", True)
    return state


def assert_weights(folder, expected):
    for name, parameter in api.CheckpointState.load_checkpoint(folder / "checkpoint").parameters:
        assert_allclose(parameter.data, expected(name), atol=2e-6, err_msg=name)


@pytest.fixture
def begun(tmp_path):
    """Artifacts after six steps of AdamW, and the batches of those."""
    x, y = DENSE.batches().values()
    steps(generate(tmp_path / "artifacts", DENSE), x, y, save=True)
    return tmp_path / "artifacts", x, y


def test_the_optimizer_goes_on_from_the_artifacts_state(tmp_path, begun):
    folder, x, y = begun
    run = (folder, x.reshape(30, 4), y.ravel(), tmp_path / "out")
    skerry.train(*run, epochs=1, **RUN)
    skerry.train(*run, epochs=2, resume=True, **RUN)
    state = steps(folder, [*x, *x], [*y, *y])
    assert_weights(tmp_path / "out", lambda name: state.parameters[name].data)


@pytest.mark.full
def test_onnx_runtime_goes_on_from_that_state_alike(tmp_path, begun):
    folder, x, y = begun
    skerry.train(folder, x.reshape(30, 4), y.ravel(), tmp_path / "out", epochs=1, **RUN)
    np.savez(data := tmp_path / "data.npz", x=x, y=y)
    expected = call("onnxruntime", train, folder=folder, data=data, result=tmp_path / "theirs")
    assert_weights(tmp_path / "out", lambda name: expected[f"weight {name}"])


def test_a_schedule_counts_only_the_runs_own_updates(tmp_path, begun):
    folder, x, y = begun
    run = (folder, x.reshape(30, 4), y.ravel(), tmp_path / "out")
    report = skerry.train(*run, epochs=2, schedule="linear", **RUN)
    assert [e["lr"] for e in report["epochs"]] == pytest.approx([7e-3 / 12, 1e-3 / 12], rel=1e-4)


def test_the_state_of_another_optimizer_is_not_dropped_unasked(tmp_path, begun):
    folder, x, y = begun
    sgd = generate(tmp_path / "sgd", DENSE, optimizer="SGD") / "optimizer_model.onnx"
    sgd.replace(folder / "optimizer_model.onnx")
    run = (folder, x.reshape(30, 4), y.ravel(), tmp_path / "out")
    with pytest.raises(skerry.Error, match=r"state of adamw.*--optimizer"):
        skerry.train(*run, epochs=1, **RUN)
    skerry.train(*run, epochs=1, optimizer="sgd", **RUN)
    assert len(skerry.train(*run, epochs=2, resume=True, **RUN)["epochs"]) == 2


def test_resuming_from_other_artifacts_is_refused(tmp_path, begun):
    folder, x, y = begun
    x = x.reshape(30, 4)
    many, classes = np.tile(x, (3, 1)), np.tile(y.ravel(), 3)
    skerry.train(folder, many, classes, tmp_path / "out", epochs=1, **RUN)
    many[-1] += 1
    with pytest.raises(skerry.Error, match=r"cannot resume.*a sample"):
        skerry.train(folder, many, classes, tmp_path / "out", resume=True, **RUN)


def test_a_half_precision_weight_is_not_frozen_unasked(tmp_path):
    body = "wide = Cast <to = 1> (w) h = MatMul (x, wide) output = MatMul (h, v)"
    network = Network((4,), body, {"w": np.float16(random(4, 4)), "v": (4, 3)})
    with pytest.raises(skerry.Error, match=r"'w' is float16.*frozen_params"):
        generate(tmp_path, network)


def shaped(batch):
    """It has its batch size written into a Reshape."""
    body = "h = Gemm (x, w1, b1) t = Reshape (h, shape) output = Gemm <transB = 1> (t, w2, b2)"
    return Network((4,), body, DENSE.weights, {"shape": np.array([batch, 6])})


def sliced(batch):
    """No rewrite makes it take more samples, nor fewer."""
    body = """h = Gemm (x, w1, b1) t = Gather (h, rows) output = Gemm <transB = 1> (t, w2, b2)"""
    body = body if batch > 0 else body.replace("Gather (h, rows)", "Identity (h)")
    return Network((4,), body, DENSE.weights, {"rows": np.arange(batch)} if batch > 0 else {})


@pytest.mark.parametrize("count", [13, 3])
@pytest.mark.parametrize("loss", ["CrossEntropyLoss", "MSELoss"])
@pytest.mark.parametrize("make", [lambda _: RESIDUAL, shaped, sliced], ids=["norm", "shape", "cut"])
def test_a_fixed_batch_uses_the_last_samples(tmp_path, make, loss, count):
    x = random(count, *make(5).sample)
    y = np.arange(count) % 3 if loss == "CrossEntropyLoss" else random(count, 3)
    reports = []
    for name, batch in (("fixed", 5), ("open", None)):
        folder = generate(tmp_path / f"{name}-artifacts", make(batch or -1), loss, "SGD", batch)
        more = {"test_data": x[:7], "test_truth": y[:7], "epochs": 2, "lr": 0.1}
        reports.append(skerry.train(folder, x, y, tmp_path / name, **more, **RUN))
    assert reports[0]["samples"] == count
    for ours, theirs in zip(*(report["epochs"] for report in reports), strict=True):
        for key in ("train_loss", "train_accuracy", "test_loss", "test_accuracy"):
            assert (ours[key] or 0) == pytest.approx(theirs[key] or 0, rel=1e-4), key
    names = ("fixed", "open")
    fixed, free = (weights_of(tmp_path / name / "model.onnx") for name in names)
    for name in make(5).weights:
        assert_allclose(fixed[name], free[name], atol=1e-5)
    batch = np.resize(x, (5, *x.shape[1:]))
    assert_allclose(*(reference(tmp_path / n / "model.onnx", batch) for n in names), atol=1e-5)


@pytest.mark.full
def test_a_fixed_batch_of_onnx_runtimes_own_artifacts(tmp_path):
    """Against ONNX Runtime's step on the same three samples, with an open batch."""
    x, y = random(3, *RESIDUAL.sample), np.arange(3)
    for name, batch in (("fixed", 5), ("open", None)):
        onnx.save(model_for(RESIDUAL, batch), model := tmp_path / f"{name}.onnx")
        request = {"loss": "CrossEntropyLoss", "optimizer": "SGD", "frozen": list(RESIDUAL.frozen)}
        request |= {"model": model, "folder": tmp_path / name}
        call("onnxruntime", artifact_driver.generate, **request)
    skerry.train(tmp_path / "fixed", x, y, tmp_path / "out", epochs=1, lr=0.1, **RUN)
    np.savez(data := tmp_path / "data.npz", x=[x], y=[y])
    theirs = {"folder": tmp_path / "open", "result": tmp_path / "theirs", "rate": 0.1}
    expected = call("onnxruntime", train, data=data, **theirs)
    assert_weights(tmp_path / "out", lambda name: expected[f"weight {name}"])
