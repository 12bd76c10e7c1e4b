"""Weights of 4 and 8 bits stay packed beside float activations, and give what floats would."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from agreement import reference_session
from language_models import tiny_llama
from one_node import assert_same, codes, onnx_reference, onnx_runtime, run, sample, scales
from support import make_model, snr_db

TYPES = [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8]


def steps_of(model, feeds):
    session = skerry.InferenceSession(model.SerializeToString())
    return [(step["op"], step["kernel"]) for step in session._model.profile(feeds)["steps"]]


def is_packed(model, feeds):
    return any(kernel.startswith("packed") for _, kernel in steps_of(model, feeds))


def n_bits(x, filters, bits, block, zero_points=True, dtype=np.float32, **sizes):
    """A model of one MatMulNBits with a bias, for any number of rows."""
    depth = x.shape[-1]
    blocks = -(-depth // block)
    constants = {
        "codes": codes(filters, blocks, block * bits // 8),
        "scales": scales(filters, blocks).astype(dtype),
        "zeros": codes(filters, -(-blocks * bits // 8)),
        "bias": sample(filters).astype(dtype),
    }
    inputs = ["x", "codes", "scales", "zeros" if zero_points else "", "", "bias"]
    sizes |= {"K": depth, "N": filters, "bits": bits, "block_size": block}
    node = make_node("MatMulNBits", inputs, ["y"], domain="com.microsoft", **sizes)
    return make_model(node, {"x": x}, constants, shapes={"x": ["rows", depth]})


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("depth", "block"), [(64, 32), (75, 16), (600, 128), (20, 64)])
def test_n_bits_gives_a_row_the_same_bits_among_any_rows(depth, block, bits, zero_points):
    x = sample(70, depth)
    model = n_bits(x, 83, bits, block, zero_points)
    (y,) = run(model, {"x": x})
    assert snr_db(y, onnx_runtime(model, {"x": x})[0]) > 110
    for rows in (0, 1, 2, 3, 4, 5, 70):
        assert_same(run(model, {"x": x[:rows]}, threads=3)[0], y[:rows])
    assert steps_of(model, {"x": x[:1]}) == [("MatMulNBits", "packed gemv")]
    assert steps_of(model, {"x": x}) == [("MatMulNBits", "packed gemm")]


@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize(("depth", "block"), [(64, 32), (75, 16), (600, 128), (20, 64)])
def test_n_bits_rounds_its_inputs_where_the_model_allows(isa, depth, block, zero_points):
    x = sample(70, depth)
    model = n_bits(x, 83, 4, block, zero_points, accuracy_level=4)
    (exact,) = onnx_runtime(n_bits(x, 83, 4, block, zero_points), {"x": x})
    (y,) = run(model, {"x": x})
    assert 40 < snr_db(y, exact) < 60
    for rows in (0, 1, 2, 5, 70):
        assert_same(run(model, {"x": x[:rows]}, threads=3)[0], y[:rows])
    x[1, 3], x[2] = np.nan, 0
    (y,) = run(model, {"x": x})
    assert np.isnan(y).all(1).tolist() == [row == 1 for row in range(70)]
    assert_same(y[2], sample(83))


def test_n_bits_in_half_precision():
    feeds = {"x": sample(3, 64, dtype=np.float16)}
    model = n_bits(feeds["x"], 10, 4, 32, dtype=np.float16)
    assert_same(run(model, feeds)[0], onnx_runtime(model, feeds)[0], 5e-3)
    assert is_packed(model, feeds)


def test_n_bits_refuses_weights_of_the_wrong_size():
    model = n_bits(sample(1, 64), 10, 4, 32, zero_points=False)
    (depth,) = (a for a in model.graph.node[0].attribute if a.name == "K")
    depth.i = 96
    with pytest.raises(skerry.Error, match="weights should be 480 elements"):
        run(model, {"x": sample(1, 96)})


def dequantized(readers, x, shape, dtype, zero_point=True, axis=None, block=0, **more):
    """A model whose `readers` read the matrix `w`, which is quantized along `axis`."""
    parameters = [] if axis is None else [shape[axis]]
    if block:
        parameters = [-(-size // block) if i == axis else size for i, size in enumerate(shape)]
    constants = {"codes": codes(*shape, dtype=dtype), "scale": scales(*parameters)}
    if zero_point:
        constants["zero"] = codes(*parameters, dtype=dtype)
    node = make_node("DequantizeLinear", list(constants), ["w"], axis=axis, block_size=block)
    return make_model([node, *readers], {"x": x}, constants | more)


def check(model, x, packed=True):
    for actual, expected in zip(run(model, {"x": x}), onnx_reference(model, {"x": x}), strict=True):
        assert_same(actual, expected, 1e-4)
    assert is_packed(model, {"x": x}) == packed


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("zero_point", [False, True])
def test_a_product_with_dequantized_weights(dtype, zero_point):
    x = sample(3, 45)
    for axis, block in [(None, 0), (1, 0), (0, 16), (0, 8), (0, 50)]:
        matmul = [make_node("MatMul", ["x", "w"], ["y"])]
        check(dequantized(matmul, x, (45, 7), dtype, zero_point, axis, block), x)
        gemm = [make_node("Gemm", ["x", "w", "b"], ["y"], transA=1, transB=1, alpha=0.5)]
        other = None if axis is None else 1 - axis
        check(dequantized(gemm, x.T, (7, 45), dtype, zero_point, other, block, b=sample(7)), x.T)


@pytest.mark.parametrize(("axis", "block"), [(0, 0), (1, 8), (0, 5)])
def test_other_scales_become_floats(axis, block):
    x, matmul = sample(3, 40), [make_node("MatMul", ["x", "w"], ["y"])]
    check(dequantized(matmul, x, (40, 16), TYPES[0], True, axis, block), x, packed=False)


def test_a_bias_a_residual_and_an_activation_are_part_of_the_product():
    nodes = [
        make_node("MatMul", ["x", "w"], ["product"]),
        make_node("Add", ["product", "b"], ["sum"]),
        make_node("Add", ["sum", "x"], ["total"]),
        make_node("Tanh", ["total"], ["y"]),
    ]
    for x in (sample(1, 96), sample(2, 30, 96)):
        model = dequantized(nodes, x, (96, 96), TYPES[0], True, 0, 32, b=sample(96))
        check(model, x)
        assert [op for op, _ in steps_of(model, {"x": x})] == ["MatMul+Add+Tanh"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("axis", "block"), [(None, 0), (0, 0), (1, 16)])
def test_a_table_that_is_also_the_last_layer(dtype, axis, block):
    nodes = [
        make_node("Gather", ["w", "x"], ["rows"]),
        make_node("Transpose", ["w"], ["columns"]),
        make_node("MatMul", ["rows", "columns"], ["y"]),
    ]
    x = np.array([[3, -1, 0], [8, 8, 5]])
    model = dequantized(nodes, x, (9, 40), dtype, True, axis, block)
    check(model, x)
    assert "Unpack" in dict(steps_of(model, {"x": x}))
    with pytest.raises(skerry.Error, match="index 9 is out of range"):
        run(model, {"x": x + 1})


@pytest.mark.parametrize(
    ("dtype", "bits"), [(TYPES[0], 4), (TYPES[1], 4), (np.uint8, 2), (np.uint8, 4), (np.uint8, 8)]
)
def test_gather_block_quantized(dtype, bits):
    per_byte = 8 // bits if dtype is np.uint8 else 1
    feeds = {"x": np.array([[3, -1, 0], [8, 9, -10]])}
    for zero_point, axis in itertools.product([False, True], [0, 1][: 1 + (dtype is not np.uint8)]):
        constants = {"codes": codes(9, 48 // per_byte, dtype=dtype), "scales": scales(9, 3)}
        constants["zeros"] = codes(9, -(-3 // per_byte), dtype=dtype)
        inputs = ["codes", "x", "scales", "zeros"][: 3 + zero_point]
        settings = {"bits": bits, "block_size": 16, "gather_axis": axis}
        node = make_node("GatherBlockQuantized", inputs, ["y"], domain="com.microsoft", **settings)
        model = make_model(node, feeds, constants)
        assert_same(run(model, feeds)[0], onnx_runtime(model, feeds)[0], 1e-6)
        assert ("Unpack" in dict(steps_of(model, feeds))) == (axis == 0)


@pytest.mark.parametrize("rotates_in_attention", [False, True])
def test_a_language_model_generates(rotates_in_attention):
    llama = tiny_llama()
    model = llama.model(rotates_in_attention)
    session, reference = (
        skerry.InferenceSession(model.SerializeToString()),
        reference_session(model),
    )
    for feeds, outputs in llama.generate(session, range(20), 4):
        for actual, expected in zip(outputs, reference.run(None, feeds), strict=True):
            assert snr_db(actual, expected) > 100
    assert [kernel for _, kernel in steps_of(model, feeds)].count("packed gemv") == 15
