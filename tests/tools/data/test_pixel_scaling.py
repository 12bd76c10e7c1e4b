"""The scaling of pixels comes from flags, metadata or a config, and is never guessed."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import skerry
from cli_support import json_of
from data_support import Probe, assert_same, idx_bytes, numbers
from skerry.lab.cluster import _shipment
from skerry.lab.job import _execute, _task
from support import run_skerry, shared_data
from train_support import cnn

CHOICES = [f"--preprocess {name}" for name in ("unit", "signed", "raw")]
PIXELS = numbers(6, 8, 8, dtype="u1")
CLASSES = np.arange(len(PIXELS)) % 3
TRAIN = ["train", "m.onnx", "--epochs", 1, "--threads", 1, "-o", "out"]
CONFIG = "preprocessor_config.json"


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """A classifier `m.onnx`, and its gray pictures as class folders and as an array."""
    monkeypatch.chdir(tmp_path)
    onnx.save(cnn(), "m.onnx")
    for i, (pixels, label) in enumerate(zip(PIXELS, CLASSES, strict=True)):
        os.makedirs(f"data/{label}", exist_ok=True)
        Image.fromarray(pixels).save(f"data/{label}/{i}.png")
    np.save("bytes.npy", PIXELS)
    np.save("floats.npy", PIXELS[:, None] / np.float32(255))
    np.save("y.npy", CLASSES)


def asks(*command):
    error = run_skerry(*command, status=1).stderr
    return all(choice in error for choice in CHOICES)


def pixel_entries(model):
    entries = {entry.key: entry.value for entry in onnx.load(model).metadata_props}
    return {k.split(".")[-1]: v for k, v in entries.items() if k.startswith("skerry.image.")}


def test_a_detector_and_a_photo_without_flags():
    photo = shared_data("imagenet/eval/n10148035_groom.JPEG")
    error = run_skerry("run", shared_data("models/yolox_nano.onnx"), photo, status=1).stderr
    assert all(flag in error for flag in [*CHOICES, "--preprocess imagenet", "--bgr"])


@pytest.mark.parametrize("data", ["data", "bytes.npy"])
@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx {} -o out",
        "run m.onnx {} --resize 8 --bgr",
        "run m.onnx {} --preprocess none",
        "eval m.onnx --data {} --truth y.npy",
        "bench m.onnx {} --runs 1",
        "quantize m.onnx --samples {} -o out",
        "compile m.onnx --samples {} --target cortex-m4 -o out",
        "compile m.onnx --samples {} --target tda4vm -o out",
        "train m.onnx --data {} --truth y.npy -o out",
        "train m.onnx --data {} --truth y.npy -o out --reinit --only head",
    ],
)
def test_every_command_asks_for_the_scaling(command, data):
    assert asks(*command.format(data).split())
    assert not os.path.exists("out")


def test_python_asks_in_its_own_words():
    with pytest.raises(skerry.Error, match=r"in Python: preprocess=\.\.\."):
        skerry.quantize("m.onnx", "data", "q.onnx")
    with pytest.raises(skerry.Error, match="--preprocess raw"):
        skerry.train("m.onnx", PIXELS, CLASSES, "out")


@pytest.mark.parametrize(
    ("flags", "scaled"),
    [
        ("--preprocess unit", lambda x: x / 255),
        ("--preprocess raw", lambda x: x),
        ("--preprocess signed", lambda x: (x / 255 - 0.5) / 0.5),
        ("--mean 0.25", lambda x: x / 255 - 0.25),
        ("--std 2", lambda x: x / 255 / 2),
        ("--std 2 --preprocess signed", lambda x: (x / 255 - 0.5) / 2),
        ("--preprocess unit --scale 2", lambda x: x * 2),
    ],
)
def test_what_the_flags_give(tmp_path, flags, scaled):
    fed = Probe(tmp_path, [1, 8, 8, 1])("data/0/0.png", *flags.split())
    assert_same(fed[0, ..., 0], scaled(PIXELS[0].astype("f4")))


def test_a_mean_for_bytes_does_not_get_the_implied_scale():
    command = ("run", "m.onnx", "data/0/0.png", "--mean", 127.5, "--std", 127.5)
    assert "add --scale 1" in run_skerry(*command, status=1).stderr
    run_skerry(*command, "--scale", 1)


def test_bytes_that_are_no_pictures_stay_numbers(tmp_path):
    for name, x in {"planes": PIXELS[:, None] % 2, "table": PIXELS.reshape(6, 64)}.items():
        np.save(name, x)
        assert_same(Probe(tmp_path, ["batch", *x.shape[1:]])(f"{name}.npy"), x.astype("f4"))


def test_flags_that_would_do_nothing_are_refused():
    error = run_skerry("run", "m.onnx", "floats.npy", "--mean", 0.5, status=1).stderr
    assert "would do nothing to 'floats.npy'" in error
    feeds = [{"x": x[None]} for x in np.load("floats.npy")]
    with pytest.raises(skerry.Error, match="would do nothing"):
        skerry.quantize("m.onnx", feeds, "q.onnx", mean=0.5)


def test_a_letterbox_stays_with_the_quantized_model():
    skerry.quantize("m.onnx", "data", "q.onnx", 8, preprocess="raw", letterbox=True, threads=1)
    assert pixel_entries("q.onnx") == {"letterbox": "true", "resize": "8x8", "scale": "1"}


@pytest.mark.parametrize("data", ["data", "bytes.npy", "x.idx"])
def test_fresh_weights_learn_from_0_to_1_and_the_model_says_so(data):
    Path("x.idx").write_bytes(idx_bytes(PIXELS))
    run_skerry(*TRAIN, "--data", data, "--truth", "y.npy", "--reinit")
    assert pixel_entries("out/model.onnx")["scale"] == "1/255"


def test_only_a_model_that_0_1_trained_on_arrays_takes_0_to_1():
    run_skerry(*TRAIN, "--data", "floats.npy", "--truth", "y.npy")
    assert asks("run", "out/model.onnx", "data")

    skerry.quantize("m.onnx", "floats.npy", "q.onnx", bits=8, threads=1)
    for source, name in {"out/model.onnx": "trained.onnx", "q.onnx": "quantized.onnx"}.items():
        model = onnx.load(source)
        model.producer_name, model.producer_version = "skerry", "0.1.0"
        del model.metadata_props[:]
        onnx.save(model, name)
    run = ["run", "trained.onnx", "data"]
    assert json_of(*run) == json_of(*run, "--preprocess", "unit")
    assert asks("run", "quantized.onnx", "data")
    # That version fed bytes unscaled, so it may have trained on either.
    assert asks("run", "trained.onnx", "bytes.npy")


@pytest.mark.parametrize(("preset", "status"), [("unit", 0), ("raw", 1)])
def test_a_run_on_pixels_from_0_to_1_resumes_without_a_flag(preset, status):
    run_skerry(*TRAIN, "--data", "data", "--preprocess", preset)
    error = run_skerry(*TRAIN, "--data", "data", "--resume", status=status).stderr
    assert ("preprocessing" in error) == (status == 1)


def configured(tmp_path, config, shape=(1, 1, 8, 8), **options):
    probe = Probe(tmp_path, list(shape), **options)
    (probe.folder / CONFIG).write_text(config if isinstance(config, str) else json.dumps(config))
    return probe


GRAY = {"do_rescale": False, "do_normalize": True, "image_mean": [100], "image_std": 4, "size": 8}
FED = (PIXELS[:1, None].astype("f4") - 100) / 4


def test_a_config_counts_after_flags_and_metadata(tmp_path):
    probe, raw = configured(tmp_path, GRAY), PIXELS[:1, None].astype("f4")
    assert_same(probe("data/0/0.png"), FED)
    assert CONFIG in probe.notes
    assert_same(probe("bytes.npy")[:1], FED)
    assert_same(probe("data/0/0.png", "--scale", 1), raw)
    assert_same(configured(tmp_path, GRAY, metadata={"skerry.image.scale": "1"})("data")[:1], raw)
    assert asks("run", probe.model, "data", "--preprocess", "none")


def test_a_config_above_the_folder_of_exports_and_into_the_quantized_model():
    os.renames("m.onnx", "hub/onnx/m.onnx")
    Path("hub", CONFIG).write_text(json.dumps(GRAY))
    run_skerry("quantize", "hub/onnx/m.onnx", "--samples", "data", "--bits", 8, "-o", "q.onnx")
    assert pixel_entries("q.onnx") == {"resize": "8x8", "scale": "1", "mean": "100", "std": "4"}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("{", "not valid JSON"),
        (GRAY | {"image_mean": "dark"}, "not as Hugging Face writes it"),
        (GRAY | {"image_std": 0}, "cannot be 0"),
        ({"do_normalize": True}, "lacks 'image_mean'"),
        (GRAY | {"do_pad": True}, "only its scaling with --scale 1 --mean 100 --std 4"),
        (GRAY | {"size": {"longest_edge": 8}}, "no such size"),
        ({"do_normalize": True, "sampling_rate": 16000}, "--preprocess raw"),
        ({"size": 8}, "--preprocess raw"),
    ],
)
def test_a_config_that_cannot_be_followed_stops_only_pictures(tmp_path, config, words):
    probe = configured(tmp_path, config)
    assert words in probe.error("data")
    assert_same(probe("floats.npy"), np.load("floats.npy"))


def test_a_config_reaches_a_board(tmp_path, board):
    assert_same(configured(tmp_path, GRAY)("data/0/0.png", "--device", "ssh:board"), FED)


def test_a_config_reaches_a_ray_node(tmp_path):
    command = ["run", str(configured(tmp_path, GRAY).model), "data/0/0.png"]
    shipment = _shipment.Shipment(_task.make_task(command, None, None, None), tmp_path / "work")
    node = tmp_path / "node"
    _execute.execute(_shipment.unpack(shipment.task, shipment.chunks(), node), node, print)
    assert_same(np.load(node / "files/x_out.npy"), FED)


def noisy_picture(height, width):
    picture = Image.fromarray(numbers(height, width, 3, dtype="u1"))
    picture.save("x.png")
    return picture


def test_a_crop_keeps_its_share_at_another_size(tmp_path):
    config = {"do_rescale": False, "size": {"shortest_edge": 256}, "resample": 3}
    config |= {"do_center_crop": True, "crop_size": 224}
    expected = noisy_picture(64, 96).resize((48, 32), Image.BICUBIC).crop((10, 2, 38, 30))
    assert_same(configured(tmp_path, config, (1, 28, 28, 3))("x.png")[0], np.float32(expected))


FAMILIES = """Beit Bit Blip ChineseCLIP CLIP ConditionalDetr ConvNext DeformableDetr DeiT Detr DPT
EfficientNet Levit MobileNetV1 MobileNetV2 MobileViT PoolFormer Pvt RTDetr Segformer Siglip VideoMAE
ViT Yolos""".split()  # noqa: SIM905


def assert_as_processor(tmp_path, processor, config, fixed=False):
    """Feeds a wide and a tall picture, each with an odd margin to crop."""
    for size in ((301, 650), (419, 300)):
        expected = processor(noisy_picture(*size), return_tensors="np")["pixel_values"]
        expected = expected.reshape(1, *expected.shape[-3:])
        shape = expected.shape if fixed else (1, 3, "height", "width")
        fed = configured(tmp_path, config, shape)("x.png")
        np.testing.assert_allclose(fed, expected, atol=2e-5, strict=True)


@pytest.mark.full
@pytest.mark.parametrize("family", FAMILIES)
def test_configs_against_hugging_faces_processors(tmp_path, family):
    import transformers

    # MobileViT's default size is under its crop. This is that of its published models.
    sizes = {"size": {"shortest_edge": 288}} if family == "MobileViT" else {}
    processor = getattr(transformers, f"{family}ImageProcessorPil")(**sizes)
    saved = json.loads(processor.to_json_string())
    # Yolos rounds its size, which only a model's fixed size stands in for.
    assert_as_processor(tmp_path, processor, saved, fixed=family == "Yolos")
    if family not in ("VideoMAE", "Yolos"):
        brief = {k: saved[k] for k in ("image_processor_type", "size", "crop_size") if k in saved}
        assert_as_processor(tmp_path, processor, brief)


@pytest.mark.full
@pytest.mark.parametrize(
    ("family", "fields"),
    [
        ("EfficientNet", {"rescale_offset": True, "rescale_factor": 1 / 127.5, "resample": 0}),
        ("EfficientNet", {"do_normalize": False, "resample": 1}),
        ("CLIP", {"size": 200, "crop_size": 190}),
        ("ViT", {"size": [100, 120], "do_rescale": False}),
        ("Detr", {"size": 300, "max_size": 500}),
    ],
)
def test_rarer_fields_against_hugging_faces_processors(tmp_path, family, fields):
    import transformers

    processor = getattr(transformers, f"{family}ImageProcessorPil")(**fields)
    assert_as_processor(tmp_path, processor, json.loads(processor.to_json_string()) | fields)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("microsoft/resnet-50", "ConvNext"),
        ("google/vit-base-patch16-224", "ViT"),
        ("facebook/dinov2-small", "Bit"),
        ("facebook/detr-resnet-50", "Detr"),
    ],
)
def test_configs_from_the_hub(tmp_path, name, family):
    import transformers
    from huggingface_hub import hf_hub_download

    config = Path(hf_hub_download(name, CONFIG))
    processor = getattr(transformers, f"{family}ImageProcessorPil").from_pretrained(config.parent)
    assert_as_processor(tmp_path, processor, config.read_text())
