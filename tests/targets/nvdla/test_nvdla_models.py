"""Whole models on NVDLA: each is one loadable, and keeps its accuracy in the simulator."""

import json
import shutil

import numpy as np
import pytest

import skerry
from agreement import reference_session
from bench import models
from cli_support import json_of
from compile_support import emulate
from example_support import read_idx, run_example
from mlperf_tiny import samples_of
from nvdla_support import TARGET, Network, loadables_of
from support import ROOT, shared_data, snr_db


def accuracy(session, x, truth):
    name = session.get_inputs()[0].name
    classes = [session.run(None, {name: row[None]})[0].argmax() for row in x]
    return 100 * np.mean(classes == truth)


def assert_loses_under_a_point(model, folder, x, truth):
    ours = accuracy(skerry.InferenceSession(folder), x, truth)
    theirs = accuracy(reference_session(model, optimize=False), x, truth)
    print(f"\n{ours:.2f}% of {len(x)}, and {theirs:.2f}% in ONNX Runtime")
    assert ours > theirs - 1
    assert theirs > 80


def fallback_ops(report):
    return [fallback["op"] for fallback in report["fallbacks"]]


@pytest.mark.parametrize("count", [2000, pytest.param(10000, marks=pytest.mark.full)])
def test_lenet(tmp_path, count):
    mnist = shared_data("mnist")
    run_example("train_and_export/train.py", mnist, tmp_path, "--epochs", 1)

    def digits(part):
        files = (mnist / f"{part}-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1"))
        pixels, truth = read_idx(*files)
        return (pixels[:count, None] / np.float32(255) - 0.1307) / 0.3081, truth[:count]

    model, folder = tmp_path / "model.onnx", tmp_path / "dla"
    report = skerry.compile(model, TARGET, folder, digits("train")[0][:200])
    assert loadables_of(report) == ["model.nvdla"]
    assert fallback_ops(report) == ["LogSoftmax"]
    assert_loses_under_a_point(model, folder, *digits("t10k"))


@pytest.mark.parametrize("name", ["resnet8", "kws", "vww"])
def test_mlperf_tiny(tmp_path, name):
    model = shared_data(f"mlperf-tiny/{name}.qdq.onnx")
    report = skerry.compile(model, TARGET, tmp_path)
    assert loadables_of(report) == ["model.nvdla"]
    assert report["offloaded_mac_share"] == 1
    assert set(fallback_ops(report)) <= {"Transpose", "Reshape", "Softmax"}
    assert_loses_under_a_point(model, tmp_path, *samples_of(name))


@pytest.mark.full
def test_resnet18(tmp_path, torch):
    model, data = models.model_path("resnet18"), shared_data("imagenet")
    pixels = ["--preprocess", "imagenet"]
    samples = ["--samples", data / "calibration", *pixels]
    report = json_of("compile", model, "--target", TARGET, "-o", tmp_path, *samples)
    assert loadables_of(report) == ["model.nvdla"]
    assert report["fallbacks"] == []
    photos = ["--data", data / "eval", "--truth", data / "eval.tsv", *pixels]
    ours, theirs = (json_of("eval", path, *photos)["top1"] for path in (tmp_path, model))
    print(f"\n{ours:.2%}, and {theirs:.2%} in float")
    assert ours > theirs - 0.015


def test_a_float_model_with_normalization_and_softmax(tmp_path):
    g = Network()
    x = g.input(g.numbers.standard_normal((1, 5, 12, 12)))
    moments = g.noise([5], fed=0), g.constant(g.numbers.uniform(0.5, 2, 5))
    y = g.op("Relu", g.op("BatchNormalization", x, g.noise([5], fed=0), moments[0], *moments))
    y = g.op("Flatten", g.op("Conv", y, g.noise([6, 5, 3, 3], 0.1, fed=0), strides=[4, 4]))
    y = g.op("Softmax", g.op("MatMul", y, g.noise([54, 7], 0.2, fed=0)))
    samples = g.numbers.standard_normal((64, 5, 12, 12)).astype(np.float32)
    files = []
    for folder in tmp_path / "first", tmp_path / "second":
        report = skerry.compile(g.model([y]), "NVDLA-NV-SMALL-DEFAULT", folder, samples)
        files.append((folder / "build/model.nvdla").read_bytes())
    assert files[0] == files[1]

    # In a loadable it would be a task of NVIDIA's CPU emulator, which polls for work.
    assert fallback_ops(report) == ["Softmax"]
    assert b"op_buf_list" not in files[0]
    session = reference_session(g.model([y]), optimize=False)
    ours = np.concatenate([emulate(folder, {x: sample})[0] for sample in samples[:, None]])
    theirs = np.concatenate([session.run(None, {x: sample})[0] for sample in samples[:, None]])
    np.testing.assert_allclose(ours.sum(axis=1), 1, rtol=1e-5)
    assert snr_db(ours, theirs) > 20


def test_a_stored_loadable_with_a_softmax_runs_and_dumps_its_layers(tmp_path):
    """The first release compiled it, from a Gemm of 16 by 10 and a Softmax."""
    shutil.unpack_archive(ROOT / "tests/data/nvdla_softmax.zip", tmp_path)
    options = {"artifacts_folder": tmp_path / "compiled", "debug_level": 3}
    providers = [("SkerryExecutionProvider", options)]
    feeds = {"x": np.linspace(-1, 1, 16, dtype=np.float32)[None]}
    (y,) = skerry.InferenceSession(tmp_path / "model.onnx", providers=providers).run(None, feeds)
    assert snr_db(y, reference_session(tmp_path / "model.onnx").run(None, feeds)[0]) > 20
    dumps = json.loads((tmp_path / "compiled/trace/layers.json").read_text())
    assert [dump["layer"] for dump in dumps] == ["gemm0", "softmax1"]
