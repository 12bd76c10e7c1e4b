"""Arrays that a caller passes are read where they are, and give what their files give."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from support import ROOT, make_model

MODEL = ROOT / "tests/data/fashion.onnx"
X = np.random.default_rng(0).random((8, 1, 28, 28), "f4")
Y = np.arange(8) % 10
INPUT = skerry.InferenceSession(MODEL).get_inputs()[0].name
CALLS = {
    "train": lambda x, y, out, **more: skerry.train(MODEL, x, y, out, epochs=1, **more),
    "quantize": lambda x, y, out, **more: skerry.quantize(MODEL, x, f"{out}/q", 8, truth=y, **more),
    "compile": lambda x, y, out, **more: skerry.compile(MODEL, "c", out, x, bits=8, **more),
}
PRODUCTS = {"train": "model.onnx", "quantize": "q", "compile": "model.qdq.onnx"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", CALLS)
def test_no_file_is_written_for_an_array(command):
    seen, updates = set(), []

    def look(*update):
        updates.append(update)
        seen.update(name for _, _, names in os.walk(".") for name in names)

    # Messages call the arrays by these names, which must not be taken for paths.
    for name in ("data", "samples", "truth", "memory", "files"):
        Path(name).mkdir()
    CALLS[command](
        {INPUT: np.asfortranarray(X)}, Y.astype(">i2"), "memory", progress=look, threads=1
    )
    assert updates and not [name for name in seen if name.endswith(".npy")]

    np.save("x.npy", X)
    np.save("y.npy", Y)
    CALLS[command]("x.npy", "y.npy", "files", threads=1)
    product = PRODUCTS[command]
    assert Path("memory", product).read_bytes() == Path("files", product).read_bytes()


def test_a_run_on_arrays_resumes_on_their_files():
    np.save("x.npy", X)
    np.save("y.npy", Y)
    skerry.train(MODEL, X, Y, "run", epochs=1, threads=1)
    resumed = skerry.train(MODEL, "x.npy", "y.npy", "run", epochs=2, resume=True, threads=1)
    unbroken = skerry.train(MODEL, X, Y, "unbroken", epochs=2, threads=1)
    assert resumed["epochs"][1]["train_loss"] == unbroken["epochs"][1]["train_loss"]


def test_masks_in_memory_follow_their_pictures_as_masks_in_a_file_do():
    random = np.random.default_rng(0)
    weights = {"w": random.normal(size=(2, 3, 1, 1)).astype("f4")}
    x = np.zeros((1, 3, 4, 4), "f4")
    model = make_model([make_node("Conv", ["x", "w"], ["y"])], {"x": x}, weights)
    pictures, masks = random.integers(0, 256, (4, 8, 8, 3), "u1"), random.integers(0, 2, (4, 8, 8))
    np.save("masks.npy", masks)
    losses = [
        skerry.train(model, pictures, truth, out, preprocess="unit", epochs=1)["epochs"][0]
        for truth, out in ((masks, "memory"), ("masks.npy", "files"))
    ]
    assert losses[0]["train_loss"] == losses[1]["train_loss"]


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [([], Y, "data is empty"), ({}, Y, "data is empty"), (X, Y.astype("U1"), "of type <U1")],
)
def test_what_is_no_array_of_samples_is_named(x, y, words):
    with pytest.raises(skerry.Error, match=words):
        CALLS["train"](x, y, "out")
