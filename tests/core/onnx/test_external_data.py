"""Weights that stay in a file while a model loads: beside the model, or in it."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node

import skerry
from one_node import assert_same, sample
from support import make_model, value_info

X = sample(2, 80)
# Large enough to be read in place. The byte before them leaves them unaligned.
WEIGHTS = {"odd": np.ones(1, np.int8), "w": sample(80, 80), "b": sample(60, 2, 80)}


def save(path, location="weights.bin", **options):
    nodes = [make_node("MatMul", ["x", "w"], ["a"]), make_node("Add", ["a", "b"], ["y"])]
    model = make_model(nodes, {"x": X}, WEIGHTS, outputs=["y", "b"])
    path.parent.mkdir(parents=True, exist_ok=True)
    external = {"save_as_external_data": bool(location), "location": location, "size_threshold": 0}
    onnx.save(model, path, **external, **options)
    return path


def check(session):
    y, b = session.run(None, {"x": X})
    assert_same(y, X @ WEIGHTS["w"] + WEIGHTS["b"], 1e-4)
    assert_same(b, WEIGHTS["b"])


def restate(path, **entries):
    """Changes what the model says of its external data. `None` drops an entry."""
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        merged = {entry.key: entry.value for entry in tensor.external_data} | entries
        del tensor.external_data[:]
        for key, value in merged.items():
            if value is not None:
                tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())


def refuses(source, message):
    with pytest.raises(skerry.Error, match=message):
        skerry.InferenceSession(source)


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "l'été 1" / "model.onnx")


def test_from_any_folder(path, monkeypatch):
    for folder in (path.parent, path.parent.parent, "/"):
        monkeypatch.chdir(folder)
        check(skerry.InferenceSession(os.path.relpath(path)))


def test_written_twice_to_one_place(path):
    check(skerry.InferenceSession(save(path)))


def test_a_file_a_tensor_without_offset_or_length(tmp_path):
    path = save(tmp_path / "model.onnx", all_tensors_to_one_file=False)
    restate(path, offset=None, length=None)
    check(skerry.InferenceSession(path))


@pytest.mark.parametrize("location", ["sub/weights.bin", "./sub/../sub/weights.bin"])
def test_in_a_subfolder(path, location):
    (path.parent / "sub").mkdir()
    path.with_name("weights.bin").rename(path.parent / "sub/weights.bin")
    restate(path, location=location)
    check(skerry.InferenceSession(path))


def test_a_hugging_face_cache_made_of_links(path, tmp_path):
    blobs, snapshot = tmp_path / "cache/blobs", tmp_path / "cache/snapshots/0123/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    for blob, name in [("aa", "model.onnx"), ("bb", "weights.bin")]:
        path.with_name(name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    check(skerry.InferenceSession(snapshot / "model.onnx"))


def test_a_link_to_the_model_or_to_its_folder(path, tmp_path):
    (tmp_path / "latest.onnx").symlink_to(path)
    (tmp_path / "latest").symlink_to(path.parent)
    check(skerry.InferenceSession(tmp_path / "latest.onnx"))
    check(skerry.InferenceSession(tmp_path / "latest/model.onnx"))


@pytest.mark.parametrize("way", ["../outside.bin", "sub/../../outside.bin", "/", "file", "folder"])
def test_data_may_not_leave_the_folder(path, tmp_path, way):
    outside = path.with_name("weights.bin").rename(tmp_path / "outside.bin")
    path.with_name("file").symlink_to(outside)
    path.with_name("folder").symlink_to(tmp_path)
    restate(path, location={"/": outside, "folder": "folder/outside.bin"}.get(way, way))
    refuses(path, "lies outside the model's folder")


def test_data_that_is_missing_or_is_something_else(path):
    data = path.with_name("weights.bin")
    refuses(path.read_bytes(), "load the model by its path")
    data.write_bytes(data.read_bytes()[:-1])
    refuses(path, "'weights.bin' is cut off: it has 64000 bytes")
    data.write_text("version https://git-lfs.github.com/spec/v1\n")
    refuses(path, "git lfs pull")
    data.unlink()
    refuses(path, "weights.bin', which is missing")
    os.mkfifo(data)
    refuses(path, "is not a file")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": -1}, "not a size"),
        ({"offset": "1e3"}, "not a size"),
        ({"length": 2**64}, "not a size"),
        ({"offset": 2**63 - 1}, "cut off"),
        ({"length": 2**63 - 1}, "cut off"),
        ({"length": 2}, "takes 1 bytes, but 2 are stored"),
    ],
)
def test_wrong_offsets_and_lengths(path, entries, message):
    restate(path, **entries)
    refuses(path, message)


@pytest.mark.parametrize("location", [None, "weights.bin"])
@pytest.mark.parametrize("optimize", [True, False])
def test_the_files_are_not_needed_after_loading(tmp_path, location, optimize):
    options = skerry.SessionOptions()
    options._optimize = optimize
    session = skerry.InferenceSession(save(tmp_path / "model.onnx", location), options)
    for file in tmp_path.iterdir():
        file.write_bytes(bytes(file.stat().st_size))
        file.unlink()
    check(session)


@pytest.mark.parametrize("shaped", [True, False])
def test_nor_are_the_weights_of_a_subgraph(tmp_path, shaped):
    weights = numpy_helper.from_array(WEIGHTS["w"], "w")
    row = value_info("row", X[0])
    product = make_node("MatMul", ["row", "w"], ["out"])
    body = helper.make_graph([product], "body", [row], [value_info("out", X[0])], [weights])
    model = make_model(make_node("Scan", ["x"], ["y"], body=body, num_scan_inputs=1), {"x": X})
    if not shaped:
        model.graph.input[0].type.tensor_type.ClearField("shape")
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    session = skerry.InferenceSession(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert_same(session.run(None, {"x": X})[0], X @ WEIGHTS["w"], 1e-4)
