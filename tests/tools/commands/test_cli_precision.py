"""The flag `--precision`."""

from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from cli_support import json_of, save_array, save_model
from support import run_skerry, snr_db

needs_bf16 = pytest.mark.skipif(
    "avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="this CPU lacks AVX-512 BF16"
)

X, W = np.random.default_rng(0).standard_normal((2, 128, 128), np.float32)


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path, helper.make_node("MatMul", ["x", "w"], ["y"]), {"x": X}, {"w": W})


@pytest.mark.parametrize(
    ("flags", "name", "least_db", "most_db"),
    [
        ([], "fp32", 110, np.inf),
        (["--precision", "fp32"], "fp32", 110, np.inf),
        pytest.param(["--precision", "bf16"], "bf16", 40, 60, marks=needs_bf16),
    ],
)
def test_the_precision_is_used_and_shown(flags, name, least_db, most_db, model, tmp_path):
    run_skerry("run", model, save_array(tmp_path, X), "-o", tmp_path, *flags)
    assert least_db < snr_db(np.load(tmp_path / "y.npy"), X @ W) <= most_db
    assert json_of("bench", model, "--runs", 1, *flags)["precision"] == name
    assert f", {name}, " in run_skerry("bench", model, "--runs", 1, *flags).stdout


@pytest.mark.parametrize("command", ["run", "eval", "bench"])
def test_a_precision_that_cannot_be_had_is_refused(command, model, tmp_path):
    data = ["--data"] if command == "eval" else []
    args = [command, model, *data, save_array(tmp_path, X), "--precision"]
    assert "fp32 or bf16 on the CPU" in run_skerry(*args, "fp16", status=2).stderr
    assert "use fp32" in run_skerry(*args, "bf16", status=1, env={"SKERRY_ISA": "scalar"}).stderr
