"""`--backend`, `--precision` and `skerry backends`, on a machine whose only GPU is lavapipe."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from cli_support import json_of, working_folder
from support import make_model, run_skerry, snr_db

pytestmark = pytest.mark.usefixtures("work", "software_gpu")

VULKAN = ["--backend", "vulkan"]
COMMANDS = {
    "run": ["run", "m.onnx", "x.npy"],
    "eval": ["eval", "m.onnx", "--data", "x.npy", "--truth", "y.npy"],
    "bench": ["bench", "m.onnx", "--runs", 2],
    "inspect": ["inspect", "m.onnx"],
    "quantize": ["quantize", "m.onnx", "--samples", "x.npy", "--max-samples", 20, "-o", "q.onnx"],
    "train": ["train", "m.onnx", "--data=x.npy", "--truth=y.npy", "--epochs=1", "-o", "trained"],
}
each_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Adds `mixed.onnx`: a product, and then an operator that the GPU has no kernel for."""
    monkeypatch.chdir(working_folder(tmp_path / "work"))
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["square"], name="product"),
        helper.make_node("Det", ["square"], ["y"], name="<determinant>"),
    ]
    weights = {"w": np.eye(16, 4, dtype=np.float32)}
    onnx.save(make_model(nodes, {"x": np.ones((4, 16), np.float32)}, weights), "mixed.onnx")


def test_backends_lists_the_cpu_and_says_why_a_driver_is_not_usable():
    cpu, *gpus = json_of("backends")["backends"]
    assert (cpu["name"], cpu["usable"], cpu["reason"]) == ("cpu", True, None) and cpu["device"]
    by_name = {gpu["name"]: gpu for gpu in gpus}
    assert by_name["vulkan"]["usable"] and by_name["vulkan"]["emulated"]
    assert not by_name["cuda"]["usable"]
    text = run_skerry("backends").stdout
    assert by_name["cuda"]["reason"] in text and "`--backend auto` takes the CPU" in text


@each_command
def test_only_vulkan_takes_a_software_driver(command):
    assert "software" in run_skerry(*command, "--backend", "gpu", status=1).stderr
    assert not Path("q.onnx").exists() and not Path("trained/checkpoint").exists()
    done = run_skerry(*command, "--backend", "auto", "--json")
    assert json.loads(done.stdout)["backend"] == "cpu" and "on the CPU" in done.stderr
    again = ["--overwrite"] * (command[0] == "train")
    done = run_skerry(*command, *VULKAN, *again, "--json")
    assert json.loads(done.stdout)["backend"] == "vulkan" and "emulated" in done.stderr


@each_command
def test_the_work_reaches_the_gpu(command, tmp_path):
    run_skerry("backends")  # The self-test's kernels are not the model's
    (dump := tmp_path / "kernels").mkdir()
    run_skerry(*command, *VULKAN, env={"SKERRY_GPU_DUMP": str(dump)})
    assert command[0] == "inspect" or any(dump.iterdir())


def test_the_gpu_gives_the_cpus_results():
    for backend in ("cpu", "vulkan"):
        run_skerry(*COMMANDS["run"], "--backend", backend, "-o", backend)
    assert snr_db(np.load("vulkan/y.npy"), np.load("cpu/y.npy")) > 100
    on_cpu, on_gpu = (json_of(*COMMANDS["quantize"], *flags) for flags in ([], VULKAN))
    assert on_gpu["outputs"][0]["snr_db"] == pytest.approx(on_cpu["outputs"][0]["snr_db"], abs=0.5)


def test_the_cpu_loads_no_driver():
    def libraries(*flags):
        return run_skerry(*COMMANDS["bench"], *flags, env={"LD_DEBUG": "files"}).stderr

    assert "libvulkan" in libraries(*VULKAN)
    assert not any(name in libraries() for name in ("libvulkan", "libcuda", "shaderc"))


@each_command
def test_a_precision_for_another_back_end_is_wrong_usage(command):
    assert "for a GPU" in run_skerry(*command, "--precision", "tf32", status=2).stderr
    assert "fp16 or tf32" in run_skerry(*command, *VULKAN, "--precision", "bf16", status=2).stderr


