"""`skerry.Project` measures how bare pictures are scaled, where they have labels."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import skerry
from cli_support import json_of
from support import shared_data
from train_support import model_of

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
COLOURS = np.uint8([[30, 60, 90], [90, 120, 30], [150, 90, 160], [210, 180, 120], [240, 230, 250]])
CLASSES = np.arange(30) % len(COLOURS)
NOISE = np.random.default_rng(0).integers(0, 5, (30, 8, 8, 3), np.uint8)
PIXELS = COLOURS[CLASSES, None, None] + NOISE
PICTURES = [Image.fromarray(pixels) for pixels in PIXELS]
LABELLED = list(zip(PICTURES, CLASSES.tolist(), strict=True))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


def nearest_colour(scaled):
    """A classifier that knows `COLOURS` only as `scaled` gives them."""
    centres = scaled(COLOURS.astype("f4"))
    sharpness = np.float32(20 / centres.var())
    text = """g (float[1, 3, 8, 8] x) => (float[1, 5] y) {
        pooled = GlobalAveragePool(x)
        flat = Flatten(pooled)
        y = Gemm<transB = 1>(flat, w, b)
    }"""
    return model_of(text, w=2 * sharpness * centres, b=-sharpness * (centres**2).sum(1))


SIGNED = nearest_colour(lambda x: x / 127.5 - 1)


def compiled(model, samples, **options):
    project = skerry.Project("colours")
    project.add_model(model, samples, max_samples=25)
    experiment = project.compile("cortex-m4", threads=1, **options)
    return experiment["options"], "\n".join(project.save("out").logs)


def save_class_folders():
    for i, (picture, label) in enumerate(LABELLED):
        os.makedirs(f"data/{label}", exist_ok=True)
        picture.save(f"data/{label}/{i}.png")
    return "data"


@pytest.mark.parametrize(
    ("name", "scaled"),
    [
        ("unit", lambda x: x / 255),
        ("signed", lambda x: x / 127.5 - 1),
        ("raw", lambda x: x),
        ("imagenet", lambda x: (x / 255 - MEAN) / STD),
        ("unit with blue first", lambda x: x[:, ::-1] / 255),
        ("Caffe's mean", lambda x: x[:, ::-1] - np.float32([103.939, 116.779, 123.68])),
    ],
)
def test_the_scaling_that_fits_is_taken_and_named(name, scaled):
    _, log = compiled(nearest_colour(scaled), LABELLED)
    assert f"the scaling '{name}" in log
    assert json_of("eval", "out", "--data", save_class_folders())["top1"] == 1


@pytest.mark.parametrize(
    "samples",
    [
        lambda: [{"image": picture, "label": label} for picture, label in LABELLED],
        lambda: iter(LABELLED),
        lambda: (PIXELS, CLASSES[:, None]),
        lambda: [(PIXELS[i : i + 10], np.eye(5)[CLASSES[i : i + 10]]) for i in (0, 10, 20)],
        save_class_folders,
    ],
    ids=["dicts", "stream", "bytes", "one-hot batches", "class folders"],
)
def test_forms_of_pictures_with_labels(samples):
    assert compiled(SIGNED, samples())[0]["preprocess"] == "signed"


@pytest.mark.parametrize(
    "samples",
    [
        PICTURES,
        PIXELS,
        [(picture, 0) for picture in PICTURES],
        [(picture, i // 6) for i, picture in enumerate(PICTURES)],
        [(picture, 7) for picture in PICTURES],
    ],
    ids=["no labels", "bytes", "one class", "wrong labels", "another model's labels"],
)
def test_without_labels_that_tell_it_asks(samples):
    with pytest.raises(skerry.Error, match=r"(?s)--preprocess signed.*preprocess=\.\.\."):
        compiled(SIGNED, samples)
    assert skerry.Project("colours").compile("c", preprocess="signed")["id"] == 1


def test_a_stated_scaling_is_not_measured():
    assert compiled(SIGNED, LABELLED, preprocess="raw")[0]["preprocess"] == "raw"
    onnx.save(SIGNED, "m.onnx")
    Path("preprocessor_config.json").write_text(json.dumps({"image_mean": 0.5, "image_std": 0.5}))
    options, log = compiled("m.onnx", PICTURES)
    assert "preprocess" not in options and "mean 0.5, std 0.5" in log


@pytest.mark.full
def test_a_pretrained_resnet_18_and_bare_photos(torch):
    import timm

    data = shared_data("imagenet")
    rows = [line.split("\t") for line in (data / "eval.tsv").read_text().splitlines()][::10]
    photos = [(Image.open(data / "eval" / name).convert("RGB"), int(n)) for name, n in rows]
    module = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    project = skerry.Project("resnet")
    project.add_model(module, photos, model_inputs=[["input", (1, 3, 224, 224), float]])
    options = project.compile("tda4vm", bits=8, accuracy_level=0, threads=1)["options"]
    print("\n".join(project.save("out").logs))
    assert options.get("preprocess") == "imagenet" or options["mean"].startswith("0.485")
    assert "bgr" not in options
