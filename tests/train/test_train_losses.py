"""Losses, their choice, and the settings of the loop. test_train_torch.py has whole runs."""

import numpy as np
import pytest

import skerry
from cli_support import softmax
from support import run_skerry
from train_support import blobs, command, fit, learns, mlp, model_of, random, reference, weights_of

X, CLASSES = blobs(50, 6)
VALUES = random(50, 3)
BITS = (VALUES > 0).astype(np.float32)


def picked(scores):
    return -scores[np.arange(50), CLASSES].mean()


def bce(p, t):
    return -(t * np.log(p) + (1 - t) * np.log(1 - p)).mean()


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


@pytest.mark.parametrize(
    ("ending", "outputs", "truth", "given", "chosen", "formula"),
    [
        ("Identity", 3, CLASSES, None, "cross-entropy", lambda y: picked(np.log(softmax(y)))),
        (
            "Identity",
            3,
            np.eye(3)[CLASSES],
            None,
            "cross-entropy",
            lambda y: picked(np.log(softmax(y))),
        ),
        ("LogSoftmax", 3, CLASSES, None, "nll", picked),
        ("Softmax", 3, CLASSES, None, "nll", lambda y: picked(np.log(y))),
        ("Identity", 3, VALUES, None, "mse", lambda y: ((y - VALUES) ** 2).mean()),
        ("Identity", 1, VALUES[:, 0], None, "mse", lambda y: ((y - VALUES[:, :1]) ** 2).mean()),
        (
            "Identity",
            3,
            softmax(VALUES),
            None,
            "mse",
            lambda y: ((y - softmax(VALUES)) ** 2).mean(),
        ),
        ("Identity", 3, VALUES, "l1", "l1", lambda y: abs(y - VALUES).mean()),
        ("Identity", 3, BITS, None, "bce", lambda y: bce(sigmoid(y), BITS)),
        ("Sigmoid", 3, BITS, None, "bce", lambda y: bce(y, BITS)),
        ("Sigmoid", 3, CLASSES, None, "bce", lambda y: bce(y, np.eye(3)[CLASSES])),
        ("Identity", 1, BITS[:, 0], None, "bce", lambda y: bce(sigmoid(y), BITS[:, :1])),
    ],
)
def test_the_loss_is_chosen_and_has_its_value(
    tmp_path, ending, outputs, truth, given, chosen, formula
):
    model = mlp(ending, outputs)
    report = fit(model, X, truth, tmp_path, loss=given, lr=0.01, test_data=X, test_truth=truth)
    assert report["loss"] == chosen
    assert learns(report)
    expected = formula(reference(tmp_path / "model.onnx", X).astype(np.float64))
    assert report["epochs"][-1]["test_loss"] == pytest.approx(expected, rel=1e-5)


def test_accuracy_counts_the_last_short_batch(tmp_path):
    report = fit(
        mlp(), X, CLASSES, tmp_path, lr=0, batch_size=16, test_data=X[:19], test_truth=CLASSES[:19]
    )
    right = reference(mlp(), X).argmax(1) == CLASSES
    assert report["epochs"][0]["train_accuracy"] == pytest.approx(right.mean())
    assert report["epochs"][0]["test_accuracy"] == pytest.approx(right[:19].mean())


def linear(ending):
    text = f"g (float[N, 2] x) => (float[N, 2] y) {{ z = MatMul(x, w) y = {ending}(z) }}"
    return model_of(text, w=np.eye(2, dtype=np.float32))


@pytest.mark.parametrize(
    ("ending", "truth", "expected"),
    [("Identity", [1], 2e4), ("Softmax", [1], 2e4), ("Sigmoid", [[0.0, 1.0]], 1e4)],
)
def test_large_logits_give_a_finite_loss_and_a_gradient(tmp_path, ending, truth, expected):
    report = fit(
        linear(ending), np.float32([[1e4, -1e4]]), truth, tmp_path, optimizer="sgd", lr=1e-9
    )
    assert report["epochs"][0]["train_loss"] == pytest.approx(expected)
    assert learns(report)


def test_bce_has_its_gradient_at_a_logit_of_zero(tmp_path):
    model = model_of(
        "g (float[N, 1] x) => (float[N, 1] y) { y = MatMul(x, w) }", w=np.float32([[0]])
    )
    fit(model, np.float32([[1]]), [0], tmp_path, optimizer="sgd", lr=1, epochs=1)
    assert weights_of(tmp_path / "model.onnx")["w"].item() == -0.5


def test_softmax_before_cross_entropy_gets_a_warning_with_its_cost_and_cure(tmp_path):
    with pytest.warns(UserWarning, match=r"softmax again.*below 0\.551.*--loss nll"):
        twice = fit(
            mlp("Softmax"), X, CLASSES, tmp_path / "a", loss="cross-entropy", lr=0.1, epochs=20
        )
    once = fit(mlp("Softmax"), X, CLASSES, tmp_path / "b", loss="nll", lr=0.1, epochs=20)
    assert once["epochs"][-1]["train_loss"] < 0.551 < twice["epochs"][-1]["train_loss"] < 0.6


@pytest.mark.parametrize("axis", [1, 2])
def test_a_class_for_each_place(tmp_path, axis):
    ending = "Identity" if axis == 2 else "Transpose<perm=[0, 2, 1]>"
    text = f"g (float[N, 5, 6] x) => (float[N, A, B] y) {{ z = MatMul(x, w) y = {ending}(z) }}"
    x, truth = X.reshape(10, 5, 6), CLASSES.reshape(10, 5)
    report = fit(model_of(text, w=(6, 3)), x, truth, tmp_path, test_data=x, test_truth=truth)
    assert report["loss"] == "cross-entropy"
    right = reference(tmp_path / "model.onnx", x).argmax(axis) == truth
    assert report["epochs"][-1]["test_accuracy"] == pytest.approx(right.mean())


