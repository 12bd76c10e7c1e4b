"""Pretrained models keep what their users go by, on data that the quantizer has not seen."""

import importlib
import shutil

import pytest

from support import shared_data

pytestmark = pytest.mark.full


def outcome(*arguments):
    """Imported late, because only the full tests have the hub's client."""
    return importlib.import_module("bench.outcomes").outcome(*arguments)


@pytest.fixture
def photos():
    shared_data("imagenet")
    shared_data("models")
    shared_data("mlperf-tiny")


@pytest.mark.parametrize("target", [None, "tda4vm"])
def test_a_detector_keeps_its_boxes(photos, target):
    found = outcome("yolox_nano", target)
    assert found.verdict == "good"
    assert found.figure >= 0.95
    assert found.mac_share >= 0.3


def test_a_detector_in_8_bits_is_called_poor(photos):
    found = outcome("yolox_nano", None, "8")
    assert found.verdict == "poor"
    assert found.figure < 0.9


def test_more_bits_and_a_higher_level_are_not_worse(photos, tmp_path):
    skerry = importlib.import_module("skerry")
    task = importlib.import_module("bench.outcome_tasks").TASKS["yolox_nano"]
    samples = task.feeds()[: task.samples]

    def snr_db(**options):
        report = skerry.quantize(task.model(), samples, tmp_path / "q.onnx", **options)
        return report["outputs"][0]["snr_db"]

    assert snr_db(bits=16) >= max(snr_db(bits=16, accuracy_level=0), snr_db(bits="mixed"), 44.6)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("minilm", 0.99, 1), ("whisper", 0.9, 1), ("distilgpt2", 0.97, 1.03)],
)
def test_a_transformer_keeps_its_answers_in_half_the_size(name, least, most):
    if name == "whisper" and not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng, which gives the speech its phonemes, is absent")
    found = outcome(name)
    assert found.verdict == "good"
    assert least <= found.figure <= most
    assert found.size_ratio < 0.5


@pytest.mark.parametrize(("name", "least"), [("resnet18", 0.77), ("vww", 0.85)])
def test_a_classifier_stays_in_8_bits(photos, name, least):
    found = outcome(name)
    assert (found.verdict, found.mac_share) == ("good", 1)
    assert found.figure >= least
