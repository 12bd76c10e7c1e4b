"""`--state`: calibration that follows a stream."""

import numpy as np
import onnxruntime
import pytest
from onnx.helper import make_node

import skerry
from cli_support import json_of, save_array, save_model
from support import run_skerry

RANDOM = np.random.default_rng(0)
FRAMES = RANDOM.uniform(0, 1, (60, 8)).astype(np.float32)
ZEROS = np.zeros((1, 8), np.float32)


@pytest.fixture
def model(tmp_path):
    """Its state grows to ten times a frame."""
    nodes = [
        make_node("MatMul", ["h", "decay"], ["kept"]),
        make_node("Add", ["kept", "x"], ["next"]),
        make_node("MatMul", ["next", "w"], ["y"]),
    ]
    weights = {"decay": 0.9 * np.eye(8), "w": np.random.default_rng(1).normal(size=(8, 4))}
    weights = {name: value.astype(np.float32) for name, value in weights.items()}
    return save_model(tmp_path, nodes, {"x": ZEROS, "h": ZEROS}, weights, outputs=["y", "next"])


def stream(session, state=ZEROS):
    """The outputs, and the states that the frames met."""
    outputs, states = [], []
    for frame in FRAMES:
        states.append(state)
        y, state = session.run(None, {"x": frame[None], "h": state})
        outputs.append(y)
    return np.concatenate(outputs), np.concatenate(states)


def decibels(model, session):
    expected, found = stream(onnxruntime.InferenceSession(model))[0], stream(session)[0]
    return 10 * np.log10(np.sum(expected**2) / np.sum((expected - found) ** 2))


@pytest.mark.parametrize("first", [None, ZEROS + 20])
def test_it_calibrates_on_the_states_that_onnx_runtime_meets(model, tmp_path, first):
    _, states = stream(onnxruntime.InferenceSession(model), ZEROS if first is None else first)
    given = {"x": FRAMES} | ({} if first is None else {"h": first})
    feeds = [
        {name: value[i % len(value)][None] for name, value in given.items()} for i in range(60)
    ]
    for samples in (given, feeds):
        report = skerry.quantize(model, samples, tmp_path / "q.onnx", state={"h": "next"})
        (seen,) = (layer for layer in report["layers"] if layer["name"] == "h")
        assert report["samples"] == len(FRAMES)
        assert seen["seen_max"] == pytest.approx(states.max(), rel=1e-5)


def test_firmware_holds_up_over_a_stream_only_with_it(model, tmp_path):
    command = ["compile", model, "--target", "cortex-m4", "-o", tmp_path / "out", "--samples"]
    frames = save_array(tmp_path, FRAMES)
    json_of(*command, frames, "--state", "h=next")
    assert decibels(model, skerry.InferenceSession(tmp_path / "out")) > 25

    np.save(tmp_path / "zeros.npy", ZEROS)
    zeros = (f"x={frames}", f"h={tmp_path / 'zeros.npy'}")
    assert "--state h=next" in run_skerry(*command, *zeros, status=1).stderr
    run_skerry(*command, *zeros, "--deny-nodes", "h")
    assert decibels(model, skerry.InferenceSession(tmp_path / "out")) < 10


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"g": "next"}, "no input named 'g'"),
        ({"h": "last"}, "no output named 'last'"),
        ({"h": "y"}, r"cannot feed back.*'h'.*in Python: state=\{INPUT: OUTPUT\}"),
        ("h=next", "state must be a dict"),
    ],
)
def test_wrong_links(model, tmp_path, state, words):
    with pytest.raises(skerry.Error, match=words):
        skerry.quantize(model, FRAMES, tmp_path / "q.onnx", state=state)
