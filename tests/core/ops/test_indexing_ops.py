"""Operators that read, write, rank or keep elements by their position."""

import numpy as np
import pytest
from onnx import helper

from one_node import OneNode, assert_same, floats, ints, onnx_runtime, run, sample
from support import make_model

WIDTHS = [np.float32, np.float16, np.int64, np.uint8, bool, object]
NAN, INF = np.nan, np.inf


def indices(size, *shape, dtype=np.int64):
    return np.random.default_rng(1).integers(-size, size, shape).astype(dtype)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_every_width_is_moved(dtype):
    x = sample(3, 4, 5, dtype=dtype)
    i = indices(4, 3, 7, 2, dtype=np.int32)
    OneNode("GatherElements", x, i, axis=-2).gives(np.take_along_axis(x[..., :2], i, 1))
    OneNode("GatherND", x, indices(4, 3, 2, 1), batch_dims=1).agrees()
    OneNode("ScatterND", x, ints([2, -1], [0, 1]), x[1, :2]).agrees()
    OneNode("Scatter", x, ints([[1]], [[-1]]), x[:2, :1, :1], axis=2, opset=10).agrees(onnx_runtime)
    OneNode("Compress", x, [False, True, True], axis=-1).gives(x[..., 1:3])
    OneNode("OneHot", ints([0, -1], [3, -4]), 3, x[0, 0, :2], axis=1).agrees()
    OneNode("TensorScatter", x, x[:, :3], ints(-1, 0, 7), mode="circular", opset=24).agrees()
    OneNode("ReverseSequence", x, ints(0, 3, 2, 1)).agrees(onnx_runtime)


def test_large_gathers_are_shared_among_threads():
    x, i = sample(7, 90, 101), indices(90, 7, 130, 101)
    node = OneNode("GatherElements", x, i, axis=1)
    assert_same(run(node.model(), node.inputs, threads=3)[0], np.take_along_axis(x, i, 1))


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", [np.float64, np.int8, bool])
def test_scatter_merges_repeated_indices(reduction, dtype):
    x, i, updates = sample(4, 3, dtype=dtype), indices(4, 9, 1), sample(9, 3, dtype=dtype)
    merge = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}[reduction]
    expected = x.copy()
    merge.at(expected, i[:, 0], updates)
    OneNode("ScatterND", x, i, updates, reduction=reduction).gives(expected)
    OneNode("ScatterElements", x, np.tile(i, 3), updates, reduction=reduction).gives(expected)


def test_scatter_edges():
    def scatter(x, updates, reduction):
        return OneNode("ScatterElements", x, ints(0, 0, 1), updates, reduction=reduction, opset=29)

    top = 2**63 - 1
    scatter(ints(top, -2, 5), ints(top, top, -1), "mean").gives(ints(top, -2, 5))
    scatter(floats(1, NAN), floats(NAN, 2, 3), "max").gives(floats(NAN, NAN))
    scatter(np.float16([1, 2]), np.float16([3, 4, 5]), "add").gives(np.float16([8, 7]))
    x = sample(2, 3)
    OneNode("ScatterND", x, np.zeros((0, 2), np.int64), floats()).gives(x)
    OneNode("ScatterND", x, np.zeros((1, 0), np.int64), -x[None]).gives(-x)


def test_scatter_leaves_an_input_that_is_read_again():
    nodes = [
        helper.make_node("Neg", ["x"], ["a"]),
        helper.make_node("ScatterElements", ["a", "i", "a"], ["b"]),
        helper.make_node("ScatterElements", ["b", "i", "x"], ["c"]),
        helper.make_node("Add", ["b", "c"], ["y"]),
    ]
    feeds = {"x": floats(1, 2, 4)}
    assert_same(run(make_model(nodes, feeds, {"i": ints(1, 2, 0)}), feeds)[0], floats(0, 0, 0))


@pytest.mark.parametrize("bad", [3, -4, -(2**63)])
def test_an_index_out_of_range_is_an_error(bad):
    x = sample(3, 3)
    OneNode("GatherElements", x, ints([bad])).fails("out of range")
    OneNode("GatherND", x, ints(0, bad)).fails("out of range")
    OneNode("ScatterElements", x, ints([bad]), floats([1])).fails("out of range")
    OneNode("ScatterND", x, ints([bad]), x[:1], reduction="add").fails("out of range")
    OneNode("TensorScatter", x, x[:, :1], ints(0, 0, bad), axis=1, opset=24).fails("out of range")


