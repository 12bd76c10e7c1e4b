"""Models load in each form that people save them in, and damaged ones get a clear error."""

import gzip
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

import skerry
from cli_support import peak_memory
from one_node import assert_same, floats, ints, run, sample
from support import make_model, run_skerry, value_info

X = {"x": floats(1, -2, 3)}


def refuses(model, message):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    with pytest.raises(skerry.Error, match=message):
        skerry.InferenceSession(source)


def model_of(*nodes, opset=21):
    """From `x` to `y`, without ONNX's inference, which would refuse some of these."""
    graph = helper.make_graph(nodes, "test", [value_info("x", X["x"])], [value_info("y", X["x"])])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def giving(tensor):
    """A model whose output is that initializer, dense or sparse, which is named `y`."""
    model = model_of()
    model.graph.output[0].ClearField("type")
    is_dense = isinstance(tensor, TensorProto)
    (model.graph.initializer if is_dense else model.graph.sparse_initializer).append(tensor)
    return model


def test_initializers_that_are_listed_as_inputs_need_no_feed():
    model = make_model(make_node("Add", ["x", "w"], ["y"]), X, {"w": floats(1, 1, 1)})
    model.graph.input.insert(0, value_info("w", X["x"]))
    assert [i.name for i in skerry.InferenceSession(model.SerializeToString()).get_inputs()] == [
        "x"
    ]
    assert_same(run(model, X)[0], floats(2, -1, 4))


def sparse(indices, shape=(2, 3)):
    values = numpy_helper.from_array(floats(5, 7), "y")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(ints(*indices)), shape)


@pytest.mark.parametrize(
    ("attribute", "value", "expected"),
    [
        ("value", numpy_helper.from_array(sample(70, 70)), sample(70, 70)),
        ("value_float", 0.0, np.float32(0)),
        ("value_floats", [1.5, 2.0], floats(1.5, 2)),
        ("value_int", -(2**63), np.int64(-(2**63))),
        ("value_ints", [3, -4], ints(3, -4)),
        ("value_string", "é", np.array("é")),
        ("value_strings", ["a", ""], np.array(["a", ""])),
        ("sparse_value", sparse([1, 5]), floats([0, 5, 0], [0, 0, 7])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_constant_nodes(attribute, value, expected):
    model = make_model(make_node("Constant", [], ["y"], **{attribute: value}), {})
    assert_same(run(model, {})[0], expected)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["flat", "by axis"])
def test_sparse_initializers(indices):
    assert_same(run(giving(sparse(indices)), X)[0], floats([0, 5, 0], [0, 0, 7]))


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 0]], [1, 2, 3]])
def test_sparse_indices_are_checked(indices):
    refuses(giving(sparse(indices)), "the sparse tensor 'y' has")


NUMBERS = [
    *map(np.dtype, "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()),  # noqa: SIM905
    *(
        np.dtype(getattr(ml_dtypes, name))
        for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "int4", "uint2")
    ),
]


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.parametrize("raw", [False, True], ids=["typed", "raw"])
def test_tensors_of_each_type(dtype, raw):
    array = np.array([0, 1, -2, 3, -1]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(dtype)
    tensor = (
        numpy_helper.from_array(array, "y") if raw else helper.make_tensor("y", code, [5], array)
    )
    assert tensor.HasField("raw_data") == raw
    (actual,) = run(giving(tensor), X)
    assert (actual.dtype, actual.tolist()) == (dtype, array.tolist())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, r"float32 \[3\] takes 12 bytes, but 8 are stored"),
        ({"dims": [1], "float_data": [1, 2]}, "takes 4 bytes, but 8 are stored"),
        ({"dims": [2, -1]}, "negative"),
        ({"dims": [2**40, 2**40]}, "limit"),
        ({"dims": [1] * 33, "float_data": [1]}, "limit"),
        ({"dims": [2], "data_type": TensorProto.STRING, "string_data": [b"a"]}, "2"),
        ({"data_type": TensorProto.COMPLEX64, "float_data": [1, 2]}, "complex"),
        ({"data_type": 99}, "99"),
    ],
)
def test_damaged_tensors(fields, message):
    tensor = TensorProto(**{"name": "y", "data_type": TensorProto.FLOAT} | fields)
    refuses(giving(tensor), f"tensor 'y': .*{message}")


def test_nodes_in_any_order():
    nodes = [make_node("Add", ["a", "b"], ["y"]), make_node("Neg", ["a"], ["b"])]
    assert_same(run(model_of(*nodes, make_node("Relu", ["x"], ["a"])), X)[0], floats(0, 0, 0))


