"""RNN, GRU and LSTM, against ONNX Runtime and ONNX's reference."""

import numpy as np
import onnxruntime
import pytest

import skerry
from agreement import MIN_DB
from one_node import OneNode, assert_same, onnx_reference, onnx_runtime, run
from support import shared_data, snr_db

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
each_op = pytest.mark.parametrize("op", GATES)


def operands(op, steps=4, batch=3, size=5, hidden=7, directions=1, dtype=np.float32, layout=0):
    rng = np.random.default_rng(0)
    width = GATES[op] * hidden
    state = (batch, directions, hidden) if layout else (directions, batch, hidden)
    shapes = {
        "X": (batch, steps, size) if layout else (steps, batch, size),
        "W": (directions, width, size),
        "R": (directions, width, hidden),
        "B": (directions, 2 * width),
        "lengths": None,
        "h": state,
    }
    if op == "LSTM":
        shapes |= {"c": state, "P": (directions, 3 * hidden)}
    scales = {"R": hidden**-0.5}
    return {
        name: shape and (rng.uniform(-1, 1, shape) * scales.get(name, 1)).astype(dtype)
        for name, shape in shapes.items()
    }


def layer(op, inputs, **attributes):
    attributes = {"hidden_size": inputs["R"].shape[2], "outputs": 2 + (op == "LSTM")} | attributes
    return OneNode(op, *inputs.values(), **attributes)


@each_op
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_directions_with_lengths(op, direction, isa):
    inputs = operands(op, batch=4, hidden=19, directions=1 + (direction == "bidirectional"))
    inputs["lengths"] = np.array([4, 1, 0, 3], np.int32)
    layer(op, inputs, direction=direction).agrees(onnx_runtime, 1e-5)


@each_op
@pytest.mark.parametrize("opset", [7, 14, 22])
def test_only_the_required_inputs(op, opset):
    inputs = {name: operands(op)[name] for name in "XWR"}
    layer(op, inputs, opset=opset, outputs=1).agrees(onnx_runtime, 1e-5)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [(op, {"clip": 0.4}) for op in GATES]
    + [("LSTM", {"input_forget": 1}), ("GRU", {"linear_before_reset": 1, "clip": 0.9})],
)
def test_attributes(op, attributes):
    layer(op, operands(op), **attributes).agrees(onnx_runtime, 1e-5)


@pytest.mark.parametrize(
    ("names", "alphas", "betas"),
    [
        ("HardSigmoid Softsign Relu Sigmoid LeakyRelu Elu", [0.3, 0.1, 0.7], [0.4]),
        ("Sigmoid ScaledTanh Affine Sigmoid ThresholdedRelu Softplus", [2, 0.5, 0.2], [0.3, 0.1]),
    ],
)
def test_activations_take_their_parameters_in_turn(names, alphas, betas):
    layer(
        "LSTM",
        operands("LSTM", directions=2),
        direction="bidirectional",
        activations=names.split(),
        activation_alpha=[float(alpha) for alpha in alphas],
        activation_beta=betas,
    ).agrees(onnx_runtime, 1e-5)


@each_op
def test_batch_first(op):
    inputs = operands(op, directions=2, layout=1)
    plain = {k: v.swapaxes(0, 1) if k in "Xhc" else v for k, v in inputs.items()}
    node = layer(op, plain, direction="bidirectional")
    y, *states = onnx_runtime(node.model(), node.inputs)
    expected = y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)
    layer(op, inputs, direction="bidirectional", layout=1).gives(*expected, tolerance=1e-5)


@each_op
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float16, 5e-3)])
def test_other_floats(op, dtype, tolerance):
    layer(op, operands(op, dtype=dtype), outputs=2).agrees(onnx_reference, tolerance)


@each_op
@pytest.mark.parametrize(("batch", "hidden", "directions"), [(1, 520, 1), (13, 70, 2), (13, 70, 1)])
def test_large_layers_on_threads(op, batch, hidden, directions):
    inputs = operands(op, steps=9, batch=batch, hidden=hidden, directions=directions)
    node = layer(op, inputs, direction=["forward", "bidirectional"][directions - 1])
    model = node.model()
    for actual, expected in zip(
        run(model, node.inputs), onnx_runtime(model, node.inputs), strict=True
    ):
        assert_same(actual, expected, 2e-5)
    node.ignores_threads()


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (2, 0)])
def test_empty_inputs(steps, batch):
    state = np.zeros((1, batch, 7), np.float32)
    y = np.zeros((steps, 1, batch, 7), np.float32)
    layer("LSTM", operands("LSTM", steps, batch)).gives(y, state, state)


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ({"lengths": np.array([1, 5, 1], np.int32)}, {}, "a sequence length is 5"),
        ({"lengths": np.array([1, 1], np.int32)}, {}, "sequence_lens should have the shape"),
        ({"c": np.zeros((1, 2, 7), np.float32)}, {}, "initial_c should have the shape"),
        ({"B": np.zeros((1, 28), np.float32)}, {}, "B should have the shape"),
        ({"P": np.zeros((1, 21))}, {}, "should be float32"),
        ({}, {"hidden_size": 6}, "W should have the shape"),
        ({}, {"direction": "bidirectional"}, "W should have the shape"),
        ({}, {"activations": ["Tanh"]}, "should have 3 activations"),
        ({}, {"activations": ["Tanh", "Tanh", "Gelu"]}, "'Gelu' is not one"),
        ({}, {"outputs": 4}, "more than it can give"),
    ],
)
def test_faults(inputs, attributes, message):
    layer("LSTM", operands("LSTM") | inputs, **attributes).fails(message)


@pytest.mark.parametrize(
    ("name", "signal", "state", "fixed"),
    [
        ("silero_vad", (1, 576), (2, 1, 128), [np.array(16000)]),
        ("silero_vad", (3, 288), (2, 3, 128), [np.array(8000)]),
        ("dtln_1", (1, 1, 257), (1, 2, 128, 2), []),
    ],
)
def test_speech_models_with_their_state_fed_back(name, signal, state, fixed):
    path = str(shared_data(f"models/{name}.onnx"))
    sessions = [skerry.InferenceSession(path), onnxruntime.InferenceSession(path)]
    names = [value.name for value in sessions[0].get_inputs()]
    states = [np.zeros(state, np.float32)] * 2
    rng = np.random.default_rng(0)
    steps = []
    for step in range(100):
        x = (rng.random(signal) * np.sin(step / 7) ** 2).astype(np.float32)
        ours, theirs = (
            session.run(None, dict(zip(names, [x, old, *fixed], strict=True)))
            for session, old in zip(sessions, states, strict=True)
        )
        for actual, expected in zip(ours, theirs, strict=True):
            assert_same(actual, expected, 2e-4)
        states = ours[1], theirs[1]
        steps.append((ours, theirs))
    # Over all steps: alone, the near-zero score of a silent one would show only its rounding.
    worst = np.min(
        [snr_db(*([step[side][i] for step in steps] for side in (0, 1))) for i in (0, 1)]
    )
    print(f"\n{name}.onnx: {worst:.0f} dB at worst")
    assert worst >= MIN_DB
    assert "deferred" not in sessions[0]._model.graph()
    assert sessions[0]._model.planning()["plans"] < 20
