"""What can be checked of the CUDA driver without a GPU: NVIDIA's compiler, and its header."""

import os
import re
import subprocess
from pathlib import Path

import nvidia
import pytest

from support import ROOT

GPU = ROOT / "src/backends/gpu"
TOOLKIT = Path(next(iter(nvidia.__path__))) / "cu13"


def compile_kernels(architecture, cache, sample=""):
    """Gives the kernel files that compiled cleanly, and the faults. See compile_only.h."""
    done = subprocess.run(
        [ROOT / "build/release/tests/skerry_gpu_tests", "--gtest_filter=-GpuChoice.*"],
        env={
            **os.environ,
            "LD_LIBRARY_PATH": str(TOOLKIT / "lib"),
            "SKERRY_GPU_CACHE": str(cache),
            "SKERRY_TEST_BACKEND": architecture,
            "SKERRY_TEST_BOUNDS": "0",
            "SKERRY_TEST_SAMPLE": str(sample),
        },
        cwd=ROOT,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    # No kernel runs, so the tests fail. But they must all have had their turn.
    assert re.search(r"\d+ tests from \d+ test suites ran", done.stdout), done.stdout[-2000:]
    reports = done.stderr.split("nvrtc: ")[1:]
    clean = [report.split("\n")[0] for report in reports if report.startswith("clean ")]
    files = {name for line in clean for name in line.removeprefix("clean ").split("+")}
    return files, [report for report in reports if report.startswith("FAULT")]


@pytest.mark.parametrize(
    ("architecture", "sample"),
    [
        pytest.param("sm_90", 1, id="sm_90-sampled"),
        pytest.param("sm_87", 1, id="sm_87-sampled"),
        pytest.param("sm_90", "", id="sm_90-all", marks=pytest.mark.full),
        pytest.param("sm_87", "", id="sm_87-all", marks=pytest.mark.full),
    ],
)
def test_every_kernel_compiles_and_none_spills(architecture, sample, tmp_path):
    compiled, faults = compile_kernels(architecture, tmp_path, sample)
    assert not faults, "\n".join(faults)
    files = {path.name for path in GPU.glob("kernels/*/*.glsl")}
    assert files - compiled == {"vulkan.glsl", "faults.glsl"}


def test_our_declarations_are_those_of_cuda_h():
    folders = [ROOT / "src", TOOLKIT / "include"]
    done = subprocess.run(
        [
            "c++",
            "-std=c++20",
            "-fsyntax-only",
            *(f"-I{folder}" for folder in folders),
            Path(__file__).with_name("cuda_declarations.cc"),
        ],
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stderr
