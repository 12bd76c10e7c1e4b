"""TensorFlow's formats through `skerry.Project`. `./dev test --full` gives them an environment."""

import numpy as np
import pytest

import skerry
from cli_support import json_of
from compile_support import emulate, needs_qemu
from support import shared_data, snr_db

tf = pytest.importorskip("tensorflow")
pytestmark = pytest.mark.full


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))

    def run(model, samples):
        project = skerry.Project("keras")
        project.add_model(model, samples, max_samples=100)
        project.compile(target="cortex-m4")
        return project.save(tmp_path / "out")

    return run


@needs_qemu
@pytest.mark.parametrize("file", ["resnet8.h5", "resnet8.int8.tflite"])
def test_resnet8_classifies_under_qemu(tmp_path, deploy, file):
    data = shared_data("mlperf-tiny")
    x, truth = np.load(data / "resnet8_samples.npz")["input_1"], np.load(data / "resnet8_truth.npy")
    is_float = file.endswith("h5")
    deployment = deploy(data / file, x[100:] if is_float else None)
    assert "copy" not in {layer["kernel"] for layer in deployment.report["layers"]}
    assert deployment.report["sram_size"] < 40 * 1024
    np.save(tmp_path / "x.npy", x[:40] if is_float else (x[:40] - 128).astype(np.int8))
    np.save(tmp_path / "y.npy", truth[:40])
    files = ["--data", tmp_path / "x.npy", "--truth", tmp_path / "y.npy"]
    top1 = json_of("eval", deployment.base_path, *files, "--device", "qemu")["top1"]
    print(f"\n{file}: {top1:.1%}")
    assert top1 >= 0.8


@pytest.mark.parametrize("form", ["object", "keras", "saved model", "frozen graph"])
def test_the_forms_of_a_keras_model(tmp_path, deploy, form):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    tf.keras.utils.set_random_seed(0)
    layers = tf.keras.layers
    convolution = layers.Conv1D(8, 3, padding="causal", dilation_rate=2, activation="relu")
    model = tf.keras.Sequential(
        [layers.Input((16, 3)), convolution, layers.Flatten(), layers.Dense(5)]
    )
    x = np.random.default_rng(0).standard_normal((64, 16, 3), np.float32)
    source = tmp_path / "model.keras"
    if form == "keras":
        model.save(source)
    elif form == "saved model":
        model.export(source := tmp_path / "saved")
    elif form == "frozen graph":
        function = tf.function(model).get_concrete_function(tf.TensorSpec((None, 16, 3)))
        graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
        (source := tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    samples = tf.data.Dataset.from_tensor_slices((x, np.arange(64))).batch(10).prefetch(1)
    deployment = deploy(model if form == "object" else source, samples)
    (y,) = emulate(deployment.base_path, {deployment.report["inputs"][0]["name"]: x[:1]})
    assert snr_db(y, model(x[:1])) > 25


@pytest.mark.parametrize("kind", ["GRU", "LSTM", "SimpleRNN"])
def test_recurrent_keras_layers(deploy, kind):
    tf.keras.utils.set_random_seed(0)
    layers = tf.keras.layers
    model = tf.keras.Sequential([layers.Input((5, 3)), getattr(layers, kind)(6), layers.Dense(4)])
    x = np.random.default_rng(0).standard_normal((64, 5, 3), np.float32)
    deployment = deploy(model, x)
    (y,) = emulate(deployment.base_path, {deployment.report["inputs"][0]["name"]: x[:1]})
    assert snr_db(y, model(x[:1])) > 20
    assert not model.layers[0].unroll
