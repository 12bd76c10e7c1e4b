"""The folder of a run: reports, checkpoints, and what happens when a run is cut short."""

import json
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

import skerry
from cli_support import json_of, on_terminal, peak_memory
from support import PROGRAM, run_skerry
from train_support import blobs, cnn, command, fit, mlp, model_of, random, weights_of

X, CLASSES = blobs(100, 1, 8, 8)
SETTINGS = {"batch_size": 8, "accumulate": 2, "schedule": "cosine", "warmup": 3, "seed": 5}


def result(folder):
    """All of a run but its times."""
    epochs = json.loads((folder / "report.json").read_text())["epochs"]
    return (folder / "model.onnx").read_bytes(), [e | {"train_seconds": 0} for e in epochs]


def test_the_command_writes_its_reports(tmp_path):
    args = command(tmp_path, cnn(), X, CLASSES)
    args += ["--test-data", tmp_path / "x.npy", "--test-truth", tmp_path / "y.npy", "--epochs", 3]
    printed = json_of(*args, "-o", tmp_path / "out", "--report", tmp_path / "out.html")
    assert sorted(os.listdir(tmp_path / "out")) == ["checkpoint", "model.onnx", "report.json"]
    assert json.loads((tmp_path / "out/report.json").read_text()) == printed
    keys = {"train_loss", "train_accuracy", "test_loss", "test_accuracy", "train_seconds"}
    assert [all(epoch[key] >= 0 for key in keys) for epoch in printed["epochs"]] == [True] * 3
    assert printed["peak_memory_bytes"] > 1e6
    assert (tmp_path / "out.html").read_text().count("<polyline") == 4
    assert "Epoch 3 of 3: loss" in on_terminal(*args, "-o", tmp_path / "other")


def test_the_seed_decides_the_weights_and_the_threads_do_not(tmp_path):
    x, classes = blobs(600, 1, 8, 8)
    for name, threads, seed in [("a", 1, 0), ("b", 3, 0), ("c", 1, 1)]:
        fit(cnn(), x, classes, tmp_path / name, batch_size=256, threads=threads, seed=seed)
    assert result(tmp_path / "a") == result(tmp_path / "b") != result(tmp_path / "c")


@pytest.mark.parametrize("stop", [3, 8, 10, 18])
def test_a_run_that_is_stopped_anywhere_resumes_to_the_same_end(tmp_path, stop):
    settings = SETTINGS | {"test_data": X, "test_truth": CLASSES}
    fit(cnn(), X, CLASSES, tmp_path / "whole", **settings)
    calls = iter(range(1, 1000))

    def interrupt(*_):
        if next(calls) == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(cnn(), X, CLASSES, tmp_path / "parts", progress=interrupt, **settings)
    assert os.listdir(tmp_path / "parts") == ["checkpoint"]
    # Settings that are left out are those of the checkpoint.
    fit(cnn(), X, CLASSES, tmp_path / "parts", resume=True, test_data=X, test_truth=CLASSES)
    assert result(tmp_path / "parts") == result(tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_loses_nothing(tmp_path, number):
    args = [*command(tmp_path, cnn(), X, CLASSES), "--threads", 1, "--batch-size", 8]
    endless = [
        PROGRAM,
        *args,
        "-o",
        tmp_path / "parts",
        "--epochs",
        10**6,
        "--checkpoint-seconds",
        0,
    ]
    with subprocess.Popen(map(str, endless), stderr=subprocess.PIPE, text=True) as process:
        try:
            while not (tmp_path / "parts/report.json").exists() and process.poll() is None:
                time.sleep(0.002)
            second = run_skerry(*args, "-o", tmp_path / "parts", "--resume", status=1)
        finally:
            process.send_signal(number)
        said = process.communicate()[1]
    assert process.returncode == -number
    assert "another run is training" in second.stderr
    assert ("--resume goes on from there" in said) == (number == signal.SIGINT)
    epochs = len(json.loads((tmp_path / "parts/report.json").read_text())["epochs"]) + 3
    run_skerry(*args, "-o", tmp_path / "parts", "--epochs", epochs, "--resume")
    run_skerry(*args, "-o", tmp_path / "whole", "--epochs", epochs)
    assert result(tmp_path / "parts") == result(tmp_path / "whole")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"resume": False}, "holds a run already; give --resume"),
        ({"batch_size": 9}, "--batch-size 32, not 9"),
        ({"seed": 1}, "--seed 0, not 1"),
        ({"epochs": 1}, "has reached epoch 2"),
        ({"freeze": "head"}, "which weights are trained"),
        ({"x": X * 2}, "the training data"),
        ({"y": np.r_[CLASSES[:-1], 2]}, "the truth"),
        ({"model": cnn(2)}, "the model"),
    ],
)
def test_another_run_leaves_the_folder_as_it_is(tmp_path, change, message):
    run = {"model": cnn(), "x": X, "y": CLASSES, "folder": tmp_path}
    fit(**run)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(skerry.Error, match=message):
        fit(**(run | {"resume": True} | change))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    fit(**(run | change | {"resume": False, "overwrite": True}))


