"""Pictures in VLab's jobs: the layout that a config gives, and the scaling of pixels."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from artifact_models import RESIDUAL, Network
from artifact_support import Job
from data_support import assert_same, identity_model, numbers
from lab_support import lab_fixture  # noqa: F401
from skerry.vlab import dAIEdgeVLabAPI

GRAY = Network((1, 6, 4), "f = Flatten (x) output = MatMul (f, w)", {"w": (24, 3)})


def test_channels_last_samples_are_transposed(tmp_path):
    job = Job(tmp_path, RESIDUAL)
    job.run()
    expected, x = job.epoch(), job.x
    for shape in ([8, 8, 2], [None, 8, 8, 2], [30, 8, 8, 2]):
        job.write_data(np.moveaxis(x, 1, -1), job.y)
        job.config["input"]["shape"] = shape
        assert "warning" not in job.run("--overwrite")
        assert job.epoch()["train_loss"] == expected["train_loss"]
        assert job.epoch()["test_loss"] == expected["test_loss"]


@pytest.mark.parametrize("shape", [[4, 16, 2], [16, 8], [2, 4, 16]])
def test_another_shape_of_as_many_numbers_is_refused(tmp_path, shape):
    job = Job(tmp_path, RESIDUAL)
    job.config["input"]["shape"] = shape
    assert "save the samples in that shape" in job.run(status=1)


@pytest.mark.parametrize("shape", [[6, 4, 1], [1, 6, 4], [6, 4], [24]])
def test_samples_of_one_channel_are_read_as_they_are(tmp_path, shape):
    job = Job(tmp_path, GRAY)
    job.run()
    expected = job.epoch()["train_loss"]
    job.config["input"]["shape"] = shape
    said = job.run("--overwrite")
    assert job.epoch()["train_loss"] == expected
    assert "transposed" not in said and "warning" not in said


def test_bytes_of_pictures_are_not_fed_unscaled(tmp_path):
    job = Job(tmp_path, GRAY)
    job.write_data(numbers(*job.x.shape, dtype="u1"), job.y)
    assert "how pixels are scaled" in job.run(status=1)


def test_a_benchmark_scales_pictures_as_its_parameters_or_a_config_say(lab):
    pixels = numbers(4, 6, 3, dtype="u1")
    Image.fromarray(pixels).save("x.png")
    identity_model("echo.onnx", {"x": (np.float32, [1, 4, 6, 3])})
    api = dAIEdgeVLabAPI()

    def result(**parameters):
        id = api.startBenchmark("local", "ort", "echo.onnx", 1, "x.png", parameters=parameters)
        return api.waitBenchmarkResult(id, verbose=False)

    def fed(**parameters):
        return np.frombuffer(result(**parameters)["raw_output"], np.float32).reshape(pixels.shape)

    assert "--preprocess raw" in result()["error_log"]
    assert_same(fed(scale=1, mean=(1, 2, 3), bgr=True), pixels[..., ::-1] - np.float32([1, 2, 3]))
    Path("preprocessor_config.json").write_text(json.dumps({"rescale_factor": 2}))
    assert_same(fed(), pixels * np.float32(2))
