"""Pictures as the truth. A run's first loss must be that of the masks as Pillow reads them."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from cli_support import json_of, softmax
from data_support import idx_bytes, numbers
from skerry.training.artifacts import LossType, OptimType, generate_artifacts
from support import run_skerry
from train_support import model_of, reference

COUNT, SIZE = 4, (8, 12)
TRAIN = ["train", "m.onnx", "--data", "x", "--truth", "y", "--epochs", 1, "--threads", 1, "-o", "o"]
UNIT = ["--preprocess", "unit"]


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_net(channels=3, size=SIZE, layer="", ending="Identity(z)"):
    text = f"""g (float[N, 3, {size[0]}, {size[1]}] x) => (float[N, A, B, C] y) {{
        z = Conv<{layer or "pads = [1, 1, 1, 1]"}>(x, w, b)
        y = {ending}
    }}"""
    onnx.save(model_of(text, w=(channels, 3, 3, 3), b=(channels,)), "m.onnx")


def save_all(folder, images, suffix="png", **options):
    os.makedirs(folder, exist_ok=True)
    for i, image in enumerate(images):
        image.save(f"{folder}/{i}.{suffix}", **options)
    return images


def pictures(size=SIZE):
    return [Image.fromarray(x) for x in numbers(COUNT, *size, 3, dtype="u1")]


def classes(count=3, size=SIZE):
    return np.random.default_rng(1).integers(0, count, (COUNT, *size), np.uint8)


def gray(arrays):
    return [Image.fromarray(array) for array in arrays]


def paletted(arrays):
    images = gray(arrays)
    for image in images:
        image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return images


def scores(images):
    return reference("m.onnx", np.float32(images).transpose(0, 3, 1, 2) / 255).astype("f8")


def cross_entropy(logits, truth):
    chances = softmax(np.moveaxis(logits, 1, -1))
    return -np.log(np.take_along_axis(chances, np.int64(truth)[..., None], -1)).mean()


def binary_cross_entropy(logits, truth):
    return np.mean(np.logaddexp(0, logits) - logits * truth)


def assert_loss(name, value, *flags):
    report = json_of(*TRAIN, *UNIT, *flags)
    assert (report["loss"], report["epochs"][0]["train_loss"]) == (name, pytest.approx(value, 1e-5))
    return report


def refusal(*flags):
    error = run_skerry(*TRAIN, *UNIT, *flags, status=1).stderr
    assert not os.path.exists("o/model.onnx")
    return error


FORMS = {
    "gray": lambda y: save_all("y", gray(y)),
    "palette": lambda y: save_all("y", paletted(y)),
    "palette of 8 bits": lambda y: save_all("y", paletted(y), bits=8, transparency=0),
    "16 bits": lambda y: save_all("y", gray(y.astype("u2"))),
    "gray as RGB": lambda y: save_all("y", [m.convert("RGB") for m in gray(y)]),
    "with alpha": lambda y: save_all("y", [m.convert("LA") for m in gray(y)]),
    "BMP": lambda y: save_all("y", gray(y), "bmp"),
    "IDX": lambda y: Path("y").write_bytes(idx_bytes(y)),
}


@pytest.mark.parametrize("form", FORMS)
def test_masks_of_three_classes_get_cross_entropy(form):
    save_net()
    FORMS[form](classes())
    assert_loss("cross-entropy", cross_entropy(scores(save_all("x", pictures())), classes()))


@pytest.mark.parametrize("flags", [[], ["--loss", "cross-entropy"]])
def test_a_palettes_index_is_the_class_also_in_the_test_set(flags):
    save_net(40)
    x = save_all("x", pictures())
    save_all("y", paletted(classes()))
    loss = cross_entropy(scores(x), classes())
    test = ["--test-data", "x", "--test-truth", "y", "--lr", 1e-12]
    report = assert_loss("cross-entropy", loss, *test, *flags)
    assert report["epochs"][0]["test_loss"] == pytest.approx(loss, 1e-5)


def test_more_classes_than_a_byte_holds():
    save_net(300)
    y = classes().astype("u2") * 140
    save_all("y", gray(y))
    assert_loss("cross-entropy", cross_entropy(scores(save_all("x", pictures())), y))


def test_an_output_with_its_channels_last():
    save_net()
    logits = scores(save_all("x", pictures()))
    save_net(ending="Transpose<perm = [0, 2, 3, 1]>(z)")
    save_all("y", gray(classes()))
    assert_loss("cross-entropy", cross_entropy(logits, classes()))


BINARY = {
    "0 and 1": gray,
    "0 and 255": lambda y: gray(y * 255),
    "0 and 65535": lambda y: gray(y.astype("u2") * 65535),
    "1 bit": lambda y: gray(y.astype(bool)),
    "palette": paletted,
    "white as RGB": lambda y: [m.convert("RGB") for m in gray(y * 255)],
}


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("form", BINARY)
def test_masks_of_two_classes(form, channels):
    save_net(channels)
    y = classes(2)
    y[0] = 0
    save_all("y", BINARY[form](y))
    logits = scores(save_all("x", pictures()))
    if channels == 1:
        assert_loss("bce", binary_cross_entropy(logits[:, 0], y))
    else:
        assert_loss("cross-entropy", cross_entropy(logits, y))


def test_bce_takes_classes_as_one_hot_channels():
    save_net()
    save_all("y", gray(classes()))
    hot = np.eye(3)[classes()].transpose(0, 3, 1, 2)
    loss = binary_cross_entropy(scores(save_all("x", pictures())), hot)
    assert_loss("bce", loss, "--loss", "bce")


def letterboxed(image, how):
    canvas = Image.new(image.mode, (12, 8), (114,) * 3 if image.mode == "RGB" else 0)
    canvas.paste(image.resize((7, 8), how), (2, 0))
    return canvas


GEOMETRIES = {
    "stretched": ([], lambda image, how: image.resize((12, 8), how)),
    "cropped": (["--crop", "8x12"], lambda image, how: image.crop((8, 12, 20, 20))),
    "both": (["--resize", 14], lambda image, how: image.resize((14, 16), how).crop((1, 4, 13, 12))),
    "letterbox": (["--letterbox"], letterboxed),
}


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_larger_masks_follow_their_pictures_by_nearest_neighbour(geometry):
    save_net()
    flags, fitted = GEOMETRIES[geometry]
    x = [fitted(image, Image.BILINEAR) for image in save_all("x", pictures((33, 28)))]
    y = [fitted(mask, Image.NEAREST) for mask in save_all("y", gray(classes(size=(33, 28))))]
    assert_loss("cross-entropy", cross_entropy(scores(x), y), "--loss", "cross-entropy", *flags)


@pytest.mark.parametrize("truth", ["y", "bytes.npy", "both.npz"])
def test_arrays_of_classes_follow_their_pictures_too(truth):
    save_net()
    flags, fitted = GEOMETRIES["both"]
    x = [fitted(image, Image.BILINEAR) for image in save_all("x", pictures((33, 28)))]
    y = classes(size=(33, 28))
    np.save("bytes.npy", y)
    np.savez("both.npz", x=y * 0, y=np.int64(y))
    os.mkdir("y")
    for i, mask in enumerate(y):
        np.save(f"y/{i}.npy", np.int32(mask))
    report = json_of(*TRAIN[:5], truth, *TRAIN[6:], *UNIT, *flags)
    loss = cross_entropy(scores(x), [fitted(mask, Image.NEAREST) for mask in gray(y)])
    assert report["epochs"][0]["train_loss"] == pytest.approx(loss, 1e-5)


@pytest.mark.parametrize("size", [SIZE, ("H", "W")])
def test_an_output_at_half_the_size(size):
    save_net(size=size, layer="pads = [1, 1, 1, 1], strides = [2, 2]")
    y = [mask.resize((6, 4), Image.NEAREST) for mask in save_all("y", gray(classes()))]
    assert_loss("cross-entropy", cross_entropy(scores(save_all("x", pictures())), y))


def test_pictures_of_several_sizes():
    save_net(size=("H", "W"))
    sizes = [(8, 12), (9, 7), (5, 5), (12, 8)]
    x = save_all("x", [pictures(size)[0] for size in sizes])
    y = save_all("y", gray([classes(size=size)[0] for size in sizes]))
    losses = [cross_entropy(scores([a]), [b]) for a, b in zip(x, y, strict=True)]
    assert_loss("cross-entropy", np.mean(losses))


def test_masks_for_arrays():
    save_net()
    np.save("x.npy", np.float32(pictures()).transpose(0, 3, 1, 2) / 255)
    y = [m.resize((12, 8), Image.NEAREST) for m in save_all("y", gray(classes(size=(16, 24))))]
    loss = json_of(*TRAIN[:3], "x.npy", *TRAIN[4:])["epochs"][0]["train_loss"]
    assert loss == pytest.approx(cross_entropy(scores(pictures()), y), 1e-5)


def test_an_output_that_lacks_a_border_needs_masks_of_its_size():
    save_net(layer="pads = [0, 0, 0, 0]")
    x = save_all("x", pictures())
    save_all("y", gray(classes()))
    assert "give masks of the output's size" in refusal()
    y = save_all("y", gray(classes()[:, 1:-1, 1:-1]))
    assert_loss("cross-entropy", cross_entropy(scores(x), y))


def tagged(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif


@pytest.mark.parametrize("mask", ["upright", "as stored", "with the tag"])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_mask_turns_with_its_picture(mask, suffix):
    save_net()
    save_all("x", pictures(SIZE[::-1]), suffix, exif=tagged(6))
    x = [np.rot90(Image.open(f"x/{i}.{suffix}"), -1) for i in range(COUNT)]
    stored = classes() if mask == "upright" else np.rot90(classes(), 1, (1, 2))
    save_all("y", gray(stored), **({"exif": tagged(6)} if mask == "with the tag" else {}))
    assert_loss("cross-entropy", cross_entropy(scores(x), classes()))


def test_a_picture_upside_down_leaves_its_mask_in_doubt():
    save_net()
    save_all("x", pictures(), exif=tagged(3))
    save_all("y", gray(classes()))
    assert "EXIF" in refusal()


def coloured(y):
    return [mask.convert("RGB") for mask in paletted(y)]


def with_void(y):
    y[-1, 0, 0] = 255
    return gray(y)


@pytest.mark.parametrize(
    ("channels", "masks", "words"),
    [
        (3, coloured(classes()), "give --loss"),
        (4, coloured(classes()), "the colour #800000"),
        (3, with_void(classes()), "'y/3.png' holds the class 255"),
        (2, with_void(classes(2)), "the class 255"),
        (1, with_void(classes(2)), "the class 255"),
        (3, gray(classes(2) * 255), "the class 255"),
        (3, gray(classes() * 127), "the class 254"),
        (3, gray(classes() + 1), "the class 3"),
        (1, gray(classes()), "the class 2"),
        (1, gray(classes(2) * 128), "give --loss"),
        (1, gray(numbers(COUNT, *SIZE, dtype="u2") * 20), "16 bits"),
        (3, gray(classes(1)), "one class"),
        (3, gray(classes(size=(24, 16))), "its picture is 8x12"),
        (3, gray(classes()[:3]), "3 masks"),
    ],
)
def test_masks_that_are_in_doubt_are_refused(channels, masks, words):
    save_net(channels)
    save_all("x", pictures())
    save_all("y", masks)
    assert words in refusal()


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_masks_are_refused(channels):
    save_net(channels)
    save_all("x", pictures())
    save_all("y", gray(classes(2)), "jpg")
    assert "save the masks as PNG" in refusal()


def test_a_truth_that_a_crop_would_leave_behind_is_refused():
    save_net()
    save_all("x", pictures((16, 24)))
    save_all("y", gray(classes()))
    assert "masks of their pictures' size" in refusal("--crop", "8x12")

    save_all("x", pictures())
    np.save("y.npy", np.eye(3, dtype="f4")[classes()].transpose(0, 3, 1, 2))
    command = [*TRAIN[:5], "y.npy", *TRAIN[6:], "--preprocess", "imagenet"]
    assert "only masks follow their pictures" in run_skerry(*command, status=1).stderr


def test_pictures_as_values_follow_a_crop_too():
    save_net()
    x = [image.crop((6, 4, 18, 12)) for image in save_all("x", pictures((16, 24)))]
    save_all("y", pictures((16, 24)))
    loss = np.mean((scores(x) - np.float32(x).transpose(0, 3, 1, 2) / 255) ** 2)
    assert_loss("mse", loss, "--crop", "8x12")
    error = run_skerry(*TRAIN[:-1], "other", "--preprocess", "raw", status=1).stderr
    assert "from 0 to 1" in error


def test_an_array_of_pixels_as_values_is_refused():
    save_net()
    x = save_all("x", pictures())
    np.save("y.npy", np.uint8(x).transpose(0, 3, 1, 2))
    command = [*TRAIN[:5], "y.npy", *TRAIN[6:], *UNIT]
    assert "save them as float32" in run_skerry(*command, status=1).stderr


def test_masks_whose_names_sort_another_way_are_refused():
    save_net()
    for folder, images, end in (("x", pictures(), ""), ("y", gray(classes()), "_mask")):
        os.mkdir(folder)
        for name, image in zip(["a", "a_b", "c", "d"], images, strict=True):
            image.save(f"{folder}/{name}{end}.png")
    assert "'y/a_b_mask.png' would be the truth of 'x/a.png'" in refusal()


def test_eval_reads_masks_as_training_does():
    save_net()
    x = [image.resize((12, 8), Image.BILINEAR) for image in save_all("x", pictures((16, 24)))]
    y = [m.resize((12, 8), Image.NEAREST) for m in save_all("y", paletted(classes(size=(16, 24))))]
    report = json_of("eval", *TRAIN[1:6], *UNIT)
    assert report["top1"] == pytest.approx(np.mean(scores(x).argmax(1) == np.int64(y)))
    assert report["loss"] == pytest.approx(cross_entropy(scores(x), y), 1e-5)


def test_artifacts_read_masks():
    save_net()
    generate_artifacts("m.onnx", ["w"], [], LossType.CrossEntropyLoss, OptimType.AdamW, "artifacts")
    x = [image.resize((12, 8), Image.BILINEAR) for image in save_all("x", pictures((16, 24)))]
    y = [m.resize((12, 8), Image.NEAREST) for m in save_all("y", paletted(classes(size=(16, 24))))]
    run_skerry("train", "artifacts", *TRAIN[2:], *UNIT)
    loss = json.loads(Path("o/report.json").read_text())["epochs"][0]["train_loss"]
    assert loss == pytest.approx(cross_entropy(scores(x), y), 1e-5)
