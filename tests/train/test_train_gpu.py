"""Training on a GPU, which here is a software driver of Vulkan."""

import io
import json
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skerry
from artifact_models import RESIDUAL
from skerry.training.api import CheckpointState, Module, Optimizer
from skerry.training.artifacts import LossType, OptimType, generate_artifacts
from support import run_skerry
from train_support import blobs, cnn, command, fit, mlp, model_of, random, weights_of

GPU = {"backend": "vulkan"}
SGD = {"optimizer": "sgd", "momentum": 0.5, "lr": 0.01}


def lenet():
    text = """g (float[N, 1, 28, 28] x) => (float[N, 10] y) {
        c1 = Conv(x, w1, b1)
        r1 = Relu(c1)
        p1 = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(r1)
        c2 = Conv(p1, w2, b2)
        r2 = Relu(c2)
        p2 = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(r2)
        flat = Flatten(p2)
        d = Gemm<transB=1>(flat, w3, b3)
        r3 = Relu(d)
        z = Gemm<transB=1>(r3, w4, b4)
        y = LogSoftmax<axis=1>(z)
    }"""
    shapes = [(4, 1, 5, 5), (10, 4, 5, 5), (20, 160), (10, 20)]
    weights = {f"w{i}": shape for i, shape in enumerate(shapes, 1)}
    biases = {f"b{i}": shape[:1] for i, shape in enumerate(shapes, 1)}
    return model_of(text, **weights, **biases), blobs(8, 1, 28, 28), SGD


def resnet():
    """ResNet-18's stem, and one block of each kind."""
    lines, weights = [], {"head": (3, 8), "bias": (3,)}

    def layer(name, x, shape, stride):
        window = f"strides=[{stride}, {stride}], pads={[shape[2] // 2] * 4}"
        names = [f"{name}_{part}" for part in ("w", "scale", "shift", "mean", "variance")]
        lines.append(f"{name}_c = Conv<{window}>({x}, {names[0]})")
        lines.append(f"{name} = BatchNormalization({name}_c, {', '.join(names[1:])})")
        weights.update(
            zip(names, [shape, *[shape[:1]] * 3, 1 + random(shape[0]) ** 2], strict=True)
        )

    layer("stem", "x", (4, 3, 7, 7), 2)
    lines.append("r = Relu(stem)")
    lines.append("b0 = MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(r)")
    for i, width in enumerate([4, 8]):
        layer(f"first{i}", f"b{i}", (width, 4, 3, 3), i + 1)
        lines.append(f"r{i} = Relu(first{i})")
        layer(f"second{i}", f"r{i}", (width, width, 3, 3), 1)
        if i > 0:
            layer("shortcut", f"b{i}", (width, 4, 1, 1), 2)
        lines.append(f"sum{i} = Add(second{i}, {'shortcut' if i > 0 else 'b0'})")
        lines.append(f"b{i + 1} = Relu(sum{i})")
    lines.append("p = GlobalAveragePool(b2) f = Flatten(p) y = Gemm<transB=1>(f, head, bias)")
    text = f"g (float[N, 3, 24, 24] x) => (float[N, 3] y) {{ {' '.join(lines)} }}"
    return model_of(text, **weights), blobs(8, 3, 24, 24), SGD


