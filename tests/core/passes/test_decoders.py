"""The parts of a language model, as exporters spell them, become single steps."""

import numpy as np
import pytest

import skerry
from camera_models import Net
from one_node import onnx_runtime, sample
from support import make_model, snr_db

X = sample(2, 3, 5, 40)


def steps_of(net, outputs, feeds):
    """Checks the results with fixed and with open sizes, and gives the operators of the steps."""
    found = []
    for shapes in (None, {name: ["batch", *x.shape[1:]] for name, x in feeds.items()}):
        model = make_model(net.nodes, feeds, net.constants, outputs=outputs, shapes=shapes)
        session = skerry.InferenceSession(model.SerializeToString())
        for actual, expected in zip(
            session.run(None, feeds), onnx_runtime(model, feeds), strict=True
        ):
            assert snr_db(actual, expected) > 110
        found.append([step["op"] for step in session._model.profile(feeds)["steps"]])
    assert found[0] == found[1]
    return found[0]


@pytest.mark.parametrize("spelling", ["quotient", "reciprocal", "one over"])
@pytest.mark.parametrize("axis", [-1, 2])
def test_a_root_mean_square_norm(isa, spelling, axis):
    net, one = Net(), np.float32(1)
    mean = net("ReduceMean", net("Pow", "x", one * 2), [axis])
    spread = net("Sqrt", net("Add", mean, one / 100))
    if spelling == "quotient":
        normal = net("Div", "x", spread)
    else:
        inverse = net("Reciprocal", spread) if spelling == "reciprocal" else net("Div", one, spread)
        normal = net("Mul", "x", inverse)
    steps = steps_of(net, [net("Mul", sample(40), normal)], {"x": X})
    assert (steps == ["RMSNormalization"]) == (axis == -1)


@pytest.mark.parametrize(("middle", "end"), [(20, 40), (20, 2**63 - 1), (10, 40)])
def test_a_rotary_embedding(isa, middle, end):
    net = Net()
    x = net("Transpose", "x", perm=[0, 2, 1, 3])
    first, second = net("Slice", x, [0], [middle], [3]), net("Slice", x, [middle], [end], [-1])
    turned = net("Concat", net("Neg", second), first, axis=-1)
    y = net("Add", net("Mul", x, "cos"), net("Mul", turned, "sin"))
    angles = sample(2, 1, 3, 40)
    steps = steps_of(net, [y], {"x": X, "cos": np.cos(angles), "sin": np.sin(angles)})
    assert (steps == ["RotaryEmbedding"]) == (middle == 20)


@pytest.mark.parametrize("queries", [1, 2, 19])
@pytest.mark.parametrize("mask_heads", [1, 6])
def test_heads_that_share_keys_and_values_read_them_in_place(isa, queries, mask_heads):
    net = Net()

    def repeated(x):
        wide = net("Expand", net("Unsqueeze", x, [2]), [1, 2, 3, 37, 24])
        return net("Reshape", wide, [0, 6, 37, 24])

    scores = net("MatMul", "q", net("Transpose", repeated("k"), perm=[0, 1, 3, 2]))
    shares = net("Softmax", net("Add", net("Mul", scores, np.float32(0.2)), "mask"), axis=-1)
    k, v = sample(2, 2, 2, 37, 24)
    feeds = {"q": sample(2, 6, queries, 24), "k": k, "v": v}
    feeds["mask"] = np.where(sample(2, mask_heads, queries, 37) > 1, -np.inf, 0).astype(np.float32)
    assert steps_of(net, [net("MatMul", shares, repeated("v"))], feeds) == ["MatMul+Softmax+MatMul"]
