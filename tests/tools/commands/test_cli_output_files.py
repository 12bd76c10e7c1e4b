"""The files of `skerry run -o`."""

import resource
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from cli_support import echo_model, json_of, peak_memory, save_array, save_model
from support import run_skerry

X = np.arange(30, dtype=np.float32).reshape(10, 3)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("batch", ["batch", None, 1, 4, 10, 16])
def test_every_sample_is_saved(batch, tmp_path):
    out = tmp_path / "new" / "folder"
    result = json_of("run", echo_model(tmp_path, 3, batch), save_array(tmp_path, X), "-o", out)
    assert result["files"] == [
        {"name": "y", "dtype": "float32", "shape": [10, 3], "path": str(out / "y.npy")}
    ]
    assert list(contents(out)) == ["y.npy"]
    np.testing.assert_array_equal(np.load(out / "y.npy"), X, strict=True)


def test_any_names_give_distinct_files_in_the_folder(tmp_path):
    names = [
        "a/b",
        "a:b",
        "a_b",
        "A_B",
        "../up",
        str(tmp_path / "abs"),
        "..",
        "-rf",
        "x\ny",
        "输出",
    ]
    names += ["é" * 200 + "1", "é" * 200 + "2"]
    nodes = [helper.make_node("Add", ["x", f"c{i}"], [name]) for i, name in enumerate(names)]
    constants = {f"c{i}": np.float32(i) for i in range(len(names))}
    model = save_model(tmp_path, nodes, {"x": X}, constants, outputs=names)
    out = tmp_path / "out"
    files = json_of("run", model, save_array(tmp_path, X), "-o", out)["files"]

    paths = {file["name"]: Path(file["path"]) for file in files}
    assert set(paths.values()) == set(out.iterdir())
    assert len({path.name.lower() for path in paths.values()}) == len(names)
    assert not any(path.name.startswith((".", "-")) for path in paths.values())
    assert (paths["a_b"].name, paths["输出"].name) == ("a_b.npy", "输出.npy")
    for i, name in enumerate(names):
        np.testing.assert_array_equal(np.load(paths[name]), X + i)


def test_an_output_with_no_axis_of_samples_is_stacked(tmp_path):
    node = helper.make_node("Transpose", ["x"], ["y"])
    model = save_model(tmp_path, node, {"x": X[:1]})
    done = run_skerry("run", model, save_array(tmp_path, X), "-o", tmp_path)
    assert "new first axis" in done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), X.reshape(10, 3, 1), strict=True)


def test_outputs_of_different_shapes_get_a_file_each(tmp_path):
    node = helper.make_node("Identity", ["x"], ["y"])
    feeds = {"x": np.zeros((1, 1, 1, 1), np.uint8)}
    model = save_model(tmp_path, node, feeds, shapes={"x": ["batch", 1, "height", "width"]})
    images = [np.full(size, i, np.uint8) for i, size in enumerate([(5, 6), (5, 6), (8, 7)])]
    (tmp_path / "in").mkdir()
    for i, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / "in" / f"{i}.png")
    run_skerry("run", model, tmp_path / "in", "-o", tmp_path / "out")
    for i, image in enumerate(images):
        np.testing.assert_array_equal(np.load(tmp_path / "out" / f"y.{i}.npy"), image[None, None])


def test_strings_are_saved(tmp_path):
    words = np.array(["ant", "bée"], object)
    node = helper.make_node("Gather", ["words", "x"], ["y"])
    x = np.array([1, 0, 1])
    model = save_model(tmp_path, node, {"x": x[:1]}, {"words": words})
    assert (
        '"bée", "ant"' in run_skerry("run", model, save_array(tmp_path, x), "-o", tmp_path).stdout
    )
    assert np.load(tmp_path / "y.npy").tolist() == ["bée", "ant", "bée"]


def test_a_failure_on_a_late_sample_leaves_earlier_files(tmp_path):
    node = helper.make_node("Relu", ["x"], ["y"])
    model = save_model(tmp_path, node, {"x": np.zeros((1, 1, 64, 64), np.float32)})
    good, bad, out = tmp_path / "good.png", tmp_path / "bad.png", tmp_path / "out"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)).save(good)
    bad.write_bytes(good.read_bytes()[:1000])
    flags = ["--preprocess", "unit", "-o", out]
    run_skerry("run", model, good, *flags)
    before = contents(out)
    assert "bad.png" in run_skerry("run", model, good, good, bad, *flags, status=1).stderr
    assert contents(out) == before


@pytest.mark.parametrize("room", [50, X.nbytes + 1], ids=["while running", "at the end"])
def test_a_failed_write_leaves_earlier_files(room, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    out = tmp_path / "out"
    out.mkdir()
    (out / "y.npy").write_bytes(b"earlier")
    args = ["run", echo_model(tmp_path, 3), save_array(tmp_path, X), "-o", out]
    assert "cannot write" in run_skerry(*args, preexec_fn=limit, status=1).stderr
    assert contents(out) == {"y.npy": b"earlier"}


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    x = save_array(tmp_path, X)
    done = run_skerry("run", echo_model(tmp_path, 3), x, "-o", x, status=1)
    assert f"cannot write files in '{x}'" in done.stderr
    np.testing.assert_array_equal(np.load(x), X)


def test_memory_does_not_grow_with_the_outputs(tmp_path):
    model = echo_model(tmp_path, 25_000)
    peaks = []
    for samples in (50, 500):
        x = save_array(tmp_path, np.full((samples, 25_000), 2, np.float32))
        peaks.append(peak_memory("run", model, x, "-o", tmp_path))
    assert np.load(tmp_path / "y.npy", mmap_mode="r").shape == (500, 25_000)
    assert peaks[1] - peaks[0] < x.stat().st_size / 5
