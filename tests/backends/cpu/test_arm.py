"""The static Arm program under emulation, which proves its results but not its speed."""

import gzip
import json
import platform
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from PIL import Image

from cli_support import save_array, save_model
from fashion_support import FASHION_MODEL, IMAGES
from support import ARM_PROGRAM, ROOT, run_skerry, shared_data, snr_db
from tools import neon_loops

BUILD = ROOT / "build/aarch64"
NEON_OBJECT = BUILD / "src/CMakeFiles/skerry_cpu_objects.dir/backends/cpu/isa/neon.cpp.o"

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not BUILD.exists(),
    reason="needs the cross build, which `./dev test` makes on x86",
)


def run_on_arm(*args):
    command = ["qemu-aarch64", "-cpu", "cortex-a76", ARM_PROGRAM, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done


def outputs(run, folder, *args):
    """The outputs of `skerry run`, in the model's order."""
    result = json.loads(run("run", *args, "-o", folder, "--json").stdout)
    return [np.load(file["path"]) for file in result["files"]]


def check_against_onnx_runtime(folder, model, x):
    session = onnxruntime.InferenceSession(model)
    expected = session.run(None, {session.get_inputs()[0].name: x})
    actual = outputs(run_on_arm, folder / "arm", model, save_array(folder, x))
    for output, ours, theirs in zip(session.get_outputs(), actual, expected, strict=True):
        if output.name.startswith("obj"):  # YuNet's scores near 0, where the reference is inexact
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
        else:
            assert snr_db(ours, theirs) > 80, output.name


def test_the_program_is_one_static_file():
    command = ["aarch64-linux-gnu-readelf", "--file-header", "--segments", ARM_PROGRAM]
    headers = subprocess.check_output(command, text=True)
    assert "AArch64" in headers
    assert "INTERP" not in headers
    assert "DYNAMIC" not in headers


def test_neon_is_the_default():
    assert "neon" in run_on_arm("bench", FASHION_MODEL, "--runs", 1).stdout


def test_a_trained_classifier(tmp_path):
    if not IMAGES.exists():
        pytest.skip(f"{IMAGES} is absent; install dataset-fashion-mnist")
    with gzip.open(IMAGES) as file:
        pixels = np.frombuffer(file.read(16 + 16 * 28 * 28), np.uint8, offset=16)
    x = pixels.reshape(16, 1, 28, 28).astype(np.float32) / 255
    check_against_onnx_runtime(tmp_path, FASHION_MODEL, x)


def test_mnist_gives_its_published_outputs(tmp_path):
    model, data = shared_data("models/mnist8_cntk.onnx"), shared_data("models/mnist8_cntk_data")
    files = sorted(data.glob("*/output_0.pb"))
    expected = np.array([numpy_helper.to_array(onnx.load_tensor(file)) for file in files])
    (actual,) = outputs(run_on_arm, tmp_path, model, data)
    assert snr_db(actual.ravel(), expected.ravel()) > 80


@pytest.mark.parametrize(
    ("name", "shape"), [("ppocr_cls_v2", (1, 3, 48, 192)), ("yunet_n_dynamic", (1, 3, 96, 128))]
)
def test_mobile_networks(tmp_path, name, shape):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    check_against_onnx_runtime(tmp_path, shared_data(f"models/{name}.onnx"), x)


def test_negative_bytes_though_char_is_unsigned(tmp_path):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-128, 128, shape, np.int8) for shape in [(5, 37), (37, 11)])
    model = save_model(
        tmp_path, helper.make_node("MatMulInteger", ["x", "w"], ["y"]), {"x": x}, {"w": w}
    )
    (y,) = outputs(run_on_arm, tmp_path / "arm", model, save_array(tmp_path, x))
    np.testing.assert_array_equal(y, x.astype(np.int32) @ w)


@pytest.mark.parametrize("name", ["café.jpg", "日本.png", "arrays.npz"])
def test_files_are_read_as_on_the_host(tmp_path, name):
    pixels = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
    x = pixels.transpose(2, 0, 1)[None].astype(np.float32)
    if name.endswith(".npz"):
        np.savez_compressed(tmp_path / name, x=x)
    else:
        Image.fromarray(pixels).save(tmp_path / name)
    args = save_model(tmp_path, helper.make_node("Neg", ["x"], ["y"]), {"x": x}), tmp_path / name
    args += () if name.endswith(".npz") else ("--preprocess", "unit")
    np.testing.assert_array_equal(
        outputs(run_on_arm, tmp_path / "arm", *args), outputs(run_skerry, tmp_path / "host", *args)
    )
    assert run_on_arm("run", *args).stdout == run_skerry("run", *args).stdout


@pytest.fixture(scope="module")
def functions():
    return neon_loops.functions_of(NEON_OBJECT)


@pytest.mark.parametrize("kernel", neon_loops.KERNELS, ids=lambda k: f"{k.title}, {k.core}")
def test_inner_loops_in_llvms_model(functions, kernel):
    assert neon_loops.check(kernel, functions)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("prfm", "str q0, [sp, #16]", "spills"),
        ("ldr\ts", "ld1r {v4.4s}, [x9]", "under 85%"),
        ("fmla", "nop", "found no loop"),
    ],
)
def test_a_spoiled_loop_fails(functions, capsys, old, new, fault):
    spoiled = {
        name: [(address, new if text.startswith(old) else text) for address, text in code]
        for name, code in functions.items()
    }
    assert not neon_loops.check(neon_loops.KERNELS[0], spoiled)
    assert f"FAILED: {fault}" in capsys.readouterr().out
