"""`SessionOptions.backend`, and ONNX Runtime's names for a GPU, which here is lavapipe."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import skerry
import skerry.backend
from skerry import _core
from skerry.quantization import quantize_static
from support import PROGRAM
from train_support import blobs, mlp

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
X, _ = blobs(8, 6)


@pytest.fixture
def model(tmp_path):
    onnx.save(mlp(), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def opened(monkeypatch):
    """Makes `gpu` and `auto` take Vulkan's device. Lists the back ends and precisions asked for."""
    calls, backend = [], _core.Backend

    def open_backend(name, precision, *model):
        calls.append((name, precision))
        return backend("vulkan" if name in ("gpu", "auto") else name, precision, *model)

    monkeypatch.setattr(_core, "Backend", open_backend)
    return calls


def runs_on_gpu(session):
    steps = session._model.profile({"x": X})["steps"]
    assert {step["device"] for step in steps if step["macs"]} in ({""}, {"vulkan"})
    return any(step["device"] for step in steps)


def python(script, model):
    path = f"import sys; sys.path.insert(0, {str(PROGRAM.parents[1] / 'python')!r})\n"
    done = subprocess.run([sys.executable, "-c", path + script, model], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_options_choose_the_back_end(model):
    on_cpu = skerry.InferenceSession(model)
    on_gpu = skerry.InferenceSession(model.read_bytes(), skerry.SessionOptions(backend="vulkan"))
    assert (on_cpu.get_backend(), on_gpu.get_backend()) == ("cpu", "vulkan")
    assert runs_on_gpu(on_gpu) and not runs_on_gpu(on_cpu)
    assert on_gpu.get_providers() == [CUDA, CPU]
    assert_allclose(on_gpu.run(None, {"x": X})[0], on_cpu.run(None, {"x": X})[0], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"backend": "metal"}, "set it to 'cpu', 'gpu'"),
        ({"backend": None}, "backend must be a str"),
        ({"precision": "fp16"}, "is for a GPU"),
        ({"backend": "vulkan", "precision": "bf16"}, "is for the CPU"),
    ],
)
def test_options_that_cannot_be_followed_are_errors(model, options, words):
    with pytest.raises(skerry.Error, match=words):
        skerry.InferenceSession(model, skerry.SessionOptions(**options))


def test_a_software_driver_is_no_gpu(model, software_gpu):
    script = f"""
import pytest, skerry, skerry.backend
def has_driver(): return any(n in open("/proc/self/maps").read() for n in ("vulkan", "libcuda"))
skerry.InferenceSession(sys.argv[1], providers=["{CPU}", "{CUDA}"])
assert not has_driver()
assert skerry.get_device() == "CPU" and skerry.get_available_providers()[0] == "{CPU}"
assert has_driver() and not skerry.backend.supports_device("CUDA")
with pytest.raises(skerry.Error, match="software"):
    skerry.InferenceSession(sys.argv[1], skerry.SessionOptions(backend="gpu"))
with pytest.warns(UserWarning) as caught:
    options = skerry.SessionOptions(precision="fp16")
    session = skerry.InferenceSession(sys.argv[1], options, [("{CUDA}", dict(device_id=1))])
assert "software" in str(caught[0].message) and "computes in fp32" in str(caught[1].message)
assert (session.get_providers(), session.get_precision()) == (["{CPU}"], "fp32")
"""
    python(script, model)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [CUDA, TENSORRT, "DmlExecutionProvider"])
def test_each_name_for_a_gpu_takes_it(model, opened, name):
    assert skerry.get_device() == "GPU" and name in skerry.get_available_providers()
    session = skerry.InferenceSession(model, providers=[(name, {"device_id": 0}), CPU])
    assert runs_on_gpu(session)
    assert session.get_provider_options() == {name: {"device_id": "0"}, CPU: {}}
    assert runs_on_gpu(skerry.InferenceSession(model, providers=skerry.get_available_providers()))
    assert not runs_on_gpu(skerry.InferenceSession(model, providers=[CPU, (name, {"a": 1})]))


def test_the_options_of_several_providers_count(model, opened):
    with pytest.raises(skerry.Error, match="CUDA_VISIBLE_DEVICES"):
        skerry.InferenceSession(model, None, [TENSORRT, CUDA], [{}, {"device_id": "1"}])
    with pytest.warns(UserWarning, match="no units for tf32"):
        session = skerry.InferenceSession(model, None, [TENSORRT, (CUDA, {"use_tf32": 1})])
    assert session.get_providers() == [TENSORRT, CUDA, CPU]
    skerry.InferenceSession(model, providers=[(CUDA, {"use_tf32": "0"})])
    assert opened[-1] == ("auto", "fp32")


def test_a_session_moves_between_the_cpu_and_a_gpu(model, opened):
    session = skerry.InferenceSession(model)
    session.set_providers([CUDA])
    assert runs_on_gpu(session)
    session.set_providers([CPU])
    assert not runs_on_gpu(session)
    with pytest.warns(UserWarning, match="made from bytes"):
        skerry.InferenceSession(model.read_bytes()).set_providers([CUDA])
    session = skerry.InferenceSession(model, skerry.SessionOptions(backend="vulkan"))
    with pytest.warns(UserWarning, match="keeps this session on the GPU"):
        session.set_providers([CPU])
    assert runs_on_gpu(session)


def test_onnxs_backend_interface_has_cuda(model, opened):
    assert runs_on_gpu(skerry.backend.prepare(model, "CUDA")._session)
    assert not skerry.backend.supports_device("CUDA:1")


def test_the_functions_take_a_back_end(model, tmp_path):
    assert skerry.quantize(model, X, tmp_path / "q.onnx", backend="vulkan")["backend"] == "vulkan"
    report = skerry.train(model, X, np.arange(8) % 3, tmp_path / "t", epochs=1, backend="vulkan")
    assert report["backend"] == "vulkan"


def test_calibration_providers_choose_the_back_end(model, opened, monkeypatch):
    calls = []
    module = sys.modules[quantize_static.__module__]
    monkeypatch.setattr(module, "run_command", lambda *given, **_: calls.append(given[2]) or 1 / 0)
    for providers in ([CUDA], None):
        with pytest.raises(ZeroDivisionError):
            quantize_static(model, "unused.onnx", [{"x": X}], calibration_providers=providers)
    assert [call["backend"] for call in calls] == ["gpu", "cpu"]


def test_a_forked_child_has_the_cpu_and_is_told_why_no_gpu(model, software_gpu):
    script = f"""
import multiprocessing, numpy, pytest, skerry
def load(name): return skerry.InferenceSession(sys.argv[1], skerry.SessionOptions(backend=name))
feeds = dict(x=numpy.ones((2, 6), numpy.float32))
on_cpu, on_gpu = load("cpu"), load("vulkan")
expected = on_gpu.run(None, feeds)[0]
def work():
    for use in (lambda: on_gpu.run(None, feeds), lambda: load("vulkan")):
        with pytest.raises(skerry.Error, match="spawn"):
            use()
    with pytest.warns(UserWarning, match="forked"):
        by_provider = skerry.InferenceSession(sys.argv[1], providers=["{CUDA}"])
    for session in (on_cpu, load("auto"), by_provider):
        assert numpy.allclose(session.run(None, feeds)[0], expected, atol=1e-5)
child = multiprocessing.get_context("fork").Process(target=work)
child.start()
child.join()
assert child.exitcode == 0 and (on_gpu.run(None, feeds)[0] == expected).all()
"""
    python(script, model)