def test_files_of_others_are_not_replaced(tmp_path):
    (tmp_path / "model.onnx").write_bytes(cnn().SerializeToString())
    with pytest.raises(skerry.Error, match="would be lost; give --overwrite"):
        fit(cnn(), X, CLASSES, tmp_path)
    with pytest.raises(skerry.Error, match="is the model itself"):
        fit(tmp_path / "model.onnx", X, CLASSES, tmp_path, overwrite=True)
    (tmp_path / "checkpoint").write_bytes(b"no checkpoint at all")
    with pytest.raises(skerry.Error, match="checkpoint"):
        fit(cnn(), X, CLASSES, tmp_path, resume=True)


def test_a_loss_of_nan_stops_the_run_and_keeps_the_checkpoint(tmp_path):
    model = model_of("g (float[N, 6] x) => (float[N, 2] y) { y = MatMul(x, w) }", w=(6, 2))
    run = (model, random(40, 6), random(40, 2), tmp_path)
    fit(*run, optimizer="sgd", batch_size=4)
    before = (tmp_path / "checkpoint").read_bytes()
    with (
        pytest.warns(UserWarning, match="--lr from 0.01 to"),
        pytest.raises(skerry.Error, match=r"became (NaN|infinite).* epoch 3.*lower --lr"),
    ):
        fit(*run, resume=True, epochs=9, lr=1e12)
    assert (tmp_path / "checkpoint").read_bytes() == before


def test_a_sample_of_nan_is_named(tmp_path):
    x, classes = blobs(40, 6)
    x[17, 2] = np.nan
    with pytest.raises(skerry.Error, match="training sample 17 holds NaN"):
        fit(mlp(), x, classes, tmp_path)
    assert not os.listdir(tmp_path)


def test_a_full_disk_keeps_the_earlier_checkpoint(tmp_path):
    args = [*command(tmp_path, cnn(), X, CLASSES), "-o", tmp_path / "out"]
    run_skerry(*args, "--epochs", 1)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def limit():  # Stands in for the disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = run_skerry(*args, "--epochs", 2, "--resume", preexec_fn=limit, status=1)
    assert f"cannot write '{tmp_path}/out/checkpoint'" in done.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_ten_times_the_data_takes_no_more_memory(tmp_path):
    model = model_of("g (float[N, 256] x) => (float[N, 3] y) { y = MatMul(x, w) }", w=(256, 3))
    peaks = []
    for count in (6_000, 60_000):
        args = command(tmp_path, model, np.ones((count, 256), "f"), np.arange(count) % 3)
        peaks.append(peak_memory(*args, "-o", tmp_path / str(count), "--epochs", 1, "--threads", 1))
    assert peaks[1] < peaks[0] + 2e6


def test_python_takes_arrays_by_name_and_paths(tmp_path):
    text = "g (float[N, 6] a, float[N, 3] b) => (float[N, 3] y) { h = MatMul(a, w) y = Add(h, b) }"
    model, (a, classes), b = model_of(text, w=(6, 3)), blobs(20, 6), random(20, 3)
    fit(model, {"b": b, "a": a}, list(classes), tmp_path / "arrays")
    np.savez(tmp_path / "all.npz", a=a, b=b, y=classes)
    fit(model, tmp_path / "all.npz", tmp_path / "all.npz", tmp_path / "files")
    assert result(tmp_path / "arrays") == result(tmp_path / "files")
    assert not np.array_equal(
        weights_of(tmp_path / "files/model.onnx")["w"], weights_of(model)["w"]
    )
    assert sorted(os.listdir(tmp_path)) == ["all.npz", "arrays", "files"]
