"""Jobs and sweeps with a GPU back end. Here the only GPU is lavapipe."""

import json
from pathlib import Path

import pytest

from lab_support import BENCH, lab_command, lab_fixture  # noqa: F401

pytestmark = pytest.mark.usefixtures("software_gpu")


def test_a_foreground_job_has_a_default_for_the_back_end(lab):
    def result(*command):
        return json.loads(lab_command("run", "--backend", "vulkan", "--", *command).stdout)

    assert result(*BENCH)["backend"] == "vulkan"
    assert result(*BENCH, "--backend", "cpu")["backend"] == "cpu"
    assert result("targets")["targets"]
    assert result("backends")["backends"][0]["name"] == "cpu"


def test_a_sweep_compares_back_ends(lab):
    Path("sweep.toml").write_text(
        'models = "m.onnx"\ndata = "x.npy"\ntruth = "y.npy"\nprecisions = ["fp32", "tf32"]\n'
        '[bench]\nruns = 1\nbackend = ["cpu", "vulkan"]\n'
    )
    report = lab.sweep("sweep.toml")
    rows = report["rows"]
    assert [(row["precision"], row["settings"], row["timing"]) for row in rows] == [
        ("fp32", {"backend": "cpu"}, "measured"),
        ("fp32", {"backend": "vulkan"}, "emulated"),
        ("tf32", {"backend": "vulkan"}, "emulated"),
    ]
    assert [row["gpu"] is None for row in rows] == [True, False, False]
    assert "--backend vulkan" in " ".join(lab.status(rows[1]["jobs"]["eval"]).command)
    assert any("tf32 on the CPU" in note for note in report["notes"])
    assert any("Row 3 ran in fp32" in note for note in report["notes"])
