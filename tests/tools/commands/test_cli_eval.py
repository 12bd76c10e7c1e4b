"""`skerry eval`."""

import gzip

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from cli_support import echo_model, json_of, peak_memory, save_array, save_model, softmax
from support import run_skerry, shared_data

LOGITS = np.random.default_rng(0).normal(0, 2, (23, 8)).astype(np.float32)
TRUTH = np.random.default_rng(1).integers(0, 8, 23)


def eval_args(folder, model, x, truth):
    return [
        "eval",
        model,
        "--data",
        save_array(folder, x),
        "--truth",
        save_array(folder, truth, "t"),
    ]


def figures(logits, truth):
    order = np.argsort(-logits, kind="stable")
    chances = softmax(logits.astype(np.float64))[np.arange(len(truth)), truth]
    return {
        "samples": len(truth),
        "top1": np.mean(order[:, 0] == truth),
        "top5": np.mean((order[:, :5] == truth[:, None]).any(axis=1)),
        "loss": pytest.approx(-np.log(chances).mean(), rel=1e-4),
    }


@pytest.mark.parametrize("batch", ["batch", None, 1, 5, 23, 32])
@pytest.mark.parametrize(
    ("kind", "scores"),
    [
        ("logits", LOGITS),
        ("probabilities", softmax(LOGITS)),
        ("log_probabilities", np.log(softmax(LOGITS))),
    ],
)
def test_figures_depend_on_neither_batch_nor_kind(kind, scores, batch, tmp_path):
    result = json_of(*eval_args(tmp_path, echo_model(tmp_path, 8, batch), scores, TRUTH))
    assert result == figures(LOGITS, TRUTH) | {"score_kind": kind}


def test_mnist_agrees_with_onnx_runtime():
    model = shared_data("models/mnist8_cntk.onnx")
    images = shared_data("mnist/t10k-images-idx3-ubyte.gz")
    labels = shared_data("mnist/t10k-labels-idx1-ubyte.gz")
    pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
    truth = np.frombuffer(gzip.decompress(labels.read_bytes()), np.uint8, offset=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    name = session.get_inputs()[0].name
    samples = pixels.reshape(-1, 1, 1, 28, 28) / np.float32(255)
    logits = np.concatenate([session.run(None, {name: x})[0] for x in samples])

    result = json_of("eval", model, "--data", images, "--truth", labels, "--threads", 1)
    assert result == figures(logits, truth) | {"score_kind": "logits"}


def test_equal_scores_are_not_all_right(tmp_path):
    scores = np.full((8, 8), 3, np.float32)
    text = run_skerry(*eval_args(tmp_path, echo_model(tmp_path, 8), scores, np.arange(8))).stdout
    assert [line.split()[:2] for line in text.splitlines()] == [
        ["Samples", "8"],
        ["Top-1", "12.50%"],
        ["Top-5", "62.50%"],
        ["Loss", f"{np.log(8):.4f}"],
    ]


def test_nan_counts_as_wrong(tmp_path):
    scores = np.array([[np.nan, 0], [5, 0]], np.float32)
    args = eval_args(tmp_path, echo_model(tmp_path, 2), scores, np.array([0, 0]))
    result = json_of(*args)
    assert (result["top1"], result["top5"], result["loss"]) == (0.5, 0.5, None)
    assert "x.npy[0]' hold NaN or infinity, and are counted as wrong" in run_skerry(*args).stderr


def test_integer_scores_have_no_loss(tmp_path):
    scores = (LOGITS * 10).astype(np.int8)
    result = json_of(*eval_args(tmp_path, echo_model(tmp_path, 8, dtype=np.int8), scores, TRUTH))
    assert result == figures(scores, TRUTH) | {"loss": None, "score_kind": "integers"}


def test_a_class_that_the_model_lacks_is_refused(tmp_path):
    args = eval_args(tmp_path, echo_model(tmp_path, 8), LOGITS[:2], np.array([0, 88]))
    assert "88" in run_skerry(*args, status=1).stderr


def test_a_model_that_is_no_classifier_is_refused(tmp_path):
    x = np.zeros((1, 2, 3), np.float32)
    model = save_model(tmp_path, helper.make_node("Relu", ["x"], ["y"]), {"x": x})
    message = run_skerry(*eval_args(tmp_path, model, x, TRUTH[:1]), status=1).stderr
    assert "[samples, classes], but 'y' is float32 [1, 2, 3]" in message


def test_memory_does_not_grow_with_the_data(tmp_path):
    model = echo_model(tmp_path, 5000)
    peaks = []
    for samples in (250, 2500):
        x = np.full((samples, 5000), 2, np.float32)
        peaks.append(peak_memory(*eval_args(tmp_path, model, x, np.zeros(samples, np.int64))))
    assert peaks[1] - peaks[0] < x.nbytes / 5
