"""The four models of MLPerf Tiny, each from its default build."""

import numpy as np
import pytest

from agreement import reference_session
from bench.cortex_m import PEERS
from cli_support import json_of
from compile_support import (
    CORES,
    assert_same_bits,
    assert_sizes_hold,
    emulate,
    needs_qemu,
    on_qemu,
)
from mlperf_tiny import samples_of
from support import run_skerry, shared_data


def compiled(name, target, folder, *flags):
    model = shared_data(f"mlperf-tiny/{name}.qdq.onnx")
    report = json_of("compile", model, "--target", target, "-o", folder, *flags)
    return report, report["inputs"][0]["name"]


@pytest.mark.parametrize("name", PEERS)
def test_accuracy_is_onnx_runtime_s(tmp_path, name):
    _, key = compiled(name, "cortex-m55", tmp_path)
    x, truth = samples_of(name)
    np.save(tmp_path / "x.npy", x)
    (file,) = json_of("run", tmp_path, tmp_path / "x.npy", "-o", tmp_path / "out")["files"]
    ours = np.load(file["path"])
    # Unfused, since its integer kernels saturate on some CPUs.
    session = reference_session(shared_data(f"mlperf-tiny/{name}.qdq.onnx"), optimize=False)
    theirs = np.concatenate([session.run(None, {key: row[None]})[0] for row in x])
    if truth is None:
        figures = [np.mean((y - x) ** 2) for y in (ours, theirs)]
    else:
        figures = [100 * np.mean(y.argmax(1) == truth) for y in (ours, theirs)]
    print(f"\n{name}: {figures[0]:.2f}, and {figures[1]:.2f} in ONNX Runtime")
    assert figures[0] == pytest.approx(figures[1], abs=0.1 if truth is None else 1)


@needs_qemu
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("name", PEERS)
def test_under_qemu(tmp_path, name, core):
    report, key = compiled(name, core, tmp_path)
    x = samples_of(name)[0][:3]
    expected = [np.concatenate([emulate(tmp_path, {key: row[None]})[0] for row in x])]
    assert_same_bits(on_qemu(tmp_path, {key: x}), expected)

    used, peers = assert_sizes_hold(tmp_path), PEERS[name]
    most = peers.m55_instructions if core == "cortex-m55" else peers.m4_instructions
    assert used["instructions"] < most
    steps = sum(layer["instructions"] for layer in used["profile"]["layers"])
    assert steps == pytest.approx(used["instructions"], abs=10 * len(report["layers"]))
    assert report["sram_size"] < min(peers.ram_bytes, 40 * 1024)
    assert report["flash_size"] < 1.1 * (peers.weight_bytes + peers.code_bytes)


def test_dead_channels_go(tmp_path):
    report, _ = compiled("vww", "cortex-m4", tmp_path)
    assert report["dead_channels"] > 1000
    assert sum(layer["macs"] for layer in report["layers"]) < 4_200_000


def test_bands_fit_less_ram_with_the_same_bits(tmp_path):
    usual, key = compiled("vww", "cortex-m4", tmp_path / "usual")
    small, _ = compiled("vww", "cortex-m4", tmp_path / "small", "--ram", "34K")
    assert small["sram_size"] <= 34 * 1024 < usual["sram_size"]
    feeds = {key: samples_of("vww")[0][:1]}
    assert_same_bits(emulate(tmp_path / "small", feeds), emulate(tmp_path / "usual", feeds))


def test_a_float_model_with_images_and_their_preprocessing(tmp_path):
    data = shared_data("mlperf-tiny")
    flags = ["--samples", data / "vww_images", "--max-samples", 40, "--preprocess", "unit", "--bgr"]
    run_skerry("compile", data / "vww.onnx", "--target", "CMSIS-NN-DEFAULT", "-o", tmp_path, *flags)
    result = json_of(
        "eval", tmp_path, "--data", data / "vww_images", "--truth", data / "vww_truth.tsv"
    )
    assert result["top1"] > 0.86  # In float, 0.88
