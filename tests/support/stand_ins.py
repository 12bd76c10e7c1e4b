"""Small models and data, under the names that the manual's commands use."""

import gzip
import json
import re
import shutil
import struct

import numpy as np
import onnx
from onnx.helper import make_node
from PIL import Image

import skerry
from camera_models import recurrent_cell
from docs_support import first_block, replaced
from skerry.training import artifacts
from support import ROOT, make_model

LABELS = ["bird", "cat", "dog"]
DIGIT, PHOTO = ["batch", 1, 28, 28], ["batch", 3, 224, 224]
ANY_PHOTO = ["batch", 3, "height", "width"]

X = np.random.default_rng(0).random((12, 1, 28, 28), np.float32)
Y = np.arange(len(X)) % len(LABELS)


def classifier(shape, name="input"):
    """Its last block and its head have the names of a ResNet's."""
    random = np.random.default_rng(0)
    sizes = {"conv1": (4, shape[1], 3, 3), "layer4.1.conv": (8, 4, 3, 3), "fc": (len(LABELS), 8)}
    weights = {}
    for layer, size in sizes.items():
        weights[f"{layer}.weight"] = random.normal(0, 0.5, size).astype(np.float32)
        weights[f"{layer}.bias"] = np.zeros(size[0], np.float32)

    def weighted(op, layer, x, y, **attributes):
        return make_node(op, [x, f"{layer}.weight", f"{layer}.bias"], [y], layer, **attributes)

    nodes = [
        weighted("Conv", "conv1", name, "a", strides=[2, 2]),
        make_node("Relu", ["a"], ["b"]),
        weighted("Conv", "layer4.1.conv", "b", "c", strides=[2, 2]),
        make_node("Relu", ["c"], ["d"]),
        make_node("GlobalAveragePool", ["d"], ["e"]),
        make_node("Flatten", ["e"], ["f"]),
        weighted("Gemm", "fc", "f", "output", transB=1),
    ]
    return make_model(nodes, {name: X}, weights, shapes={name: shape}, opset=17)


def echo(shapes=None, **feeds):
    """Each input is an output."""
    nodes = [make_node("Identity", [name], [f"{name}_out"]) for name in feeds]
    return make_model(nodes, feeds, outputs=[node.output[0] for node in nodes], shapes=shapes)


def save_idx(path, array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


def save_photo(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (30, 40, 3), np.uint8)).save(path)


def save_class_folders(folder, labels=LABELS):
    for seed, label in enumerate(2 * labels):
        save_photo(folder / label / f"{seed}.png", seed)


def write_models(folder):
    for name in ("model", "kws", "mnist", "lenet", "small", "large", "detector", "yolox"):
        onnx.save(classifier(DIGIT), folder / f"{name}.onnx")
    for name in ("resnet18", "resnet50", "pets"):
        onnx.save(classifier(PHOTO), folder / f"{name}.onnx")
    skerry.quantize(folder / "kws.onnx", X, folder / "vww.int8.onnx", signed=True)
    onnx.save(echo({"image": ANY_PHOTO}, image=X), folder / "upscaler.onnx")

    audio, state = np.zeros((1, 512), np.float32), np.zeros((2, 1, 128), np.float32)
    rate = np.int64(16000)
    onnx.save(echo(audio=audio, state=state), folder / "filter.onnx")
    vad = echo({"state": [2, "batch", 128]}, input=audio, state=state, sr=rate)
    onnx.save(vad, folder / "vad.onnx")
    for name, array in {"audio": audio, "clip": audio, "zeros": state, "rate": rate}.items():
        np.save(folder / name, array)
    state.tofile(folder / "state.bin")


def write_arrays(folder):
    for prefix in ("", "train_", "test_"):
        np.save(folder / f"{prefix}x", X)
        np.save(folder / f"{prefix}y", Y)
    np.savez(folder / "x", input=X)
    (folder / "frames").mkdir()
    for number, frame in enumerate(X):
        frame.tofile(folder / f"frames/{number:04}.bin")

    (folder / "fashion-mnist").mkdir()
    for kind, array in (("images", 255 * X[:, 0]), ("labels", Y)):
        names = [f"{kind}.idx", f"train-{kind}", f"test-{kind}"]
        for prefix in ("t10k", "fashion-mnist/t10k", "fashion-mnist/train"):
            names.append(f"{prefix}-{kind}-idx{array.ndim}-ubyte")
        for name in names:
            save_idx(folder / f"{name}.gz", array)


