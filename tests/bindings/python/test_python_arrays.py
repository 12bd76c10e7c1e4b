"""How values cross between NumPy and the engine."""

import gc
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import skerry
from support import make_model

NUMPY_TYPES = "bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
ML_TYPES = """bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu
    float4_e2m1fn int4 uint4 int2 uint2"""


def identity_model(example, shape=None):
    node = helper.make_node("Identity", ["x"], ["y"])
    return make_model([node], {"x": example}, shapes={"x": shape}, opset=25).SerializeToString()


def identity(example, shape=None):
    """A function that sends a value through a model made for values like `example`."""
    session = skerry.InferenceSession(identity_model(example, shape))
    return lambda value: session.run(None, {"x": value})[0]


def assert_same(actual, expected):
    assert type(actual) is np.ndarray
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", NUMPY_TYPES.split() + ML_TYPES.split())
def test_every_type_crosses_bit_for_bit(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    x = np.array([[1, -2, 0], [-1, 1, 3]]).astype(dtype)
    session = skerry.InferenceSession(identity_model(x))
    for value in (x, np.asfortranarray(x)):
        (y,) = session.run(None, {"x": value})
        assert (y.dtype, y.shape, y.tobytes()) == (dtype, (2, 3), value.tobytes())
    onnx_name = TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(dtype)).lower()
    assert session.get_inputs()[0].type == f"tensor({onnx_name})"


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), "f4", offset=1).reshape(x.shape),
    "read-only": lambda x: np.frombuffer(x.tobytes(), "f4").reshape(x.shape),
    "pickled": lambda x: pickle.loads(pickle.dumps(x)),
    "subclass": lambda x: x.view(np.memmap),
    "memoryview": memoryview,
    "lists": lambda x: x.tolist(),
    "list of rows": list,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_result(layout):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert_same(identity(x)(LAYOUTS[layout](x)), x)


@pytest.mark.parametrize("layout", ["read-only", "pickled", "subclass"])
def test_contiguous_arrays_are_not_copied(layout):
    x = LAYOUTS[layout](np.ones((512, 512), np.float32))
    run = identity(x)

    def allocated_by_python(value):
        tracemalloc.start()
        run(value)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert allocated_by_python(x) < x.nbytes / 10
    assert allocated_by_python(x.T) >= x.nbytes


def test_outputs_are_writable_and_outlive_the_session():
    x = np.arange(1000, dtype=np.float32)
    run = identity(x)
    first, second = run(x), run(x + 1)
    del run
    gc.collect()
    first *= 2
    assert_same(x, np.arange(1000, dtype=np.float32))
    assert_same(first, 2 * x)
    assert_same(second, x + 1)


def test_a_run_keeps_no_reference_to_its_inputs():
    x = np.ones(3, np.float32)
    run = identity(x)
    before = sys.getrefcount(x)
    run(x)
    assert sys.getrefcount(x) == before


@pytest.mark.parametrize("value", [np.float32(2), np.array(2, np.float32), 2.0, 2])
def test_scalars(value):
    assert_same(identity(np.float32(0))(value), np.array(2, np.float32))


@pytest.mark.parametrize("value", [np.zeros(0, np.int64), []])
def test_empty_arrays(value):
    assert_same(identity(np.zeros(1, np.int64), ["n"])(value), np.zeros(0, np.int64))


def test_stray_high_bits_are_dropped():
    # Pillow's one-bit images hold 255 for True.
    flags = np.array([0, 255, 2], np.uint8).view(bool)
    assert identity(flags)(flags).view(np.uint8).tolist() == [0, 1, 1]
    nibbles = np.array([-1, 7, -8], np.int8).view(ml_dtypes.int4)
    assert identity(nibbles)(nibbles).view(np.uint8).tolist() == [15, 7, 8]


@pytest.mark.parametrize("make", [list, np.array, lambda words: np.array(words, object)])
def test_strings(make):
    words = [["", "naïve"], ["a\0b", "日本 \udcff"]]
    expected = np.array(words, object)
    assert_same(identity(expected)(make(words)), expected)


def test_bytes_count_as_strings():
    expected = np.array(["é"], object)
    assert_same(identity(expected)(np.array(["é".encode()])), expected)


def test_sequences():
    items = [np.ones((2, 3), np.float32), np.zeros((1, 3), np.float32)]
    run = identity(items)
    for actual, expected in zip(run(items), items, strict=True):
        assert_same(actual, expected)
    assert run([]) == []
    with pytest.raises(skerry.Error, match=r"'x' is a sequence.*pass a list of arrays"):
        run(items[0])


def test_optionals():
    optional = helper.make_optional_type_proto(
        helper.make_tensor_type_proto(TensorProto.FLOAT, [1])
    )
    x, y = (helper.make_value_info(name, optional) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "g", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    session = skerry.InferenceSession(model.SerializeToString())
    assert session.get_inputs()[0].type == "optional(tensor(float))"
    assert session.run(None, {}) == session.run(None, {"x": None}) == [None]
    assert_same(session.run(None, {"x": [5]})[0], np.array([5], np.float32))


@pytest.mark.parametrize(
    ("dtype", "value", "message"),
    [
        ("float32", np.ones(1), r"'x' must be float32, but got float64; .*astype\(np.float32\)"),
        ("float32", np.ones(1, np.int32), "but got int32"),
        ("float32", np.ones(1, "M8[s]"), "but got datetime64"),
        ("bool", np.ones(1, np.uint8), r"astype\(bool\)"),
        ("bfloat16", np.ones(1, np.float16), r"astype\(ml_dtypes.bfloat16\)"),
        ("float32", [[1], [1, 2]], "'x' cannot be made into an array"),
        ("float32", {"a": 1}, "'x' must be an array of float32, but got dict"),
        ("float32", "cat.jpg", "'x' must be an array of float32, but got str"),
        ("float32", ["1"], "float32 cannot hold"),
        ("float32", [None], "float32 cannot hold"),
        ("int64", [1.5], "int64 cannot hold"),
        ("uint8", [256], "uint8 cannot hold"),
        ("uint8", [-1], "uint8 cannot hold"),
        ("int4", [8], "int4 cannot hold"),
        ("bool", [2], "bool cannot hold"),
        ("object", [1], "each element of input 'x' must be a str, but got int"),
        ("object", ["\ud800"], "lone surrogate"),
    ],
)
def test_a_wrong_type_is_an_error(dtype, value, message):
    with pytest.raises(skerry.Error, match=message):
        identity(np.zeros(1, dtype))(value)


def test_ml_dtypes_is_needed_only_for_its_types(tmp_path):
    (tmp_path / "plain.onnx").write_bytes(identity_model(np.zeros(1, np.float16)))
    (tmp_path / "narrow.onnx").write_bytes(identity_model(np.zeros(1, ml_dtypes.bfloat16)))
    script = f"""
import sys
sys.path.insert(0, {str(Path(skerry.__file__).parents[1])!r})
sys.modules["ml_dtypes"] = None
import skerry
for name in "plain.onnx", "narrow.onnx":
    print(skerry.InferenceSession(name).run(None, {{"x": [3]}})[0])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "[3.]\n"
    assert "skerry.Error: NumPy has no bfloat16" in done.stderr
    assert "pip install --upgrade ml_dtypes" in done.stderr
