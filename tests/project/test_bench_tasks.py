"""`./dev bench tasks`: its scripts do what the commands do, and a difference is an error."""

import dataclasses

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

from bench import BenchError
from bench.tasks.__main__ import measure
from bench.tasks.catalog import Catalog, Classifier, same_accuracy, same_outputs
from support import PROGRAM, ROOT, make_model


@pytest.fixture
def task(tmp_path, monkeypatch):
    """Its model gives the place of a photo's largest value, so any other pixels would show."""
    monkeypatch.chdir(ROOT)
    feeds = {"x": np.zeros((1, 3, 224, 224), np.float32)}
    onnx.save(make_model(helper.make_node("Flatten", ["x"], ["y"]), feeds), tmp_path / "m.onnx")
    generator = np.random.default_rng(0)
    photos = [tmp_path / f"{i}.jpg" for i in range(3)]
    for photo, size in zip(photos, [(256, 301), (500, 375), (700, 900)], strict=True):
        Image.fromarray(generator.integers(0, 200, (*size, 3), np.uint8)).save(photo)
    return Catalog(PROGRAM, tmp_path).run(
        "noise", Classifier(tmp_path / "m.onnx", "imagenet"), photos
    )


def test_the_script_and_the_command_see_the_same_pixels(task):
    assert measure(task, cores=1, rounds=1)[-1] == "Same classes"


def test_different_answers_are_an_error(task):
    with pytest.raises(BenchError, match="noise: the two sides give different classes"):
        measure(dataclasses.replace(task, ours=[*task.ours, "--bgr"]), cores=1, rounds=1)
    with pytest.raises(BenchError, match="counts 5 right answers, and the script 6"):
        same_accuracy({"top1": 0.5, "samples": 10}, 6)
    with pytest.raises(BenchError, match=r"40\.0 dB"):
        same_outputs({"outputs": [1.01]}, {"outputs": [1.0]})