def test_a_long_chain_in_reverse_order():
    names = ["x", *map(str, range(20_000)), "y"]
    nodes = [make_node("Neg", [names[i]], [names[i + 1]]) for i in range(len(names) - 1)]
    assert_same(run(model_of(*reversed(nodes)), X)[0], -X["x"])


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (["ay", "ya"], "depends on its own output"),
        (["yy"], "depends on its own output"),
        (["xy", "xy"], "'y' is defined twice"),
        (["xx"], "'x' is defined twice"),
        (["ay"], "'a' is used, but nothing defines it"),
        (["xa"], "'y' is used, but nothing defines it"),
    ],
)
def test_broken_graphs(edges, message):
    refuses(model_of(*(make_node("Relu", [a], [b]) for a, b in edges)), message)


def test_all_unsupported_operators_are_listed_at_once():
    model = model_of(
        make_node("Frob", ["x"], ["a"]),
        make_node("Relu", ["a"], ["b"], domain="com.example"),
        make_node("Frob", ["b"], ["y"]),
    )
    refuses(model, r"support: Frob \(2 nodes\), com.example.Relu \(1 node\); export it without")


def test_internal_operators_are_out_of_reach():
    refuses(model_of(make_node("Conv", ["x", "x"], ["y"], domain="skerry")), "reserved")


def test_opsets_out_of_range():
    add = make_node("Add", ["x", "x"], ["y"])
    refuses(model_of(add, opset=6), "Add of opset 6.*onnx.version_converter")
    refuses(model_of(add, opset=999), "opset 999, but Skerry reads up to")
    assert_same(run(model_of(add, opset=7), X)[0], 2 * X["x"])


def with_functions(count, calls, last="Neg"):
    """Function i calls function i + 1 that many times in a row."""
    model = model_of(make_node("f0", ["x"], ["y"], domain="local"))
    names = [f"f{i}" for i in range(count)] + [last]
    for i in range(count):
        domain = "" if names[i + 1] == "Neg" else "local"
        body = [
            make_node(names[i + 1], [f"t{j}"], [f"t{j + 1}"], domain=domain) for j in range(calls)
        ]
        model.functions.append(
            helper.make_function("local", names[i], ["t0"], [f"t{calls}"], body, model.opset_import)
        )
    return model


def test_limits_on_nesting():
    assert_same(run(with_functions(60, calls=1), X)[0], -X["x"])
    refuses(with_functions(70, calls=1), "nested over 64 deep")
    refuses(with_functions(2, calls=1, last="f0"), "calls itself")
    refuses(with_functions(30, calls=2), "over 500000 nodes")


@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize("last", ["Identity", "ReduceSum"])
def test_the_limit_on_a_tensor_s_size(fed, last):
    shape = {"shape": ints(2**15, 2**15)}
    nodes = [make_node("ConstantOfShape", ["shape"], ["a"]), make_node(last, ["a"], ["y"])]
    feeds, constants = (shape, {}) if fed else ({}, shape)
    with pytest.raises(skerry.Error, match="over the limit.*SKERRY_MAX_TENSOR_MB"):  # noqa: RUF043
        run(make_model(nodes, feeds, constants), feeds)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html>\n<html></html>", "an HTML page"),
        (b"PK\x03\x04" + bytes(30), "a zip archive"),
        (gzip.compress(b"model", mtime=0), "a gzip archive"),
        *((pickle.dumps({"a": 1}, protocol), "a Python pickle") for protocol in (2, 3, 4, 5)),
        (b"\x1c\0\0\0TFL3" + bytes(8), "TensorFlow Lite"),
        (b'\x10\0\0\0\0\0\0\0{"a":{}}', "safetensors"),
        (b'\x08\x01\0\0\0\0\0\0{"a":{}}', "safetensors"),
        (b"Entry not found", "not an ONNX model"),
        (numpy_helper.from_array(sample(3)).SerializeToString(), "not an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_files_are_named(tmp_path, contents, message):
    path = tmp_path / "model.onnx"
    path.write_bytes(contents)
    refuses(path, f"cannot load '.*model.onnx': .*{message}")
    assert message in run_skerry("inspect", path, status=1).stderr


def test_a_file_that_is_cut_off_anywhere():
    model = make_model(make_node("Add", ["x", "w"], ["y"]), X, {"w": floats(1, 1, 1)})
    contents = model.SerializeToString()
    for size in range(1, len(contents)):
        refuses(contents[:size], "cut off")


def test_paths_that_are_no_file(tmp_path):
    refuses(tmp_path / "absent.onnx", "absent.onnx")
    refuses(tmp_path, "folder")


def test_a_table_that_is_kept_is_never_resident_twice(tmp_path):
    peaks, feeds = [], {"x": ints(0)}
    for rows in 2, 10_000:
        table = {"table": np.ones((rows, 1000), np.float32)}
        model = make_model(make_node("Gather", ["table", "x"], ["y"]), feeds, table)
        onnx.save(model, tmp_path / "model.onnx")
        peaks.append(peak_memory("bench", tmp_path / "model.onnx", "--runs", 1))
    assert peaks[1] - peaks[0] < 1.5 * table["table"].nbytes