@pytest.mark.parametrize(("backend", "precision"), [("auto", "fp16"), ("vulkan", "tf32")])
def test_a_precision_without_units_is_fp32_and_says_so(backend, precision):
    done = run_skerry(*COMMANDS["bench"], "--backend", backend, "--precision", precision, "--json")
    assert f"has no units for {precision}, so it computes in fp32" in done.stderr
    assert json.loads(done.stdout)["precision"] == "fp32"


def test_only_the_cpu_emulates_a_compiled_folder():
    run_skerry("compile", "m.onnx", "--target", "c", "--float", "-o", "folder")
    assert "only the CPU emulates" in run_skerry("bench", "folder", *VULKAN, status=1).stderr
    done = run_skerry("bench", "folder", "--runs=1", "--backend=auto", "--precision=fp16", "--json")
    assert json.loads(done.stdout)["backend"] == "cpu" and "fp16 is not used" in done.stderr


def test_a_gpu_is_no_device():
    assert "--backend gpu" in run_skerry(*COMMANDS["bench"], "--device", "cuda", status=2).stderr


def test_bench_has_the_share_of_the_gpu():
    on_cpu, on_gpu = (json_of(*COMMANDS["bench"], *flags) for flags in ([], VULKAN))
    assert (on_cpu["backend"], on_cpu["gpu"], on_cpu["gpu_mac_share"]) == ("cpu", None, 0)
    assert (on_gpu["gpu_mac_share"], on_gpu["fallbacks"], on_gpu["gpu"]["emulated"]) == (
        1,
        [],
        True,
    )


@pytest.mark.parametrize("command", [["inspect"], ["bench", "--runs=2", "--profile"]])
def test_a_fallback_is_shown_with_its_reason(command):
    command = [*command, "mixed.onnx", *VULKAN]
    result = json_of(*command)
    (fallback,) = result["fallbacks"]
    assert (fallback["name"], fallback["op"]) == ("<determinant>", "Det")
    assert "no kernel" in fallback["reason"] and result["gpu_mac_share"] == 1
    text = run_skerry(*command, "--report", "page.html").stdout
    for shown in (text, Path("page.html").read_text()):
        assert fallback["reason"] in shown and "1 step falls back" in shown
    assert "<determinant>" not in Path("page.html").read_text()


def test_a_gpus_figures_do_not_pass_for_a_cpus_or_a_real_gpus():
    command = [*COMMANDS["bench"], "--profile", *VULKAN]
    profile = json_of(*command)["profile"]
    assert profile["peak_macs_per_second"] is None
    (product,) = (layer for layer in profile["layers"] if layer["macs"])
    assert (product["backend"], product["share_of_peak"]) == ("vulkan", None)
    text = run_skerry(*command, "--report", "page.html").stdout
    for shown in (text, Path("page.html").read_text()):
        assert "No GPU ran this" in shown and "runs, emulated" in shown
        assert "Share of peak" not in shown and "thread" not in shown


@pytest.mark.parametrize("lacking", ["loader", "driver"])
def test_a_machine_without_vulkan_is_told_what_to_install_and_has_its_cpu(lacking, tmp_path):
    (tmp_path / "libvulkan.so.1").touch()  # It hides the real one, and does not load
    env, package = {
        "loader": ({"LD_LIBRARY_PATH": str(tmp_path)}, "libvulkan1"),
        "driver": ({"VK_ICD_FILENAMES": str(tmp_path / "none.json")}, "mesa-vulkan-drivers"),
    }[lacking]
    assert package in run_skerry("backends", env=env).stdout
    for backend in ("vulkan", "gpu"):
        assert (
            package in run_skerry(*COMMANDS["run"], "--backend", backend, env=env, status=1).stderr
        )
    for backend in ("cpu", "auto"):
        run_skerry(*COMMANDS["run"], "--backend", backend, "-o", backend, env=env)
    assert Path("auto/y.npy").read_bytes() == Path("cpu/y.npy").read_bytes()
