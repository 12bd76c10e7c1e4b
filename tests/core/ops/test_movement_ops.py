"""Operators that make, convert or move elements."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

import skerry
from one_node import (
    OneNode,
    assert_same,
    floats,
    ints,
    onnx_reference,
    onnx_runtime,
    run,
    sample,
    symbolic,
)
from support import make_model

INT64 = np.iinfo(np.int64)
PAD_MODES = ["constant", "reflect", "edge", "wrap"]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.float32, np.int64, object])
def test_elements_of_every_width_move(dtype):
    x = sample(2, 4, 6, dtype=dtype)
    OneNode("Transpose", x).gives(x.T)
    OneNode("Concat", x, x[:, :1], x, axis=-2).gives(np.concatenate([x, x[:, :1], x], 1))
    OneNode("Split", x, ints(1, 0, 5), axis=-1, outputs=3).gives(*np.split(x, [1, 1], -1))
    OneNode("Slice", x, ints(-1), ints(0), ints(2), ints(-2)).gives(x[..., -1:0:-2])
    OneNode("Gather", x, ints(3, -4), axis=1).gives(x[:, [3, 0]])
    OneNode("Expand", x[..., :1], ints(3, 1, 1, 40)).gives(np.tile(x[..., :1], (3, 1, 1, 40)))
    OneNode("Tile", x, ints(2, 1, 3)).gives(np.tile(x, (2, 1, 3)))
    fill = x[0, 0, 1:2].reshape(())
    padded = np.pad(x, [(0, 1), (1, 0), (2, 3)], constant_values=fill.item())
    OneNode("Pad", x, ints(0, 1, 2, 1, 0, 3), fill).gives(padded)


@pytest.mark.parametrize("shape", [(3, 17, 9, 20), (1, 33, 1, 2), (2, 0, 3, 4)])
def test_every_transpose(shape, isa):
    x = sample(*shape)
    for perm in itertools.permutations(range(4)):
        (y,) = run(OneNode("Transpose", x, perm=perm).model(), {"in0": x})
        assert_same(y, x.transpose(perm))


bounds = st.integers(-7, 7) | st.sampled_from([INT64.min, INT64.max])
cuts = st.tuples(bounds, bounds, bounds.filter(bool))


@given(st.lists(st.integers(0, 5), min_size=3, max_size=3), cuts, cuts)
def test_slice(shape, first, last):
    x = sample(*shape)
    starts, ends, steps = (ints(*pair) for pair in zip(last, first, strict=True))

    def as_python(cut, size):
        # Unlike Python, ONNX starts a backward slice from before the front at the first element.
        return slice(max(cut[0], -size), *cut[1:])

    expected = x[as_python(first, shape[0]), :, as_python(last, shape[2])]
    OneNode("Slice", x, starts, ends, ints(-1, 0), steps).gives(expected)


def test_slice_backwards():
    x = np.arange(10, dtype=np.float32)
    OneNode("Slice", x, ints(9), ints(0), None, ints(-3), opset=13).gives(floats(9, 6, 3))
    OneNode("Slice", x, ints(-1), ints(INT64.min), None, ints(-1), opset=13).gives(x[::-1])
    OneNode("Slice", x, ints(-20), ints(-30), ints(0), ints(-1)).agrees(onnx_runtime)


def test_gather_keeps_the_rank_of_its_indices():
    x = sample(3, 4)
    OneNode("Gather", x, np.int64(1), opset=13).gives(x[1])
    OneNode("Gather", x, ints(1), opset=13).gives(x[1:2])
    OneNode("Gather", x, np.int32([[0, 1], [2, -1]]), axis=-1).gives(x[:, [[0, 1], [2, 3]]])
    OneNode("Gather", x, ints()).gives(x[:0])


@pytest.mark.parametrize("mode", PAD_MODES)
@pytest.mark.parametrize("pads", [(0, 0, 0, 0), (2, 1, 0, 3), (-1, 2, 1, -2), (0, -1, -2, 0)])
def test_pad(mode, pads):
    x = sample(5, 3, 6)
    OneNode("Pad", x, ints(*pads), None, ints(0, -1), mode=mode).agrees()
    OneNode("Pad", x.transpose(0, 2, 1), ints(*pads), None, ints(0, 1), mode=mode).agrees()


@pytest.mark.parametrize("mode", PAD_MODES)
@pytest.mark.parametrize("size", [1, 3])
def test_pad_wider_than_the_input(mode, size):
    x = sample(size)
    OneNode("Pad", x, ints(7, 8), mode=mode).gives(np.pad(x, (7, 8), mode))


AGREEING = [
    OneNode("Shape", sample(2, 0, 4)),
    OneNode("Shape", sample()),
    OneNode("Shape", sample(2, 3, 4), start=-2, end=9),
    OneNode("Shape", sample(2, 3, 4), start=2, end=1),
    OneNode("Size", sample(2, 3, dtype=np.float16)),
    OneNode("ConstantOfShape", ints(2, 3000)),
    OneNode("ConstantOfShape", ints(), value=numpy_helper.from_array(ints(7))),
    OneNode("ConstantOfShape", ints(0, 2), value=numpy_helper.from_array(np.float16([2]))),
    OneNode("Range", *ints(10, 3, -3)),
    OneNode("Range", *ints(3, 3, 1)),
    OneNode("Range", *np.int16([-30000, 30000, 7000])),
    OneNode("Range", *floats(1, 3.1, 0.25)),
    OneNode("Cast", floats(-1.7, 0, 2.9), to=TensorProto.INT32),
    OneNode("Cast", floats(-0.1, 0, np.nan), to=TensorProto.BOOL),
    OneNode("Cast", sample(700, dtype=np.float16), to=TensorProto.DOUBLE),
    OneNode("Cast", ints(300, -1), to=TensorProto.UINT8),
    OneNode("CastLike", sample(5), np.float16([])),
    OneNode("Transpose", sample()),
    OneNode("Expand", sample(), ints(2, 0)),
    OneNode("Expand", sample(3, 1), ints(1)),
    OneNode("Tile", sample(2, 3), ints(0, 2)),
    OneNode("Concat", sample(2, 0), sample(2, 3), sample(2, 0), axis=1),
    OneNode("Concat", sample(2, 3), axis=0),
    OneNode("Split", sample(7, 2), outputs=3, num_outputs=3),
    OneNode("Split", sample(2, 6), outputs=3, axis=1, opset=13),
    OneNode("Split", ints(4, 5, 6), outputs=2, split=[1, 2], opset=11),
    OneNode("Slice", sample(4, 5), starts=[1], ends=[-1], axes=[1], opset=9),
    OneNode("Slice", sample(4, 5), np.int32([1]), np.int32([3]), opset=10),
    OneNode("Pad", sample(2, 3), pads=[0, 1, 2, 0], value=1.5, opset=7),
    OneNode("Pad", sample(0, 3), ints(1, 0, 1, 0)),
    OneNode("Dropout", sample(2, 3), ratio=0.3, opset=7),
    OneNode("Dropout", sample(2, 3), np.float32(0.3), outputs=2),
    OneNode("Dropout", sample(2, 3), np.float32(0), np.bool_(True), outputs=2),
    OneNode("DepthToSpace", sample(2, 18, 2, 5), blocksize=3),
    OneNode("DepthToSpace", sample(2, 8, 2, 5), blocksize=2, mode="CRD"),
    OneNode("DepthToSpace", sample(0, 8, 2, 5), blocksize=2),
    OneNode("SpaceToDepth", sample(2, 3, 4, 6), blocksize=2),
]


@pytest.mark.parametrize("case", AGREEING, ids=lambda case: case.node.op_type)
def test_agrees_with_onnx_runtime(case):
    case.agrees(onnx_runtime)


def test_space_to_depth_with_channels_first():
    OneNode("SpaceToDepth", sample(2, 3, 4, 6), blocksize=2, mode="CRD", opset=28).agrees()


def test_an_old_dropout_mask_has_the_type_of_the_input():
    x = sample(2, 3)
    OneNode("Dropout", x, outputs=2, opset=7).gives(x, np.ones_like(x))


def test_range_across_all_of_int64():
    bounds = (INT64.min, INT64.max, INT64.max)
    OneNode("Range", *ints(*bounds)).gives(ints(*range(*bounds)))


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_cast_to_a_bare_exponent(mode):
    feeds = {"x": floats(0.124, 0.25, 1.1, 1.5, 1.9, 3, 1e20)}
    nodes = [
        helper.make_node("Cast", ["x"], ["e"], to=TensorProto.FLOAT8E8M0, round_mode=mode),
        helper.make_node("Cast", ["e"], ["y"], to=TensorProto.FLOAT),
    ]
    model = make_model(nodes, feeds, opset=24)
    assert_same(*run(model, feeds), *onnx_reference(model, feeds))


def test_cast_to_int4_wraps_integers_and_refuses_floats_out_of_range():
    def cast(x):
        nodes = [
            helper.make_node("Cast", ["x"], ["narrow"], to=TensorProto.INT4),
            helper.make_node("Cast", ["narrow"], ["y"], to=TensorProto.INT64),
        ]
        return run(make_model(nodes, {"x": x}), {"x": x})[0]

    assert_same(cast(floats(-8.5, 7.5)), ints(-8, 7))
    assert_same(cast(ints(-9, 8)), ints(7, -8))
    for x in (-9, 8, np.nan):
        with pytest.raises(skerry.Error, match="outside the range of int4"):
            cast(floats(x))


@pytest.mark.parametrize("named", [False, True])
def test_shape_arithmetic_that_mixes_sizes_constants_and_fed_values(named):
    feeds = {"x": sample(2, 3, 4), "fed": ints(2)}
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("Split", ["shape"], ["n", "c", "w"], num_outputs=3),
        helper.make_node("Gather", ["shape", "last"], ["gathered"]),
        helper.make_node("Slice", ["shape", "last", "zero", "zero", "last"], ["reversed"]),
        helper.make_node("Tile", ["n", "two"], ["tiled"]),
        helper.make_node("Concat", ["fed", "c", "gathered", "reversed", "tiled"], ["all"], axis=0),
        helper.make_node("Cast", ["all"], ["sizes"], to=TensorProto.INT64),
        helper.make_node("ConstantOfShape", ["sizes"], ["y"]),
    ]
    constants = {"last": ints(-1), "zero": ints(0), "two": ints(2)}
    model = make_model(nodes, feeds, constants, shapes=symbolic({"x": feeds["x"]} if named else {}))
    assert_same(*run(model, feeds), np.zeros((2, 3, 4, 4, 3, 2, 2), np.float32))


LARGE = [
    OneNode("Transpose", sample(3, 301, 203), perm=[2, 0, 1]),
    OneNode("Concat", sample(3, 50001), sample(3, 40003), axis=1),
    OneNode("Gather", sample(100, 1001), sample(301, dtype=np.int64)),
    OneNode("Pad", sample(5, 40001), ints(1, 9, 3, 7), mode="edge"),
    OneNode("Cast", sample(200001), to=TensorProto.FLOAT16),
]


@pytest.mark.parametrize("case", LARGE, ids=lambda case: case.node.op_type)
def test_work_that_threads_share(case):
    case.agrees()
    case.ignores_threads()


REFUSED = [
    (OneNode("Gather", sample(3, 4), ints(0, 3)), "index 3 is out of range"),
    (OneNode("Gather", sample(3, 4), np.int64(-4)), "index -4 is out of range"),
    (OneNode("Gather", ints(1, 2), np.int32([2])), "index 2 is out of range"),
    (OneNode("Gather", sample(0, 4), ints(0)), "index 0 is out of range"),
    (OneNode("Gather", sample(3), floats(0)), "int32 or int64"),
    (OneNode("Transpose", sample(2, 3), perm=[0, 0]), "listed twice"),
    (OneNode("Transpose", sample(2, 3), perm=[0, 2, 1]), "should have 3 axes"),
    (OneNode("Concat", sample(2, 3), sample(3, 3), axis=1), "should be 2"),
    (OneNode("Concat", sample(2), ints(1), axis=0), "should be float32"),
    (OneNode("Split", sample(5), ints(2, 2), outputs=2), "add up to 5"),
    (OneNode("Split", sample(5), ints(6, -1), outputs=2), "negative"),
    (OneNode("Split", sample(5), outputs=2, opset=13), "equal parts"),
    (OneNode("Slice", sample(5), ints(0), ints(1), ints(0), ints(0)), "no step should be 0"),
    (OneNode("Slice", sample(5), ints(0, 0), ints(1, 1)), "2 axes, but the input has 1"),
    (OneNode("Expand", sample(2), ints(3)), "do not broadcast"),
    (OneNode("Expand", sample(1), ints(-1)), "negative"),
    (OneNode("Tile", sample(2, 3), ints(2)), "should have 1 axes"),
    (OneNode("Pad", sample(2), ints(1)), "should be 2 pads"),
    (OneNode("Pad", sample(2), ints(-2, -1)), "crop more"),
    (OneNode("Pad", sample(2), ints(INT64.min, INT64.max)), "too large"),
    (OneNode("Pad", sample(0), ints(1, 1), mode="edge"), "no elements to pad with"),
    (OneNode("Pad", sample(2), ints(1, 1), np.int8(1)), "should be one float32"),
    (OneNode("ConstantOfShape", ints(1 << 30, 1 << 30)), "too large"),
    (OneNode("Range", *ints(0, 5, 0)), "should not be 0"),
    (OneNode("Range", *floats(0, np.nan, 1)), "at most"),
    (OneNode("Dropout", sample(2), None, np.bool_(True)), "training mode"),
    (OneNode("DepthToSpace", sample(1, 6, 2, 2), blocksize=2), "multiple of 4|cannot reshape"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED, ids=[c.node.op_type for c, _ in REFUSED])
def test_bad_operands_are_refused(case, message):
    case.fails(message)