def test_operands_that_do_not_fit_are_errors():
    x = sample(3, 3)
    OneNode("GatherElements", x, indices(3, 3, 4)).fails("larger than the data")
    OneNode("GatherND", x, ints(0, 0, 0)).fails("too long")
    OneNode("ScatterND", x, ints([0]), x).fails("should have the shape")
    OneNode("ReverseSequence", x, ints(1, 4, 1)).fails("length 4")
    OneNode("TopK", x, ints(4), outputs=2).fails("k is 4")
    OneNode("OneHot", ints(0), -1, floats(0, 1)).fails("from 0 to")
    OneNode("Compress", x, [True] * 4, axis=0).fails("out of range")


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint64])
@pytest.mark.parametrize("k", [0, 1, 40, 1500])
def test_top_k_is_stable(dtype, k):
    x = (sample(2, 1500, 2, dtype=np.int64) - 50).astype(dtype)
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    for largest in (0, 1):
        order = np.argsort(-ranks if largest else ranks, 1, kind="stable")[:, :k]
        node = OneNode("TopK", x, ints(k), axis=-2, largest=largest, outputs=2)
        node.gives(np.take_along_axis(x, order, 1), order)


def test_nan_ranks_above_infinity_and_zeros_tie():
    x = floats(-0.0, -NAN, 0, INF, NAN, -INF)
    order = ints(1, 4, 3, 0, 2, 5)
    OneNode("TopK", x, k=6, outputs=2, opset=9).gives(x[order], order)
    OneNode("Hardmax", x).gives(floats(0, 1, 0, 0, 0, 0))


@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax_flattens_in_old_opsets(opset):
    OneNode("Hardmax", sample(2, 3, 4), axis=1, opset=opset).agrees(onnx_runtime)
    OneNode("Hardmax", sample(2, 0), opset=opset).gives(sample(2, 0))


def test_one_hot_by_version_and_type():
    OneNode("OneHot", ints(-1, 1), 2, ints(5, 7), opset=9).gives(ints([5, 5], [5, 7]))
    OneNode("OneHot", np.float32(1.9), floats(3.5), ints(5, 7)).gives(ints(5, 7, 5))


def test_non_zero():
    for x in (floats([0, NAN, -0.0], [0.5, 0, 1]), sample(2, 0), np.array(["", "a"], object)):
        OneNode("NonZero", x).gives(np.array(np.nonzero(x)))
    OneNode("NonZero", np.float16(2)).gives(np.zeros((0, 1), np.int64))


@pytest.mark.parametrize("dtype", WIDTHS)
def test_unique(dtype):
    x = sample(2, 3, dtype=dtype)[:, [0, 1, 0, 2, 1]]
    OneNode("Unique", x, outputs=4).gives(*np.unique(x.ravel(), True, True, True))
    OneNode("Unique", x[:0], outputs=2).gives(x[0, :0], ints())
    if dtype is not object:
        y, first, inverse, counts = np.unique(x, True, True, True, axis=1)
        OneNode("Unique", x, axis=-1, outputs=4).gives(y, first, inverse.ravel(), counts)


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_running_sums_and_products(dtype):
    x = sample(2, 9, 70, dtype=dtype)
    OneNode("CumSum", x, np.int32(-2)).gives(np.cumsum(x, 1, dtype))
    OneNode("CumSum", x, 2, exclusive=1, reverse=1).agrees(onnx_runtime, 1e-12)
    OneNode("CumProd", x, 1, opset=26).gives(np.cumprod(x, 1, dtype))


def test_log_cum_sum_exp_of_extremes():
    x = floats(-INF, -INF, 1000, 1000, INF, INF, NAN, 0)
    expected = floats(-INF, -INF, 1000, 1000 + np.log(2), INF, INF, NAN, NAN)
    OneNode("LogCumSumExp", x, opset=29).gives(expected)


def test_diagonals_far_away():
    x = sample(2, 3, 4)
    OneNode("Trilu", x, -(2**63)).gives(x)
    OneNode("Trilu", x, 2**63 - 1, upper=0).gives(x)
    OneNode("EyeLike", x[0], k=-1, dtype=9).gives(np.eye(3, 4, -1, bool))


@pytest.mark.parametrize("centered", [0, 1])
def test_suppression_agrees_with_onnx_runtime(centered):
    boxes, scores = np.abs(sample(2, 200, 4)), sample(2, 3, 200).round(1)
    settings = ints(30), floats(0.3), floats(0.5)
    node = OneNode("NonMaxSuppression", boxes, scores, *settings, center_point_box=centered)
    node.agrees(onnx_runtime)


def test_nodes_after_a_suppression_run_without_survivors():
    nodes = [
        helper.make_node("NonMaxSuppression", ["boxes", "scores", "most", "", "least"], ["kept"]),
        helper.make_node("GatherND", ["scores", "kept"], ["best"]),
        helper.make_node("ReduceSum", ["best"], ["total"]),
    ]
    feeds = {"boxes": sample(1, 2, 4), "scores": floats([[0.1, NAN]])}
    constants = {"most": ints(5), "least": floats(0.5)}
    kept, total = run(make_model(nodes, feeds, constants, outputs=["kept", "total"]), feeds)
    assert kept.shape == (0, 3)
    assert_same(total, floats(0))
