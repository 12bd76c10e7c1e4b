"""The Reduce operators, the global pools, ArgMax and ArgMin."""

import numpy as np
import pytest

from one_node import OneNode, floats, ints, onnx_reference, onnx_runtime, sample

PRIMITIVES = ["ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin"]
COMPOSITES = ["ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"]

# Up to 210 positive terms, each adding at most one rounding of float32.
TOLERANCE = 210 * 2.0**-24


@pytest.mark.parametrize("op", PRIMITIVES + COMPOSITES)
@pytest.mark.parametrize("axes", [(), (0,), (-1,), (1, 2, 3), (2,), (0, 3), (4, 1)])
def test_axes(op, axes):
    x = 1 + sample(2, 3, 1, 5, 7) / 8
    for keepdims in (0, 1):
        OneNode(op, x, ints(*axes), keepdims=keepdims).agrees(tolerance=TOLERANCE)


@pytest.mark.parametrize("op", PRIMITIVES + COMPOSITES)
def test_old_forms_scalars_and_no_axes(op):
    x = np.abs(sample(3, 4))
    OneNode(op, x, axes=[-1], keepdims=0, opset=11).agrees(onnx_runtime, TOLERANCE)
    OneNode(op, x, opset=7).agrees(onnx_runtime, TOLERANCE)
    OneNode(op, np.float32(3)).agrees(onnx_runtime, TOLERANCE)
    OneNode(op, x, noop_with_empty_axes=1).agrees(tolerance=TOLERANCE)


@pytest.mark.parametrize("op", [*PRIMITIVES, "ReduceL1", "ReduceL2", "ReduceSumSquare"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64, np.float64])
def test_types(op, dtype):
    tolerance = 4 * 2.0**-52 if dtype is np.float64 else 0
    case = OneNode(op, sample(4, 3, dtype=dtype), ints(0))
    # The reference widens a sum of squares, against the specification.
    (expected,) = onnx_reference(case.model(), case.inputs)
    case.gives(expected.astype(dtype), tolerance=tolerance)


def test_integers_stay_exact():
    OneNode("ReduceSum", ints(2**62, 1)).gives(ints(2**62 + 1))
    OneNode("ReduceMean", ints(-3, -4)).gives(ints(-3))
    OneNode("ReduceMax", np.int8([-128, -3])).gives(np.int8([-3]))


def test_half_precision_adds_in_float32():
    OneNode("ReduceSum", np.ones(4096, np.float16)).gives(np.float16([4096]))


@pytest.mark.parametrize(
    ("op", "dtype", "identity"),
    [
        ("ReduceMax", np.float32, -np.inf),
        ("ReduceMin", np.float32, np.inf),
        ("ReduceMax", np.int32, -(2**31)),
        ("ReduceMax", bool, False),
        ("ReduceMin", bool, True),
        ("ReduceSum", np.float32, 0),
        ("ReduceProd", np.int64, 1),
        ("ReduceLogSumExp", np.float32, -np.inf),
    ],
)
def test_nothing_reduces_to_the_identity(op, dtype, identity):
    x = np.zeros((0, 4), dtype)
    OneNode(op, x, opset=20).gives(np.full((1, 1), identity, dtype))
    OneNode(op, x, ints(0), opset=20).gives(np.full((1, 4), identity, dtype))
    OneNode(op, x, ints(1), opset=20).gives(np.zeros((0, 1), dtype))


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
def test_extremes_of_bool_and_nan(op, isa):
    OneNode(op, sample(9, 2, dtype=bool), ints(1)).agrees()
    x = sample(19, 21)
    x[0, 0] = x[7, 9] = x[-1, -1] = np.nan
    for axis in (0, 1):
        OneNode(op, x, ints(axis)).agrees()


def test_log_sum_exp_does_not_overflow():
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0], [-np.inf, 3]])
    expected = np.logaddexp(x[:, 0], x[:, 1])
    OneNode("ReduceLogSumExp", x, ints(1), keepdims=0).gives(expected, tolerance=TOLERANCE)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceMax"])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 2)])
def test_results_do_not_depend_on_threads(op, axes, isa):
    case = OneNode(op, np.abs(sample(3, 130, 601)), ints(*axes))
    case.agrees(tolerance=TOLERANCE)
    case.ignores_threads()


@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool"])
@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 20, 7, 7), (2, 3, 2, 3, 4)])
def test_global_pools(op, shape):
    OneNode(op, sample(*shape)).agrees(onnx_runtime, TOLERANCE)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
def test_positions_of_extremes(op, last):
    ties = sample(3, 9, 4, dtype=np.int8) % 3
    wide = np.where(sample(2, 5, 37) > 1, np.nan, sample(2, 5, 37).round())
    OneNode(op, wide.astype(np.float32), axis=1, select_last_index=last).agrees()
    for axis in (0, 1, -1):
        OneNode(op, ties, axis=axis, keepdims=axis % 2, select_last_index=last).agrees()
    OneNode(op, floats(1, np.nan, 5, np.nan, -1), select_last_index=last).agrees()


def test_bad_operands_are_refused():
    OneNode("ReduceSum", sample(2, 3), ints(2)).fails("axis 2 is out of range")
    OneNode("ReduceSum", sample(2, 3), ints(1, -1)).fails("listed twice")
    OneNode("ReduceSum", sample(2, dtype=bool)).fails("bool")
    OneNode("ArgMax", sample(0, 3)).fails("is empty")
