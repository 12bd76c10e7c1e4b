"""Which array of an archive is the truth, and which axis and output hold the classes."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import skerry
from cli_support import json_of, softmax
from lab_support import lab_command, lab_fixture  # noqa: F401
from support import run_skerry
from train_support import blobs, command, mlp, model_of, random, reference

X = random(24, 5, 5)
RESHAPED = "f = Flatten(x) z = MatMul(f, wide) y = Reshape(z, square)"
# The body of a model whose output is [N, 5, 5], and the axis that has its classes.
ENDINGS = {
    "linear": ("z = MatMul(x, w) y = Add(b, z)", 2),
    "linear, transposed": ("z = MatMul(x, w) y = Transpose<perm=[0, 2, 1]>(z)", 1),
    "weights first": ("y = MatMul(w, x)", 1),
    "rows": ("r = Reshape(x, rows) z = Gemm(r, w, b) y = Reshape(z, square)", 2),
    "convolution": ("z = Conv(x, filters) y = Relu(z)", 1),
    "convolution, transposed": ("z = Conv(x, filters) y = Transpose<perm=[0, 2, 1]>(z)", 2),
    "residual": ("z = MatMul(x, w) y = Add(x, z)", 2),
}


def square_model(body):
    weights = {"w": (5, 5), "b": (5,), "filters": (5, 5, 1), "wide": (25, 25)}
    weights |= {"rows": [-1, 5], "square": [-1, 5, 5]}
    used = {name: value for name, value in weights.items() if f"{name}," in body.replace(")", ",")}
    return model_of(f"g (float[N, 5, 5] x) => (float[N, 5, 5] y) {{ {body} }}", **used)


def own_classes(model, axis):
    """What ONNX Runtime answers for X, and the cross entropy of that as the truth."""
    scores = np.moveaxis(reference(model, X), axis, -1)
    return scores.argmax(-1), pytest.approx(-np.log(softmax(scores).max(-1)).mean(), rel=1e-4)


def first_epoch(start, folder, *flags):
    report = json_of(*start, *flags, "--epochs=1", "--lr=1e-9", "--threads=1", "-o", folder / "out")
    return report["epochs"][0]


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_last_layer_tells_the_class_axis(tmp_path, ending):
    body, axis = ENDINGS[ending]
    truth, loss = own_classes(square_model(body), axis)
    start = command(tmp_path, square_model(body), X, truth)
    assert first_epoch(start, tmp_path)["train_loss"] == loss
    result = json_of("eval", *start[1:])
    assert (result["samples"], result["top1"], result["loss"]) == (24, 1, loss)


@pytest.mark.parametrize("axis", [1, 2, -1])
def test_an_axis_that_nothing_tells_must_be_given(tmp_path, axis):
    model = square_model(RESHAPED)
    truth, loss = own_classes(model, axis)
    start = command(tmp_path, model, X, truth)
    for arguments in ([*start, "-o", tmp_path / "no"], ["eval", *start[1:]]):
        assert "--class-axis 1 or --class-axis 2" in run_skerry(*arguments, status=1).stderr
    assert json_of("eval", *start[1:], "--class-axis", axis)["loss"] == loss
    assert first_epoch(start, tmp_path, "--class-axis", axis)["train_loss"] == loss
    report = skerry.train(model, X, truth, tmp_path / "py", class_axis=axis, epochs=1, lr=1e-9)
    assert report["epochs"][0]["train_loss"] == loss


def test_a_run_resumes_only_on_its_class_axis(tmp_path):
    start = command(tmp_path, square_model(RESHAPED), X, X.argmax(-1))
    first_epoch(start, tmp_path, "--class-axis=2")
    again = [*start, "--class-axis=1", "--resume", "-o", tmp_path / "out"]
    assert "differs from its run: --class-axis" in run_skerry(*again, status=1).stderr


def test_the_class_axis_of_sequences_that_differ_in_length(tmp_path):
    model = model_of("g (float[N, T, 5] x) => (float[N, T, 5] y) { y = MatMul(x, w) }", w=(5, 5))
    onnx.save(model, tmp_path / "m.onnx")
    for folder in "xy":
        (tmp_path / folder).mkdir()
    for i, length in enumerate([3, 5, 7]):
        x = random(1, length, 5)
        np.save(tmp_path / f"x/{i}.npy", x)
        np.save(tmp_path / f"y/{i}.npy", reference(model, x).argmax(-1))
    flags = [tmp_path / "m.onnx", "--data", tmp_path / "x", "--truth", tmp_path / "y"]
    assert first_epoch(["train", *flags], tmp_path)["train_accuracy"] == 1
    assert json_of("eval", *flags)["top1"] == 1


@pytest.mark.parametrize(
    ("body", "flags", "words"),
    [
        (RESHAPED, ["--class-axis=0"], "no axis of scores in the output [N, 5, 5]"),
        (RESHAPED, ["--class-axis=3"], "no axis of scores"),
        (RESHAPED, ["--class-axis=1", "--loss=mse"], "not for --loss mse"),
        ("z = MatMul(x, w) y = Softmax(z)", ["--class-axis=1"], "softmax along axis 2"),
    ],
)
def test_a_class_axis_that_cannot_be_right(tmp_path, body, flags, words):
    start = command(tmp_path, square_model(body), X, X.argmax(-1))
    assert words in run_skerry(*start, *flags, "-o", tmp_path / "out", status=1).stderr


def two_outputs(tmp_path, first, second):
    """Arguments for a model whose second output alone gives the truth."""
    text = f"""g (float[N, 6] x) => (float[N, 8] {first}, float[N, 3] {second}) {{
        {first} = MatMul(x, v) {second} = MatMul({first}, w) }}"""
    x, v, w = random(20, 6), random(6, 8), random(8, 3)
    return ["eval", *command(tmp_path, model_of(text, v=v, w=w), x, (x @ v @ w).argmax(1))[1:]]


@pytest.mark.parametrize("names", [("features", "out"), ("out", "logits"), ("aux_logits", "y")])
def test_names_tell_which_output_has_the_scores(tmp_path, names):
    assert json_of(*two_outputs(tmp_path, *names))["top1"] == 1


def test_eval_does_not_guess_among_outputs(tmp_path):
    arguments = two_outputs(tmp_path, "a", "b")
    assert "--score-output" in run_skerry(*arguments, status=1).stderr
    assert json_of(*arguments, "--score-output=b")["top1"] == 1
    (tmp_path / "labels.txt").write_text("ant\nbee\ncat\n")
    assert json_of(*arguments, "--labels", tmp_path / "labels.txt")["top1"] == 1


@pytest.mark.parametrize("verb", ["eval", "train", "quantize"])
def test_an_archive_with_two_truths_is_refused(tmp_path, verb):
    x, y = blobs(12, 6)
    model, _, data = command(tmp_path, mlp(), x, y)[1:4]
    np.savez(tmp_path / "t.npz", y=y, labels=y[::-1])
    start = [verb, model, "--samples" if verb == "quantize" else "--data", data]
    start += [] if verb == "eval" else ["-o", tmp_path / "out"]
    error = run_skerry(*start, "--truth", tmp_path / "t.npz", status=1).stderr
    assert "y, labels could each be the truth" in error
    run_skerry(*start, "--truth", tmp_path / "t.npz:y")


def sequence_task(tmp_path):
    """Arguments up to the truth, and a class for each step."""
    model = model_of("g (float[N, 5, 5] x) => (float[N, 5, 3] y) { y = MatMul(x, w) }", w=(5, 3))
    truth, loss = own_classes(model, 2)
    return command(tmp_path, model, X, truth)[:-1], truth, loss


@pytest.mark.parametrize("other", ["target_mask", "label_lengths", "y_old"])
def test_only_the_documented_names_are_a_truth(tmp_path, other):
    start, truth, loss = sequence_task(tmp_path)
    np.savez(tmp_path / "t.npz", y=truth, **{other: np.ones_like(truth)})
    assert first_epoch([*start, tmp_path / "t.npz"], tmp_path)["train_loss"] == loss

    np.savez(tmp_path / "t.npz", answers=truth, **{other: np.ones_like(truth)})
    done = run_skerry(*start, tmp_path / "t.npz", "-o", tmp_path / "no", status=1)
    assert "none has a truth's name" in done.stderr


def test_an_archive_with_two_maps_of_classes_is_refused(tmp_path):
    start, truth, _ = sequence_task(tmp_path)
    np.savez(tmp_path / "t.npz", y=truth, target=truth * 0)
    done = run_skerry(*start, tmp_path / "t.npz", "-o", tmp_path / "no", status=1)
    assert "y, target could each be the truth" in done.stderr


def test_a_folder_of_archives_as_the_truth(tmp_path):
    start, truth, loss = sequence_task(tmp_path)
    (tmp_path / "t").mkdir()
    for i, classes in enumerate(truth):
        np.savez(tmp_path / f"t/{i}.npz", labels=classes, label_mask=np.ones_like(classes))
    assert first_epoch([*start, tmp_path / "t"], tmp_path)["train_loss"] == loss


def test_a_sweep_passes_on_the_class_axis(lab):
    model = square_model(RESHAPED)
    command(Path(), model, X, own_classes(model, 2)[0])
    files = 'data = "x.npy"\ntruth = "y.npy"\n'
    Path("sweep.toml").write_text(
        f'models = "start.onnx"\nclass_axis = 2\nscore_output = "y"\n{files}'
        f"[bench]\nruns = 1\n[train]\n{files}epochs = 1\nlr = 1e-9\n"
    )
    lab_command("sweep", "sweep.toml")
    assert json.loads(Path("sweep-results/results.json").read_text())["rows"][0]["top1"] == 1


@pytest.mark.parametrize("verb", [["quantize"], ["compile", "--target=cortex-m4"]], ids=str)
def test_quantizing_measures_accuracy_along_the_class_axis(tmp_path, verb):
    model = square_model(RESHAPED)
    truth = own_classes(model, 2)[0]
    _, path, _, *files = command(tmp_path, model, X, truth)
    start = [*verb, path, "--samples", *files, "-o", tmp_path / "out"]
    assert "--class-axis 1 or --class-axis 2" in run_skerry(*start, status=1).stderr
    result = json_of(*start, "--class-axis=2")
    findings = result.get("quantization", result)
    quantized = tmp_path / "out" if verb == ["quantize"] else tmp_path / "out/model.qdq.onnx"
    kept = np.mean(reference(onnx.load(quantized), X, rows=1).argmax(2) == truth)
    assert findings["float_accuracy"] == 1
    report = skerry.quantize(model, X, tmp_path / "py.onnx", truth=truth, class_axis=-1)
    assert report["float_accuracy"] == 1
    assert findings["quantized_accuracy"] == pytest.approx(kept, abs=0.02)


def test_eval_refuses_maps_that_cannot_follow_a_crop(tmp_path):
    text = "g (float[N, 3, 4, 4] x) => (float[N, 2, 4, 4] y) { y = Conv<pads=[1,1,1,1]>(x, w) }"
    onnx.save(model_of(text, w=(2, 3, 3, 3)), tmp_path / "m.onnx")
    Image.new("RGB", (4, 4)).save(tmp_path / "x.png")
    np.save(tmp_path / "y.npy", np.zeros((1, 1, 4, 4), np.float32))
    flags = ["--data", tmp_path / "x.png", "--truth", tmp_path / "y.npy", "--scale=1", "--resize=8"]
    assert "only masks" in run_skerry("eval", tmp_path / "m.onnx", *flags, status=1).stderr
