"""What `skerry run` prints."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from cli_support import echo_model, json_of, save_array, save_model, softmax
from support import run_skerry, shared_data

LOGITS = np.random.default_rng(0).normal(0, 3, (7, 12)).astype(np.float32)


def ranked(tmp_path, scores, *flags, batch="batch"):
    model = echo_model(tmp_path, scores.shape[1], batch, scores.dtype)
    return json_of("run", model, save_array(tmp_path, scores), "--top", 3, *flags)


def column(result, key):
    return [[entry[key] for entry in item["top"]] for item in result["results"]]


def test_a_real_classifier_agrees_with_onnx_runtime():
    model = shared_data("models/mnist8_cntk.onnx")
    path = next(shared_data("models/mnist8_cntk_data").rglob("input_0.pb"))
    session = onnxruntime.InferenceSession(model)
    feed = {session.get_inputs()[0].name: numpy_helper.to_array(onnx.load_tensor(path))}
    logits = session.run(None, feed)[0].astype(np.float64)
    order = np.argsort(-logits)[:, :5]

    result = json_of("run", model, path)
    assert result["results"][0]["input"] == str(path)
    assert column(result, "index") == order.tolist()
    np.testing.assert_allclose(column(result, "score"), softmax(logits)[0, order], atol=1e-4)


@pytest.mark.parametrize("batch", ["batch", 1, 4, 7])
@pytest.mark.parametrize(
    ("kind", "scores", "shown"),
    [
        ("logits", LOGITS, softmax(LOGITS)),
        ("logits", LOGITS * 1e4, softmax(LOGITS * 1e4)),
        ("probabilities", softmax(LOGITS), softmax(LOGITS)),
        ("log_probabilities", np.log(softmax(LOGITS)), softmax(LOGITS)),
        ("independent", 1 / (1 + np.exp(-LOGITS)), 1 / (1 + np.exp(-LOGITS))),
        ("integers", (LOGITS * 9).astype(np.int8), (LOGITS * 9).astype(np.int8)),
    ],
)
def test_softmax_is_only_for_logits(kind, scores, shown, batch, tmp_path):
    result = ranked(tmp_path, scores, batch=batch)
    order = np.argsort(-scores, kind="stable")[:, :3]
    assert result["score_kind"] == kind
    assert column(result, "index") == order.tolist()
    expected = np.take_along_axis(shown, order, axis=1)
    np.testing.assert_allclose(column(result, "score"), expected, atol=1e-6)


def test_probabilities_rounded_to_a_byte_are_recognised(tmp_path):
    scores = np.array([[100, 80, 70, 1, 1, 0, 0, 0]], np.float32) / 256
    assert ranked(tmp_path, scores)["score_kind"] == "probabilities"


def test_logits_that_sum_to_one_by_chance_stay_logits(tmp_path):
    scores = np.array([[0.75, 0.25], [3, -2]], np.float32)
    np.testing.assert_allclose(column(ranked(tmp_path, scores), "score"), softmax(scores), 1e-6)


def test_nan_is_said_and_not_ranked(tmp_path):
    scores = np.array([[1, np.nan, 2], [5, -np.inf, 7], [np.inf, 0, 1]], np.float32)
    assert column(ranked(tmp_path, scores), "index") == [[], [2, 0, 1], []]
    done = run_skerry("run", tmp_path / "model.onnx", tmp_path / "x.npy", "--top", 1)
    assert done.stdout.count("not ranked") == 2
    assert "x.npy[0]' and 1 more hold NaN or infinity" in done.stderr


def test_labels(tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("ant\nbee\ncat\n")
    scores = np.log(np.array([[2, 5, 3]], np.float32))
    assert column(ranked(tmp_path, scores, "--labels", labels), "label") == [["bee", "cat", "ant"]]
    text = run_skerry("run", tmp_path / "model.onnx", tmp_path / "x.npy", "--labels", labels).stdout
    assert [line.split() for line in text.splitlines()[1:]] == [
        ["50.00%", "1", "bee"],
        ["30.00%", "2", "cat"],
        ["20.00%", "0", "ant"],
    ]


@pytest.mark.parametrize(("count", "hint"), [(11, "background"), (13, "remove"), (3, "trained")])
def test_labels_of_another_length_are_refused(count, hint, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("".join(f"class {chr(97 + i)}\n" for i in range(count)))
    args = ["run", echo_model(tmp_path, 12), save_array(tmp_path, LOGITS), "--labels", labels]
    message = run_skerry(*args, status=1).stderr
    assert f"labels.txt' has {count} labels, but the model has 12 classes" in message
    assert hint in message


def test_labels_that_are_numbered_from_one_are_refused(tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("".join(f"{i + 1},class {chr(97 + i)}\n" for i in range(12)))
    args = ["run", echo_model(tmp_path, 12), save_array(tmp_path, LOGITS), "--labels", labels]
    assert "numbers its labels from 1 to 12" in run_skerry(*args, status=1).stderr


def test_probabilities_are_found_among_several_outputs(tmp_path):
    nodes = [
        helper.make_node("Neg", ["x"], ["features"]),
        helper.make_node("Softmax", ["x"], ["p"]),
    ]
    model = save_model(tmp_path, nodes, {"x": LOGITS}, outputs=["features", "p"])
    result = json_of("run", model, save_array(tmp_path, LOGITS))
    assert column(result, "index") == np.argsort(-LOGITS)[:, :5].tolist()


def test_other_models_get_a_summary_for_each_file(tmp_path):
    other = np.array([[np.nan, 4, -2] * 4], np.float32)
    paths = [save_array(tmp_path, LOGITS, "a"), save_array(tmp_path, other, "b")]
    result = json_of("run", echo_model(tmp_path, 12), *paths)
    assert result["score_kind"] is None
    for item, path, x in zip(result["results"], paths, [LOGITS, other], strict=True):
        assert item["input"] == str(path)
        assert item["outputs"] == [
            {
                "name": "y",
                "dtype": "float32",
                "shape": list(x.shape),
                "min": np.nanmin(x),
                "max": np.nanmax(x),
                "mean": pytest.approx(np.nanmean(x, dtype=np.float64)),
                "nans": np.isnan(x).sum(),
            }
        ]


def test_a_small_output_shows_its_values(tmp_path):
    x = np.array([[2**62 + 1, -3]])
    done = run_skerry("run", echo_model(tmp_path, 2, dtype=np.int64), save_array(tmp_path, x))
    assert f"{2**62 + 1}, -3" in done.stdout


def test_top_without_scores_is_said(tmp_path):
    x = np.ones((1, 2, 3), np.float32)
    model = save_model(tmp_path, helper.make_node("Relu", ["x"], ["y"]), {"x": x})
    done = run_skerry("run", model, save_array(tmp_path, x), "--top", 2)
    assert "--top is not used" in done.stderr
    assert "float32 [1, 2, 3]" in done.stdout


def saved_outputs(folder, model, data, threads):
    run_skerry("run", model, data, "--threads", threads, "-o", folder / str(threads))
    return np.load(folder / str(threads) / "y.npy")


@pytest.mark.parametrize("batch", ["batch", 4])
def test_threads_that_work_ahead_keep_the_order(batch, tmp_path):
    x = np.arange(201 * 3, dtype=np.float32).reshape(201, 3)
    node = helper.make_node("Neg", ["x"], ["y"])
    model = save_model(tmp_path, node, {"x": x}, shapes={"x": [batch, 3]})
    np.testing.assert_array_equal(saved_outputs(tmp_path, model, save_array(tmp_path, x), 3), -x)


def test_seeded_noise_is_the_same_at_any_thread_count(tmp_path):
    x = np.zeros((300, 2000), np.float32)
    node = helper.make_node("RandomUniformLike", ["x"], ["y"], seed=1.0)
    model = save_model(tmp_path, node, {"x": x}, shapes={"x": ["batch", 2000]})
    one, three = (saved_outputs(tmp_path, model, save_array(tmp_path, x), n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_the_first_sample_that_fails_is_named_whichever_thread_meets_it(tmp_path):
    node = helper.make_node("Gather", ["table", "x"], ["y"])
    x = np.zeros((60, 1), np.int32)
    model = save_model(tmp_path, node, {"x": x}, {"table": LOGITS}, shapes={"x": ["batch", 1]})
    # Reading fails on a number that int32 cannot hold, and running on one beyond the table.
    for first, later, cause in (2**40, 99, "would change"), (99, 2**40, "out of range"):
        x = np.zeros((60, 1), np.int64)
        x[20:] = later
        x[20] = first
        done = run_skerry("run", model, save_array(tmp_path, x), "--threads", 3, status=1)
        assert "x.npy[20]" in done.stderr
        assert cause in done.stderr
