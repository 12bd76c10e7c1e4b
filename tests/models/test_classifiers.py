"""Whole models from real exporters, against ONNX Runtime or their published outputs."""

import importlib

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

import skerry
from agreement import MIN_DB, Pair, reference_session
from bench import models
from support import shared_data, snr_db

# One small member of each family, and the image size that it is exported at.
FAMILIES = {
    "alexnet": 224,
    "vgg11_bn": 224,
    "resnet18": 224,
    "resnext50_32x4d": 224,
    "squeezenet1_1": 224,
    "densenet121": 224,
    "googlenet": 224,
    "inception_v3": 299,
    "shufflenet_v2_x0_5": 224,
    "mobilenet_v2": 224,
    "mobilenet_v3_small": 224,
    "mnasnet0_5": 224,
    "efficientnet_b0": 224,
    "efficientnet_v2_s": 224,
    "regnet_y_400mf": 224,
    "convnext_tiny": 224,
    "preact_resnet18": 224,
}

# Between them these have shape arithmetic, `ceil_mode`, squeeze-and-excite and LayerNorm.
SYMBOLIC = [
    "resnet18",
    "squeezenet1_1",
    "shufflenet_v2_x0_5",
    "mobilenet_v3_small",
    "convnext_tiny",
]

both_exporters = pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])


def noise(shape, seed=0):
    """Images with a tint each, since global pooling makes all white noise look alike."""
    generator = np.random.default_rng(seed)
    tint = generator.uniform(-0.5, 0.5, (*shape[:2], 1, 1))
    return (generator.standard_normal(shape) + tint).astype(np.float32)


def exported(name, exporter, symbolic=False):
    # Imported late, because only the full tests have PyTorch.
    classifiers = importlib.import_module("torch_classifiers")
    return classifiers.exported(name, exporter, FAMILIES[name], symbolic)


@pytest.mark.parametrize("index", range(3))
def test_mnist_gives_its_published_outputs(index, isa):
    folder = shared_data(f"models/mnist8_cntk_data/test_data_set_{index}")
    image, expected = (
        numpy_helper.to_array(onnx.load_tensor(folder / name))
        for name in ("input_0.pb", "output_0.pb")
    )
    pair = Pair(shared_data("models/mnist8_cntk.onnx"))
    actual, _ = pair.run({"Input3": image})
    assert snr_db(*actual.values(), expected) >= MIN_DB
    pair.check()


def test_super_resolution(isa):
    pair = Pair(shared_data("models/super_resolution10.onnx"))
    photo = Image.open(shared_data("imagenet/eval/n02123045_tabby.JPEG"))
    feeds = {"input": np.asarray(photo.convert("L").resize((224, 224)), "f4")[None, None] / 255}
    pair.run(feeds)
    pair.check()


def test_yolox_boxes_and_scores(isa):
    path = shared_data("models/yolox_nano.onnx")
    photo = Image.open(shared_data("imagenet/eval/n02123045_tabby.JPEG"))
    feeds = {"images": np.asarray(photo.resize((416, 416)), "f4").transpose(2, 0, 1)[None]}
    (actual,) = skerry.InferenceSession(path).run(None, feeds)
    (expected,) = reference_session(path).run(None, feeds)
    # Apart, or the boxes would drown the much smaller scores.
    parts = (slice(0, 4), slice(4, 5), slice(5, None))
    worst = np.min([snr_db(actual[..., part], expected[..., part]) for part in parts])
    print(f"\n{path.name}: {worst:.0f} dB at worst")
    assert worst >= MIN_DB


@pytest.mark.full
def test_resnet50_on_photos(capsys):
    from torchvision.transforms._presets import ImageClassification

    photos = sorted(shared_data("imagenet/eval").iterdir())
    assert len(photos) == 600
    truth = dict(map(str.split, shared_data("imagenet/eval.tsv").read_text().splitlines()))
    preprocess = ImageClassification(crop_size=224, resize_size=256)
    path = models.model_path("resnet50")
    session, reference = skerry.InferenceSession(path), reference_session(path)

    agreements, differing, right = [], [], 0
    for photo in photos:
        feeds = {"input": preprocess(Image.open(photo).convert("RGB"))[None].numpy()}
        (actual,), (expected,) = session.run(None, feeds), reference.run(None, feeds)
        agreements.append(snr_db(actual, expected))
        right += actual.argmax() == int(truth[photo.name])
        if actual.argmax() != expected.argmax():
            differing.append(photo.name)

    with capsys.disabled():
        print(
            f"\nResNet-50: top-1 equals ONNX Runtime's on {len(photos) - len(differing)} of "
            f"{len(photos)} photos and is right on {right}; logits agree to "
            f"{np.min(agreements):.1f} dB at worst, {np.median(agreements):.1f} dB at the median"
        )
    assert differing == []
    assert np.min(agreements) >= MIN_DB
    assert right > len(photos) / 2, "the weights or the preprocessing are not ImageNet's"


@pytest.mark.full
@both_exporters
@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, exporter):
    path = exported(name, exporter)
    assert path.with_suffix(".onnx.data").exists() == (exporter == "dynamo")
    shape = (1, 3, FAMILIES[name], FAMILIES[name])
    reference = reference_session(path)
    (expected,) = reference.run(None, {"input": noise(shape)})
    (actual,) = skerry.InferenceSession(path).run(None, {"input": noise(shape)})
    assert snr_db(actual, expected) >= MIN_DB

    # Agreement would prove little if the random weights left the output deaf to the input.
    (other,) = reference.run(None, {"input": noise(shape, seed=1)})
    assert snr_db(other, expected) < MIN_DB / 2


@pytest.mark.full
@both_exporters
@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_batch_and_image_size(name, exporter):
    path = exported(name, exporter, symbolic=True)
    session, reference = skerry.InferenceSession(path), reference_session(path)
    # The first shape comes again, to run from its cached plan.
    shapes = [(1, 3, 224, 224), (3, 3, 96, 160), (2, 3, 131, 77), (1, 3, 224, 224)]
    for seed, shape in enumerate(shapes):
        feeds = {"input": noise(shape, seed)}
        (actual,), (expected,) = session.run(None, feeds), reference.run(None, feeds)
        assert snr_db(actual, expected) >= MIN_DB, shape