def encoder():
    text = """g (int64[N, 6] tokens) => (float[N, 3] y) {
        x = Gather(embedding, tokens)
        q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv)
        q2 = Reshape(q, heads) k2 = Reshape(k, heads) v2 = Reshape(v, heads)
        q3 = Transpose<perm=[0, 2, 1, 3]>(q2)
        k3 = Transpose<perm=[0, 2, 3, 1]>(k2)
        v3 = Transpose<perm=[0, 2, 1, 3]>(v2)
        scores = MatMul(q3, k3)
        scaled = Mul(scores, half)
        shares = Softmax(scaled)
        dropped = Dropout(shares, ratio)
        mixed = MatMul(dropped, v3)
        back = Transpose<perm=[0, 2, 1, 3]>(mixed)
        joined = Reshape(back, rows)
        attended = MatMul(joined, wo)
        sum1 = Add(x, attended)
        h = LayerNormalization(sum1, scale1, shift1)
        up = MatMul(h, w1) biased = Add(up, b1) active = Gelu(biased) down = MatMul(active, w2)
        sum2 = Add(h, down)
        out = LayerNormalization(sum2, scale2, shift2)
        mean = ReduceMean<keepdims=0>(out, one)
        y = Gemm<transB=1>(mean, head, bias)
    }"""
    weights = {f"w{name}": (8, 8) for name in "qkvo"} | {"w1": (8, 16), "b1": (16,), "w2": (16, 8)}
    weights |= dict.fromkeys(["scale1", "shift1", "scale2", "shift2"], (8,))
    weights |= {"embedding": (11, 8), "head": (3, 8), "bias": (3,)}
    numbers = {"half": np.float32(0.5), "ratio": np.float32(0.1), "one": [1]}
    model = model_of(text, 20, heads=[0, 6, 2, 4], rows=[0, 6, 8], **weights, **numbers)
    tokens = np.random.default_rng(0).integers(0, 11, (8, 6))
    return model, (tokens, np.arange(8) % 3), {"lr": 0.003}


def assert_follows_cpu(folder, model, x, y, **options):
    """Gives the GPU's report."""
    cpu = fit(model, x, y, folder / "cpu", **options)
    gpu = fit(model, x, y, folder / "gpu", **options, **GPU)
    # A sample between two classes may fall either way.
    for key, bound in {"train_loss": 1e-3, "train_accuracy": 1.01 / len(x)}.items():
        actual, expected = ([epoch[key] or 0 for epoch in run["epochs"]] for run in (gpu, cpu))
        assert_allclose(actual, expected, rtol=0, atol=bound, err_msg=key)
    assert (cpu["backend"], cpu["gpu_mac_share"]) == ("cpu", 0)
    assert (gpu["backend"], gpu["gpu_mac_share"]) == ("vulkan", 1)
    return gpu


@pytest.mark.parametrize("make", [lenet, resnet, encoder])
def test_twenty_steps_follow_the_cpus_losses(tmp_path, make):
    model, (x, y), options = make()
    report = assert_follows_cpu(tmp_path, model, x, y, epochs=20, reinit=True, **options)
    assert report["epochs"][-1]["train_loss"] < 0.95 * report["epochs"][0]["train_loss"]
    assert report["fallbacks"] == []


@pytest.mark.full
def test_twenty_steps_of_resnet18_follow_the_cpus_losses(torch, tmp_path):
    from bench.training_networks import TASKS

    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        options = {"dynamo": False, "do_constant_folding": False, "opset_version": 17}
        network = TASKS["resnet18"].network().eval()
        torch.onnx.export(network, torch.zeros(1, 3, 64, 64), file, **options)
    x, y = blobs(16, 3, 64, 64)
    options = SGD | {"lr": 1e-4, "epochs": 20}
    report = assert_follows_cpu(tmp_path, file.getvalue(), x, y, **options)
    assert report["epochs"][-1]["train_loss"] < 0.95 * report["epochs"][0]["train_loss"]


@pytest.mark.parametrize("loss", ["bce", "mse"])
def test_other_losses_follow_the_cpu(tmp_path, loss):
    truth = np.float32(random(8, 3) > 0)
    assert_follows_cpu(tmp_path, mlp(), random(8, 6), truth, loss=loss, epochs=3)


def test_a_fixed_batch_is_padded_and_accumulated(tmp_path, caplog):
    caplog.set_level("INFO", "skerry")
    text = "g (float[4, 6] x) => (float[4, 3] y) { z = MatMul(x, w) y = Add(z, rows) }"
    model = model_of(text, w=(6, 3), rows=np.arange(12, dtype=np.float32).reshape(4, 3) % 5)
    assert_follows_cpu(tmp_path, model, *blobs(14, 6), batch_size=8, only=["w"], **SGD)
    assert "passes of 4" in caplog.text


