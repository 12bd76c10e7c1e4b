"""`skerry train` on ONNX Runtime's artifacts, with a VLab config or with flags."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import skerry
from artifact_models import RESIDUAL
from artifact_support import Job
from skerry.training.artifacts import LossType, OptimType
from support import ROOT, run_skerry, shared_data


@pytest.mark.parametrize("loss", LossType.__members__)
def test_the_command_takes_the_steps_of_the_module(tmp_path, loss):
    job = Job(tmp_path, RESIDUAL, loss, "SGD")
    job.config["learning_parameters"] |= {"learning_rate": 0.1, "colour": "red"}
    assert "not used: colour" in job.run()
    expected = job.steps("skerry", "steps", rate=0.1)
    assert job.epoch()["train_loss"] == pytest.approx(expected["losses"].mean(), rel=1e-5)
    job.assert_weights(expected)
    ours, theirs = (
        onnxruntime.InferenceSession(folder / "model.onnx").run(["output"], {"x": job.x})[0]
        for folder in (job.out, tmp_path / "steps")
    )
    assert_allclose(ours, theirs, atol=1e-5)
    if loss == "CrossEntropyLoss":
        assert job.epoch()["test_accuracy"] == pytest.approx(np.mean(ours.argmax(1) == job.y))


@pytest.mark.full
@pytest.mark.parametrize("optimizer", OptimType.__members__)
def test_the_runtime_goes_on_from_the_commands_checkpoint(tmp_path, optimizer):
    job = Job(tmp_path, RESIDUAL, optimizer=optimizer)
    job.run()
    expected = job.steps("onnxruntime", "second", checkpoint=job.out / "checkpoint")
    job.run("--resume", "--epochs", 2)
    job.assert_weights(expected)


def test_every_way_to_give_artifacts_and_data_agrees(tmp_path):
    job = Job(tmp_path, prefix="net_")
    job.run()
    expected = job.epoch()["test_loss"]
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in job.artifacts.iterdir():
            archive.write(file, f"temp/{file.name}")
            archive.writestr(f"__MACOSX/temp/._{file.name}", "junk")
    for source in (tmp_path / "a.zip", tmp_path, job.artifacts / "net_training_model.onnx"):
        job.run("--overwrite", source=source)
        assert job.epoch()["test_loss"] == expected

    np.save(x := tmp_path / "x.npy", job.x)
    np.save(y := tmp_path / "y.npy", job.y)
    data = ("--data", x, "--truth", y, "--test-data", x, "--test-truth", y)
    job.run(*data, "--epochs", 1, "--batch-size", 5, "--overwrite")
    assert job.epoch()["test_loss"] == expected

    job.write_data(job.x.astype(np.float64), job.y.astype(np.uint8))
    job.config["input"] |= {
        "shape": [None, 4],
        "dtype": "np.double",
        "test_file": r"C:\a\input.bin",
    }
    job.config["output"]["shape"] = "(5, 3)"
    job.run("--overwrite")
    assert job.epoch()["test_loss"] == expected
    config = tmp_path / "config.json"
    report = skerry.train(job.artifacts, config=config, output=tmp_path / "py", shuffle=False)
    assert report["epochs"][0]["test_loss"] == expected


def test_a_config_sets_what_flags_set(tmp_path):
    job = Job(tmp_path)
    job.run("--optimizer", "sgd", "--momentum", 0.9, "--weight-decay", 0.5)
    expected = job.epoch()["test_loss"]
    job.config["learning_parameters"] |= {"optimizer": "SGD", "momentum": 0.9, "weight_decay": 0.5}
    assert "not used" not in job.run("--overwrite")
    assert job.epoch()["test_loss"] == expected


def test_real_artifacts_with_a_fixed_batch(tmp_path):
    job = Job(tmp_path)
    job.write_data(np.full((13, 1, 4), 0.5, "f"), np.ones((13, 1, 2), "f"))
    source = shared_data("ort-training")
    assert "must be a multiple" in job.run(source=source, status=1)
    job.run("--batch-size", 10, "--lr", 0, source=source)
    assert json.loads((job.out / "report.json").read_text())["samples"] == 13
    assert job.epoch()["train_loss"] == pytest.approx(0.96933329, rel=1e-6)
    outputs = onnxruntime.InferenceSession(job.out / "model.onnx").run(None, {"input": job.x[:10]})
    assert np.abs(outputs[0] - 1).mean() == pytest.approx(job.epoch()["test_loss"], rel=1e-5)


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("learning_parameters", {"epochs": None}, "'learning_parameters' lacks 'epochs'"),
        ("learning_parameters", {"batch_size": 0}, "cannot use 'batch_size'"),
        ("learning_parameters", {"learnig_rate": 0.1}, "did you mean 'learning_rate'"),
        ("learning_parameters", {"optimizer": "lion"}, "cannot use 'optimizer'"),
        ("input", {"shape": [5]}, "the shape of 'input' is [5], but the artifacts take"),
        ("input", {"dtype": "text"}, "should be one such as float32"),
        ("input", {"dtype": "float64"}, "has 15 samples, but"),
        ("input", {"train_file": "gone.bin"}, "'gone.bin', which is not there"),
        ("input", {"train_file": "artifacts"}, "folder"),
        ("output", {"dtype": "float32"}, "the artifacts take int64"),
        ("output", {"test_file": None}, "need a 'test_file', or neither"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, section, change, message):
    job = Job(tmp_path)
    job.config[section] |= change
    assert message in job.run(status=1)
    assert not (job.out / "checkpoint").exists()


def test_bad_artifacts_labels_and_flags_are_refused(tmp_path):
    job = Job(tmp_path)
    assert "only for a plain model" in job.run("--only", "w1", status=1)
    assert "only for a plain model" in job.run("--class-axis", 1, status=1)
    assert "used as it is" in job.run("--mean", 0.5, status=1)
    assert "--config is for" in job.run(source=job.artifacts / "eval_model.onnx", status=1)
    job.out = job.artifacts
    assert "checkpoint' is among the files to read" in job.run("--overwrite", status=1)
    job.out = tmp_path / "out"
    job.write_data(job.x, np.arange(30))
    assert "the label 3 for sample 3" in job.run(status=1)

    shutil.copytree(job.artifacts, tmp_path / "copy")
    assert "several sets" in job.run(source=tmp_path, status=1)
    (job.artifacts / "checkpoint").unlink()
    archive = shutil.make_archive(tmp_path / "a", "zip", job.artifacts)
    assert "there is no 'checkpoint' in" in job.run(source=archive, status=1)
    (job.artifacts / "checkpoint").mkdir()
    (job.artifacts / "checkpoint/paramtrain_tensors.pbseq").touch()
    archive = shutil.make_archive(tmp_path / "a", "zip", job.artifacts)
    assert all("1.15" in job.run(source=s, status=1) for s in (archive, job.artifacts))


def test_the_example(tmp_path):
    subprocess.run(
        [
            sys.executable,
            ROOT / "examples/train_from_artifacts/prepare.py",
            shared_data("mnist"),
            ".",
        ],
        cwd=tmp_path,
        env={"PYTHONPATH": str(Path(skerry.__file__).parents[1])},
        capture_output=True,
        check=True,
    )
    done = run_skerry(
        "train", "artifacts.zip", "--config", "config.json", "-o", "out", cwd=tmp_path
    )
    assert "cannot fall below 1.461" in done.stderr
    x = np.fromfile(tmp_path / "x_test.bin", "<f4").reshape(2000, 1, 28, 28)
    chances = onnxruntime.InferenceSession(tmp_path / "out/model.onnx").run(
        ["output"], {"input": x}
    )
    accuracy = np.mean(chances[0].argmax(1) == np.fromfile(tmp_path / "y_test.bin", "<i8"))
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["epochs"][-1]["test_accuracy"] == pytest.approx(accuracy, abs=1e-3)
    assert accuracy > 0.9
