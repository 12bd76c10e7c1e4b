"""Attention and its companions, with the open shapes and errors that ONNX's own tests lack."""

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from one_node import OneNode, codes, ints, run, sample
from support import make_model


def node(op, *inputs, **attributes):
    return OneNode(op, *inputs, opset=29, **attributes)


Q, K, V = sample(2, 4, 3, 6), sample(2, 2, 5, 6), sample(2, 2, 5, 7)
X = sample(2, 3, 8)
TABLES = np.cos(sample(9, 1)), np.sin(sample(9, 1))
STATE = {"q_num_heads": 4, "kv_num_heads": 2, "outputs": 3}

CASES = [
    node("Attention", Q, K, V, sample(4, 3, 4) > 0.5, outputs=4, qk_matmul_output_mode=3),
    node("Attention", Q, K, V, None, K[:, :, :2], V[:, :, :2], is_causal=1, outputs=3, softcap=2.0),
    node("Attention", Q, K, V, None, None, None, ints(1, 4), is_causal=1, left_window_size=1),
    node("Attention", X, X * 2, -X, sample(2, 1, 1, 3), q_num_heads=2, kv_num_heads=2),
    node("Attention", np.float64(Q), np.float64(K), np.float64(V), scale=0.25),
    node("Attention", Q[:, :, :0], K, V),
    node("RotaryEmbedding", X, *TABLES, ints([0, 4, 8]), num_heads=2, rotary_embedding_dim=2),
    node("RotaryEmbedding", Q, sample(2, 3, 3), -sample(2, 3, 3), interleaved=1),
    node("GeGLU", X, -X, approximate="tanh"),
    node("CausalConvWithState", X, sample(3, 1, 4), sample(3), dilation=3, outputs=2),
    node("CausalConvWithState", X, sample(3, 1, 1), activation="silu", outputs=2),
    node("CausalConvWithState", X[:, :, :0], sample(3, 1, 3), None, sample(2, 3, 2), outputs=2),
    node(
        "GroupedMatMul",
        X[0],
        sample(4, 5, 8),
        np.int32([[3, 0], [1, 1], [2, 0]]),
        sample(4, 5),
        transB=1,
    ),
    node(
        "LinearAttention",
        X,
        X[..., :4],
        X[..., 2:],
        sample(2, 2, 2, 3),
        -(X[..., :4] ** 2),
        X[..., :1],
        **STATE,
    ),
    node("Gemm", X, sample(4, 3), sample(8, 1), transA=1, transB=1, alpha=0.5),
    node("Pack", codes(2, 45, 3) % 3, radix=3, group_size=39, axis=1, output_type=12),
    node("Pack", codes(11, 2) % 32, bits=5, axis=0),
    node("Unpack", codes(2, 2, 3, dtype=np.uint32), np.int64(9), bits=7, axis=1),
    node("Unpack", codes(3, 2) % 243, np.int64(8), radix=3, group_size=5),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.node.op_type)
def test_agrees_with_the_reference(case):
    case.agrees(tolerance=1e-5 if case.inputs["in0"].dtype.kind == "f" else 0)


def test_errors():
    node("Attention", Q[:, :3], K, V).fails("3 heads of queries cannot share 2")
    node("Attention", Q, K, V, sample(3, 6)).fails("broadcast")
    node("RotaryEmbedding", X, *TABLES, ints([0, 1, 2]), num_heads=2).fails("should give 2 numbers")
    node("GroupedMatMul", X[0], sample(2, 8, 5), ints([0], [-1], [1])).fails("out of range")
    node("LinearAttention", X, X, X, update_rule="linear", **STATE).fails("input 1 should have")
    node("Pack", np.uint8([8]), bits=3).fails("below 8")
    node("Unpack", codes(3), np.int64(9), bits=4).fails("take 5 words")
    node("Unpack", np.uint8([250]), np.int64(5), radix=3, group_size=5).fails("below 243")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(1, 2, 3, 4), (5, 2, 6, 4), (5, 2, 6, 4)], "batch"),
        ([(5, 2, 3, 4), (5, 2, 6, 4), (1, 2, 6, 4)], "batch"),
        ([(1, 2, 3, 4), (1, 2, 6, 4), (1, 2, 6, 4), (5, 1, 3, 6)], "the mask .* broadcast"),
        ([(1, 2, 1, 4), (1, 2, 6, 4), (1, 2, 6, 4), (3, 6)], "the mask .* broadcast"),
    ],
)
def test_attention_refuses_a_wrong_batch_or_mask_at_an_open_axis(shapes, message):
    feeds = {f"in{i}": sample(*shape) for i, shape in enumerate(shapes)}
    declared = {name: [f"{name}_batch", 2, None, 4] for name in ("in0", "in1", "in2")}
    declared["in3"] = [None, 1, None, None] if len(shapes[-1]) == 4 else [None] * 2
    model = make_model(make_node("Attention", list(feeds), ["y"]), feeds, shapes=declared, opset=23)
    with pytest.raises(skerry.Error, match=message):
        run(model, feeds)