def test_a_run_resumes_on_any_back_end(tmp_path):
    def weights(name, *backends):
        for epochs, backend in enumerate(backends, 3 - len(backends)):
            options = {"epochs": epochs, "backend": backend, "batch_size": 4, "resume": True}
            fit(cnn(), *blobs(8, 1, 8, 8), tmp_path / name, **options, **SGD)
        return np.concatenate(
            [w.ravel() for w in weights_of(tmp_path / name / "model.onnx").values()]
        )

    whole = weights("whole", "vulkan")
    assert_array_equal(weights("again", "vulkan", "vulkan"), whole)
    assert_allclose(weights("there", "cpu", "vulkan"), whole, atol=1e-5)
    assert_allclose(weights("back", "vulkan", "cpu"), whole, atol=1e-5)


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_a_profile_lists_the_kernels_and_changes_no_weight(tmp_path, backend):
    arguments = [*command(tmp_path, mlp(), *blobs(8, 6)), "--backend", backend, "--threads", 1]
    assert "Gemm" not in run_skerry(*arguments, "-o", tmp_path / "plain").stdout
    assert "Gemm" in run_skerry(*arguments, "-o", tmp_path / "timed", "--profile").stdout
    layers = json.loads((tmp_path / "timed/report.json").read_text())["profile"]["layers"]
    assert sum(layer["macs"] for layer in layers) == 8 * (2 * 6 * 8 + 3 * 8 * 3)
    assert sum(layer["ms"] for layer in layers) > 0
    plain, timed = ((tmp_path / name / "model.onnx").read_bytes() for name in ("plain", "timed"))
    assert plain == timed


def test_fp16_is_not_used_for_gradients(tmp_path):
    arguments = [*command(tmp_path, mlp(), *blobs(8, 6)), "--backend", "vulkan", "--threads", 1]
    result = run_skerry(*arguments, "--precision", "fp16", "-o", tmp_path / "out")
    assert "gradients would underflow in fp16" in result.stderr
    assert json.loads((tmp_path / "out/report.json").read_text())["precision"] in ("tf32", "fp32")


def open_module(folder, state, backend, device="cpu"):
    options = skerry.SessionOptions(intra_op_num_threads=1, backend=backend)
    graphs = [folder / f"{name}_model.onnx" for name in ("training", "eval", "optimizer")]
    module = Module(graphs[0], state, graphs[1], device, options)
    return module, Optimizer(graphs[2], module)


@pytest.fixture
def artifacts(tmp_path):
    names = list(RESIDUAL.weights), list(RESIDUAL.frozen)
    loss, optimizer = LossType.CrossEntropyLoss, OptimType.AdamW
    generate_artifacts(RESIDUAL.model(), *names, loss, optimizer, tmp_path)
    return tmp_path


def test_a_module_on_the_gpu_shares_its_state_as_on_the_cpu(artifacts):
    batch = [array[0] for array in RESIDUAL.batches().values()]
    name = next(iter(RESIDUAL.weights))

    def observe(backend):
        state = CheckpointState.load_checkpoint(artifacts / "checkpoint")
        first, second = (open_module(artifacts, state, each) for each in (backend, "cpu"))
        seen = []

        def step(module, optimizer):
            seen.append(module(*batch))
            optimizer.step()
            module.lazy_reset_grad()

        step(*first)
        seen.append(state.parameters[name].data)
        step(*first)
        state.parameters[name].data = seen[1] / 2
        for pair in (first, second, first):
            step(*pair)
        seen.append(first[0].get_contiguous_parameters())
        step(*first)
        CheckpointState.save_checkpoint(state, artifacts / "saved", True)
        state = CheckpointState.load_checkpoint(artifacts / "saved")
        module, optimizer = open_module(artifacts, state, backend)
        step(module, optimizer)
        return [*seen, state.parameters[name].grad, module.eval()(*batch)]

    for actual, expected in zip(observe("vulkan"), observe("cpu"), strict=True):
        assert_allclose(actual, expected, rtol=1e-3, atol=2e-5)


def test_the_device_cuda_means_a_real_gpu(artifacts):
    state = CheckpointState.load_checkpoint(artifacts / "checkpoint")
    if skerry.get_device() == "GPU":
        pytest.skip("this machine has a GPU")
    with pytest.raises(skerry.Error, match="GPU"):
        open_module(artifacts, state, "cpu", "cuda")