def write_photos(folder):
    for name in ("photo.jpg", "street.jpg", "cat.jpg", "dog.png", "scan.png"):
        save_photo(folder / name)
    for name in ("photos", "class_folders"):
        save_class_folders(folder / name)
    for name in ("val", "eval"):
        for seed in range(3):
            save_photo(folder / name / f"{seed}.jpg", seed)
        (folder / f"{name}.tsv").write_text("".join(f"{i}.jpg\t{i}\n" for i in range(3)))
    (folder / "labels.json").write_text(json.dumps(LABELS))
    (folder / "labels.txt").write_text("\n".join(LABELS))


def write_training_job(folder):
    artifacts.generate_artifacts(
        classifier(DIGIT),
        requires_grad=["fc.weight", "fc.bias"],
        loss=artifacts.LossType.CrossEntropyLoss,
        optimizer=artifacts.OptimType.AdamW,
        artifact_directory=folder / "job",
    )
    shutil.make_archive(folder / "artifacts", "zip", folder / "job")
    shutil.rmtree(folder / "job")
    (folder / "config.json").write_text(first_block("docs/guides/artifacts.md", "json"))
    (folder / "setup.yaml").write_text(replaced(first_block("docs/lab/vlab.md", "yaml")))
    for part in ("train", "test"):
        X.tofile(folder / f"x_{part}.bin")
        Y.tofile(folder / f"y_{part}.bin")


def short_sweep():
    """The manual's, with the first value of each list."""
    whole = first_block("docs/lab/sweeps.md", "toml")
    return re.sub(r"= \[([^,\]]*).*\]", r"= [\1]", whole) + "[bench]\nruns = 2\n"


def write_own_files(page, folder):
    """What only one page needs, or has under a name that means something else on others."""
    match page.parent.name if page.name == "README.md" else page.name:
        case "cli.md":
            onnx.save(classifier(ANY_PHOTO, "images"), folder / "detector.onnx")
        case "data.md" | "python.md":
            onnx.save(classifier(PHOTO), folder / "model.onnx")
            np.save(folder / "x", np.zeros((len(Y), *PHOTO[1:]), np.float32))
        case "artifacts.md":
            shutil.unpack_archive(folder / "artifacts.zip", folder / "artifacts")
        case "training.md":
            save_class_folders(folder / "pets", ["cat", "dog"])
        case "sweeps.md":
            (folder / "sweep.toml").write_text(short_sweep())
        case "tda4vm.md":
            digits = (folder / "model.onnx").read_bytes()
            recurrent_cell().save(folder)[0].rename(folder / "cell.onnx")
            (folder / "model.onnx").write_bytes(digits)
        case "adapt_pretrained":
            save_class_folders(folder / "pets/train", ["cat", "dog"])
            save_class_folders(folder / "pets/test", ["cat", "dog"])
        case "classify_images":  # As after the first run, which downloads the model
            cache = folder / "cache/skerry/classify_images"
            cache.mkdir(parents=True)
            onnx.save(classifier(PHOTO, "image"), cache / "resnet50.onnx")
            shutil.copy(folder / "labels.json", cache)


def lay_out(page, top):
    """Makes the working folder of a page's reader below `top`. Gives it, and their variables."""
    folder = top / "work"
    if page.is_relative_to(ROOT / "examples"):
        shutil.copytree(ROOT / "examples", top / "examples", ignore=leftovers)
        folder = top / page.parent.relative_to(ROOT)
    folder.mkdir(parents=True, exist_ok=True)
    for write in (write_models, write_arrays, write_photos, write_training_job):
        write(folder)
    write_own_files(page, folder)
    return folder, {"SKERRY_HOME": str(top / "home"), "XDG_CACHE_HOME": str(folder / "cache")}


def leftovers(parent, names):
    """What somebody's run of an example made in the checkout."""
    if parent == str(ROOT / "examples"):
        return []
    return [name for name in names if not name.endswith((".py", ".cpp", "CMakeLists.txt"))]


def python_names():
    """What the Python blocks take for granted."""
    random = np.random.default_rng(0)
    feeds = [{"input": x[None]} for x in X]
    return {
        "pixels": random.random((1, 3, 224, 224), np.float32),
        "images": random.random((3, 3, 224, 224), np.float32),
        "classes": Y[:3],
        "samples": X,
        "feeds": feeds[0],
        "frames": list(X[:, None]),
        "batches": [(X, Y)],
        "reader": Reader(feeds),
        "module": classifier(ANY_PHOTO),  # test_project.py has PyTorch's
        "loader": list(random.random((4, 3, 96, 96), np.float32)),
    }


class Reader:
    def __init__(self, feeds):
        self._feeds = iter(feeds)

    def get_next(self):
        return next(self._feeds, None)
