"""Resize and Upsample."""

import numpy as np
import pytest

from one_node import OneNode, floats, ints, onnx_runtime, sample

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
MODES = ["nearest", "linear", "cubic"]

# A few dozen roundings of float32, on values of a few units.
TOLERANCE = 1e-5


def resize(x, *, roi=None, scales=None, sizes=None, transform="half_pixel", **attributes):
    roi, scales = (None if v is None else floats(*v) for v in (roi, scales))
    sizes = None if sizes is None else ints(*sizes)
    attributes["coordinate_transformation_mode"] = transform
    return OneNode("Resize", x, roi, scales, sizes, **attributes)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nearest(transform, rounding):
    options = {"transform": transform, "nearest_mode": rounding}
    resize(sample(2, 3, 4, 8), scales=(1, 1, 2, 0.5), **options).agrees()
    resize(sample(2, 4, 8, 3), sizes=(2, 16, 1, 3), **options).agrees()


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("extra", [{}, {"antialias": 1}, {"exclude_outside": 1}])
def test_blending(transform, mode, extra):
    options = {"transform": transform, "mode": mode, **extra}
    resize(sample(2, 3, 5, 11), scales=(1, 1, 1.7, 0.4), **options).agrees(tolerance=TOLERANCE)
    resize(sample(2, 9, 4, 5), sizes=(2, 1, 7, 5), **options).agrees(tolerance=TOLERANCE)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("channels", [1, 3, 19, 64])
def test_channels_last(mode, channels, isa):
    case = resize(sample(2, 20, 24, channels), scales=(2, 2), axes=[1, 2], mode=mode)
    case.agrees(tolerance=TOLERANCE)
    case.ignores_threads()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("sizes", [(7, 4, 5, 6), (3, 4, 5, 13), (5, 4, 8, 6), (4, 7, 3, 11)])
def test_any_axes(mode, sizes):
    resize(sample(3, 4, 5, 6), sizes=sizes, mode=mode).agrees(tolerance=TOLERANCE)


@pytest.mark.parametrize("mode", MODES)
def test_crop_with_extrapolation(mode):
    options = {"transform": "tf_crop_and_resize", "extrapolation_value": 9.0, "mode": mode}
    x = sample(2, 6, 7)
    for sizes in [(5, 4), (1, 6)]:
        case = resize(x, roi=(-0.3, 0.2, 0.9, 1.4), sizes=sizes, axes=[2, 1], **options)
        case.agrees(tolerance=TOLERANCE)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_aspect_ratio(policy):
    options = {"keep_aspect_ratio_policy": policy, "mode": "linear"}
    resize(sample(2, 6, 9), sizes=(5, 11), axes=[-2, -1], **options).agrees(tolerance=TOLERANCE)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float16, np.float64])
@pytest.mark.parametrize("mode", MODES)
def test_types(dtype, mode):
    tolerance = {np.float16: 2.0**-10, np.float64: 1e-14}.get(dtype, 0)
    resize(sample(4, 6, dtype=dtype), sizes=(8, 3), mode=mode).agrees(tolerance=tolerance)


def test_ties_are_exact():
    case = resize(floats(*range(20)), sizes=(6,), nearest_mode="round_prefer_ceil", opset=13)
    case.gives(floats(1, 5, 8, 11, 15, 18))


@pytest.mark.parametrize("scale", [0.6, 0.7, 1.2])
def test_a_scale_counts_at_its_own_precision(scale):
    options = {"transform": "asymmetric", "nearest_mode": "floor"}
    resize(sample(1, 1, 10, 20), scales=(1, 1, scale, scale), **options).agrees(onnx_runtime)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_forms(mode):
    x = sample(1, 2, 5, 4)
    for case in [
        OneNode("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7),
        OneNode("Upsample", x, floats(1, 1, 2.5, 3), mode=mode, opset=9),
        OneNode("Resize", x, floats(1, 1, 2, 1.5), mode=mode, opset=10),
        OneNode("Resize", x, floats(1, 1, 0.6, 1.5), mode=mode, opset=10),
        resize(x, roi=(), scales=(), sizes=(1, 2, 7, 3), mode=mode, opset=11),
        resize(x, roi=(), scales=(1, 1, 2, 0.5), mode=mode, opset=11),
    ]:
        case.agrees(onnx_runtime, TOLERANCE)


def test_the_transform_that_only_opset_11_has():
    options = {"transform": "tf_half_pixel_for_nn", "opset": 11}
    resize(sample(1, 1, 4, 4), roi=(), scales=(), sizes=(1, 1, 3, 2), **options).agrees(
        onnx_runtime
    )


def test_empty_results():
    resize(sample(0, 4), scales=(1, 2), mode="linear").gives(sample(0, 8))
    resize(sample(2, 4), scales=(1, 1e-30), mode="cubic", antialias=1).gives(sample(2, 0))


def test_bad_operands_are_refused():
    x = sample(2, 3)
    resize(x).fails("exactly one of scales and sizes")
    resize(x, scales=(1, 2), sizes=(2, 6)).fails("exactly one of scales and sizes")
    resize(x, scales=(2,)).fails("should be 2 scales or sizes")
    resize(x, scales=(1, np.nan)).fails("should be positive")
    resize(x, scales=(1, 6e10)).fails("too large")
    resize(x, sizes=(2, -1)).fails("negative")
    resize(x, sizes=(2, 2), mode="area").fails("one of nearest, linear, cubic")
    resize(x, sizes=(2, 2), roi=(0, 1), transform="tf_crop_and_resize").fails("4 numbers")
    resize(sample(0, 3), sizes=(2, 3)).fails("empty tensor")