def test_a_class_of_a_place_that_is_out_of_range_names_its_sample(tmp_path):
    model = model_of("g (float[N, 5, 6] x) => (float[N, 5, 3] y) { y = MatMul(x, w) }", w=(6, 3))
    truth = CLASSES.reshape(10, 5).copy()
    truth[7, 2] = 255
    with pytest.raises(skerry.Error, match=r"\[7\]' holds the class 255, but .* from 0 to 2"):
        fit(model, X.reshape(10, 5, 6), truth, tmp_path)


@pytest.mark.parametrize(("name", "status"), [("s{0}", 0), ("mask{1}", 0), ("s{1}", 1)])
def test_truth_files_whose_names_are_out_of_step_are_refused(tmp_path, name, status):
    start = command(tmp_path, mlp(), X, VALUES)[:2]
    for folder, pattern, rows in (("x", "s{0}", X), ("y", name, VALUES)):
        (tmp_path / folder).mkdir()
        for i in range(4):
            np.save(tmp_path / folder / pattern.format(i, i + 1), rows[i])
    flags = ["--data", tmp_path / "x", "--truth", tmp_path / "y", "--loss", "mse"]
    done = run_skerry(*start, *flags, "-o", tmp_path / "out", status=status)
    assert ("has the name of another sample" in done.stderr) == bool(status)


def test_values_in_a_text_file_are_pointed_to_npy(tmp_path):
    np.savetxt(tmp_path / "y.csv", VALUES[:, 0])
    start = command(tmp_path, mlp(outputs=1), X, VALUES)[:-1]
    done = run_skerry(*start, tmp_path / "y.csv", "-o", tmp_path / "out", status=1)
    assert "save them as .npy" in done.stderr


def test_accumulated_batches_equal_one_large_batch(tmp_path):
    settings = {"optimizer": "sgd", "momentum": 0.9, "clip": 0.5}
    fit(mlp(), X, CLASSES, tmp_path / "a", batch_size=21, **settings)
    fit(mlp(), X, CLASSES, tmp_path / "b", batch_size=7, accumulate=3, **settings)
    for name, value in weights_of(tmp_path / "a/model.onnx").items():
        np.testing.assert_allclose(weights_of(tmp_path / "b/model.onnx")[name], value, atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 17, 64, 1000])
def test_an_epoch_takes_each_sample_once(tmp_path, count):
    # Each visit moves one row of the table by a fixed step.
    text = "g (int64[N] x) => (float[N, 1] y) { y = Gather(table, x) }"
    model = model_of(text, table=np.zeros((count, 1), np.float32))
    truth = np.full(count, 100, np.float32)
    fit(model, np.arange(count), truth, tmp_path, loss="l1", optimizer="sgd", lr=1, batch_size=1)
    assert (weights_of(tmp_path / "model.onnx")["table"] == 2).all()


def test_several_outputs_need_a_flag(tmp_path):
    text = "g (float[N, 6] x) => (float[N, 3] y, float[N, 3] p) { y = MatMul(x, w) p = Softmax(y) }"
    model = model_of(text, w=(6, 3))
    with pytest.raises(skerry.Error, match=r"'y'.*'p'.*--loss-output"):
        fit(model, X, CLASSES, tmp_path)
    assert learns(fit(model, X, CLASSES, tmp_path, loss_output="p"))
    assert len(skerry.InferenceSession(tmp_path / "model.onnx").get_outputs()) == 2


@pytest.mark.parametrize(
    ("truth", "flags", "status", "message"),
    [
        (
            CLASSES,
            ["--loss", "mse"],
            1,
            "shape, [50, 3]; for class labels give --loss cross-entropy",
        ),
        (CLASSES + 1, [], 1, "x.npy[2]' the class 3, but the model's 3 classes go from 0 to 2"),
        (CLASSES[:49], [], 1, "49 samples, but the data has 50"),
        (VALUES[:49], [], 1, "49 samples, but the data has 50"),
        (VALUES, ["--loss", "bce"], 1, "needs a truth from 0 to 1"),
        (softmax(VALUES), ["--loss", "cross-entropy"], 1, "is not one-hot"),
        (CLASSES, ["--loss", "nll"], 1, "for logits give --loss cross-entropy"),
        (CLASSES, ["--momentum", "0.9"], 1, "--momentum is for --optimizer sgd"),
        (CLASSES, ["--test-truth", "y.npy"], 1, "--test-truth needs --test-data"),
        (CLASSES, ["--test-data", "x.npy"], 1, "give --test-truth"),
        (CLASSES, ["--loss", "hinge"], 2, "one of cross-entropy, nll, mse, l1, bce"),
        (CLASSES, ["--lr", "nan"], 2, "--lr needs a number"),
        (CLASSES, ["--batch-size", "0"], 2, "--batch-size needs a whole number from 1"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, truth, flags, status, message):
    monkeypatch.chdir(tmp_path)
    done = run_skerry(
        *command(tmp_path, mlp(), X, truth), "-o", tmp_path / "out", *flags, status=status
    )
    assert message in done.stderr
    assert not list(tmp_path.glob("out/*"))
