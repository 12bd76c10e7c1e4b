"""Operators that sample, pool or rebuild images at places that an input gives."""

import numpy as np
import pytest

from one_node import OneNode, floats, ints, onnx_reference, onnx_runtime, sample

NAN, INF = np.nan, np.inf
REGIONS = floats([1, 2, 9, 7.5], [-6, -5, 30, 22], [4, 4, 4, 4], [40, 40, 50, 50], [8, 7, 2, 1])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(mode, ratio, opset):
    settings = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "opset": opset}
    x, images = sample(2, 3, 6, 7), ints(0, 1, 1, 0)
    node = OneNode("RoiAlign", x, REGIONS[:4], images, mode=mode, sampling_ratio=ratio, **settings)
    node.agrees(onnx_runtime, 1e-5)


def test_max_roi_pool():
    regions = np.hstack([floats([0], [1], [1], [0], [1]), REGIONS])
    node = OneNode(
        "MaxRoiPool", sample(2, 3, 8, 9), regions, pooled_shape=[2, 3], spatial_scale=0.7
    )
    node.agrees(onnx_runtime)


def test_no_regions():
    OneNode("RoiAlign", sample(1, 3, 4, 4), REGIONS[:0], ints()).gives(sample(0, 3, 1, 1))


def test_bad_regions_are_errors():
    x = sample(1, 1, 4, 4)
    for corner in (NAN, INF, 1e30):
        OneNode("RoiAlign", x, floats([0, 0, corner, 1]), ints(0)).fails("a region spans")
    OneNode("RoiAlign", x, REGIONS[:1], ints(1)).fails("out of range")
    OneNode("RoiAlign", x, REGIONS[:1], ints(0), sampling_ratio=2**40).fails("the limit")
    OneNode("MaxRoiPool", x, floats([NAN, 0, 0, 1, 1]), pooled_shape=[1, 1]).fails("out of range")
    OneNode("MaxRoiPool", x, floats([0, 0, NAN, 1, 1]), pooled_shape=[1, 1]).fails("finite")


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligned", [0, 1])
def test_grid_sample(mode, padding, aligned):
    settings = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
    for sizes in ((5,), (3, 4)):
        grid = 1.5 * sample(2, *(3 for _ in sizes), len(sizes))
        OneNode("GridSample", sample(2, 2, *sizes), grid, **settings).agrees(tolerance=1e-4)


def test_grid_sample_far_away():
    x, grid = floats([[1, 2]]), floats([[-INF], [1e30]])
    OneNode("GridSample", x, grid).gives(floats([[0, 0]]))
    OneNode("GridSample", x.astype(np.uint8), grid, padding_mode="border").gives(x.astype(np.uint8))
    OneNode("GridSample", x, grid, padding_mode="reflection").fails("cannot sample")
    OneNode("GridSample", x, floats([[NAN]])).fails("cannot sample")


@pytest.mark.parametrize("aligned", [0, 1])
def test_affine_grid(aligned):
    node = OneNode("AffineGrid", sample(2, 3, 4), ints(2, 9, 2, 3, 4), align_corners=aligned)
    node.agrees(onnx_runtime, 1e-5)
    OneNode("AffineGrid", sample(2, 2, 3), ints(3, 1, 2, 2)).fails("should have the shape")


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (3, 1)])
def test_deform_conv(groups, offset_groups):
    x, w = sample(2, 6, 5, 6), sample(6, 6 // groups, 2, 3)
    offsets, mask = 2 * sample(2, 12 * offset_groups, 3, 3), sample(2, 6 * offset_groups, 3, 3)
    settings = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    settings |= {"group": groups, "offset_group": offset_groups}
    OneNode("DeformConv", x, w, offsets, sample(6), mask, **settings).agrees(onnx_runtime, 1e-4)
    OneNode("DeformConv", x, w, offsets[..., 1:], **settings).fails("should have the shape")


def test_col2im():
    settings = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    node = OneNode("Col2Im", sample(2, 12, 9), ints(5, 6), ints(2, 3), **settings)
    node.agrees(onnx_runtime, 1e-6)
    OneNode("Col2Im", sample(1, 4, 5), ints(3, 3), ints(2, 2)).fails("has 4 blocks")
    OneNode("Col2Im", sample(1, 4, 4), ints(3, 3), ints(0, 2)).fails("do not make blocks")


def test_max_unpool():
    x = sample(1, 2, 2, dtype=np.float16)
    settings = {"kernel_shape": [3], "strides": [2], "pads": [1, 0]}
    OneNode("MaxUnpool", x, ints([[0, 3], [5, 6]]), **settings).agrees(onnx_reference)
    OneNode("MaxUnpool", x, ints([[0, 3], [5, -1]]), **settings).fails("out of range")


def test_center_crop_pad():
    x = sample(5, 2, 4, dtype=np.int8)
    OneNode("CenterCropPad", x, np.int32([7, 2]), axes=[-1, 0]).agrees()
    OneNode("CenterCropPad", x, ints(3)).fails("should list 3")
