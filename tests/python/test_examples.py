"""The demo and the examples, run as their READMEs say."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import skerry
from bench import models
from support import PROGRAM, ROOT, run_skerry, shared_data

DEMO = ROOT / "examples/demo"
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
IMAGES, TRUTH = FASHION / "t10k-images-idx3-ubyte.gz", FASHION / "t10k-labels-idx1-ubyte.gz"


@pytest.fixture(scope="module")
def reference():
    """ONNX Runtime's logits for the test set, and the true classes."""
    if not IMAGES.exists():
        pytest.skip(f"{IMAGES} is absent; install dataset-fashion-mnist")
    pixels = np.frombuffer(gzip.decompress(IMAGES.read_bytes()), np.uint8, offset=16)
    batches = pixels.reshape(-1, 100, 1, 28, 28).astype(np.float32) / 255
    session = onnxruntime.InferenceSession(DEMO / "fashion.onnx")
    logits = np.concatenate([session.run(None, {"image": batch})[0] for batch in batches])
    return logits, np.frombuffer(gzip.decompress(TRUTH.read_bytes()), np.uint8, offset=8)


def run_demo(*arguments, **environment):
    return subprocess.run(
        [DEMO / "run.sh", *arguments],
        cwd=PROGRAM.parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_demo_accuracy_equals_onnx_runtimes(reference):
    logits, truth = reference
    hits = np.argsort(-logits) == truth[:, None]
    done = run_skerry("eval", DEMO / "fashion.onnx", "--data", IMAGES, "--truth", TRUTH, "--json")
    result = json.loads(done.stdout)
    assert result["samples"] == len(truth)
    assert result["top1"] == pytest.approx(hits[:, 0].mean())
    assert result["top5"] == pytest.approx(hits[:, :5].any(axis=1).mean())
    assert result["top1"] > 0.9


def test_demo_script(reference):
    logits, truth = reference
    done = run_demo(f"./{PROGRAM.name}")
    assert done.returncode == 0, done.stderr
    steps = {step.split()[0]: step for step in done.stdout.split("$ skerry ")[1:]}
    assert list(steps) == ["inspect", "run", "eval", "bench"]
    labels = (DEMO / "labels.txt").read_text().splitlines()
    assert all(labels[best] in steps["run"] for best in logits[:3].argmax(axis=1))
    assert f"{np.mean(logits.argmax(axis=1) == truth):.2%}" in steps["eval"]


def test_demo_says_what_it_lacks(tmp_path):
    done = run_demo(PROGRAM, FASHION_MNIST=str(tmp_path))
    assert done.returncode == 1
    assert "apt install dataset-fashion-mnist" in done.stderr
    done = run_demo(tmp_path / "skerry")
    assert done.returncode == 2
    assert "usage" in done.stderr


def test_demo_model_is_small_and_holds_no_stack_traces():
    content = (DEMO / "fashion.onnx").read_bytes()
    assert len(content) < 200_000
    assert b"stack_trace" not in content
    assert b"site-packages" not in content


@pytest.mark.full
def test_classify_images_agrees_with_the_program():
    photos = {
        shared_data("imagenet/eval/n01443537_goldfish.JPEG"): "goldfish",
        shared_data("imagenet/eval/n01806143_peacock.JPEG"): "peacock",
    }
    done = subprocess.run(
        [sys.executable, ROOT / "examples/classify_images/classify.py", *photos],
        env={**os.environ, "PYTHONPATH": str(Path(skerry.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert lines[::6] == list(map(str, photos))

    folder = models.cache_folder() / "classify_images"
    options = ["--preprocess", "imagenet", "--labels", folder / "labels.json", "--json"]
    program = run_skerry("run", folder / "resnet50.onnx", *photos, *options)
    results = json.loads(program.stdout)["results"]
    for index, (label, result) in enumerate(zip(photos.values(), results, strict=True)):
        top = [line.strip().split("%  ") for line in lines[6 * index + 1 : 6 * index + 6]]
        assert top[0][1] == label
        assert [name for _, name in top] == [entry["label"] for entry in result["top"]]
        scores = [100 * entry["score"] for entry in result["top"]]
        assert [float(percent) for percent, _ in top] == pytest.approx(scores, abs=0.1)
