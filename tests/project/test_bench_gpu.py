"""The GPU benchmark's machinery, and a rehearsal of its bundle on lavapipe."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from bench import BenchError
from bench.gpu import bundle, kernel_tests, processes, tables
from bench.gpu.cases import CASES
from bench.gpu.record import Record
from bench.gpu.verdicts import faults
from support import ROOT

RUN = {"command": "run", "date": "today", "cpu": "x", "logical_cpus": 1, "system": "y"}

# Prints what GoogleTest would. After `Loses`, the device fails every test of that process.
FAKE_TESTS = """
import os, sys, time
names = ["S.First", "S.Crashes", "S.Loses", "S.Hangs", "S.Skips", "S.Last"]
if "--gtest_list_tests" in sys.argv:
    print("Running main() from main.cc", "S.", *("  " + name[2:] for name in names), sep="\\n")
    sys.exit()
lost = False
for name in sys.argv[1].removeprefix("--gtest_filter=").split(":"):
    print(f"[ RUN      ] {name}", flush=True)
    if name == "S.Crashes":
        os.abort()
    time.sleep(60 * (name == "S.Hangs" and not lost))
    skips = name == "S.Skips" or (lost and "--gtest_fail_fast" in sys.argv)
    lost |= name == "S.Loses"
    print(f"[{'  SKIPPED ' if skips else '  FAILED  ' if lost else '       OK '}] {name} (0 ms)")
sys.exit(lost)
"""


def test_a_kernel_test_that_crashes_hangs_or_loses_the_device_spares_the_rest(
    tmp_path, monkeypatch
):
    program = tmp_path / "bin/skerry_gpu_tests"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable} -S\n{FAKE_TESTS}")
    program.chmod(0o755)
    monkeypatch.setattr(processes, "BUNDLE", tmp_path)
    programs = processes.Programs(processes.Clock(600, 3), tmp_path / "cache")
    kernel_tests.run_tests(programs, Record(tmp_path), "cuda", "*", 1)
    assert json.loads((tmp_path / "results.json").read_text())["tests/cuda"] == {
        "passed": 2,
        "failed": ["S.Crashes", "S.Loses", "S.Hangs"],
        "skipped": ["S.Skips"],
        "not_run": 0,
    }
    assert "stopped after 3 s" in (tmp_path / "log.txt").read_text()


@pytest.mark.parametrize(
    ("key", "row", "text"),
    [
        ("skerry/vit/cuda/fp32", {"cpu_db": 79.0}, "the CPU to 79 dB"),
        ("skerry/vit/cuda/fp16", {"cpu_db": 40.0}, None),
        ("skerry/vit/cuda/fp16", {"pytorch_db": -999}, "PyTorch to -999 dB"),
        ("skerry/vit/cuda/fp32", {"gpu_mac_share": 0.98}, "only 98.0%"),
        ("skerry/train_lenet/cuda/fp32", {"losses": [2.001, 0.5]}, None),
        ("skerry/train_lenet/cuda/fp32", {"losses": [2.0, 0.502]}, "2.0e-03"),
        ("skerry/train_lenet/cuda/fp32", {"repeatable": False}, "different weights"),
        ("pytorch/train_lenet/fp32/eager/contiguous", {"first_loss": 2.1}, "5.0e-02"),
        ("tests/cuda", {"not_run": 3}, "3 tests"),
    ],
)
def test_faults(key, row, text):
    found = faults({"cpu/train_lenet": {"losses": [2.0, 0.5]}, key: row})
    assert text in found[key] if text else not found


def test_the_page_gets_ratios_over_the_better_layout_but_no_emulated_times(tmp_path):
    rows = {
        "run": RUN | {"emulated": False},
        "skerry/resnet50/vulkan/fp32": {"ms": 2.0},
        "skerry/resnet50/cuda/fp32": {"ms": 1.0, "cpu_db": 3.0},
        "pytorch/resnet50/fp32/eager/contiguous": {"ms": 5.0, "resident_ms": 4.0},
        "pytorch/resnet50/fp32/eager/channels_last": {"ms": 6.0, "resident_ms": 5.0},
        "pytorch/resnet50/fp32/graphs/contiguous": {"ms": 3.0, "resident_ms": 2.5},
        "pytorch/resnet50/fp32/graphs/channels_last": {"ms": 1.5, "resident_ms": 1.25},
    }
    page, results = shutil.copy(tables.PAGE, tmp_path / "gpu.md"), tmp_path / "results.json"
    results.write_text(json.dumps(rows))
    tables.main([str(results)], page)
    assert (
        "| ResNet-50, batch 1 | fp32 | 2.50x, 5.00x (2x) | 0.75x, 1.50x (1x) "
        "| 2.00 | 1.00 (fault) | 5.00 | 1.50 | 1.25 |"
    ) in page.read_text()
    results.write_text(json.dumps(rows | {"run": RUN | {"emulated": True}}))
    with pytest.raises(BenchError, match="emulated"):
        tables.main([str(results)], page)


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenet_v2"])
def test_the_classifiers_are_torchvisions(torch, name):
    from bench.gpu import networks
    from bench.networks import randomize, torchvision_classifier

    theirs = randomize(torchvision_classifier(name), 64)
    ours = getattr(networks, name)(False).network.eval()
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    images = torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(ours(images), theirs(images))


@pytest.mark.full
def test_minilm_is_the_bert_of_transformers(torch):
    from bench.gpu import networks

    transformers = pytest.importorskip("transformers")
    sizes = {"num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    config = transformers.BertConfig(hidden_size=384, **sizes)
    theirs = transformers.BertModel(config, add_pooling_layer=False).eval()
    ours, draw = networks.minilm(False)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    inputs = draw(1)
    torch.testing.assert_close(ours(*inputs.values()), theirs(**inputs).last_hidden_state)


@pytest.mark.full
def test_the_bundle_runs_on_lavapipe_outside_the_checkout(torch, tmp_path):
    archive = tmp_path / "bundle.tar.gz"
    bundle.pack(ROOT / "build/release", archive)
    subprocess.run(["tar", "xf", archive], cwd=tmp_path, check=True)
    # This makes them look as if they were not installed.
    absent = ["onnx", "onnxscript", "torchvision", "transformers", "skerry"]
    hider = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    (tmp_path / "sitecustomize.py").write_text(hider)
    command = [tmp_path / bundle.NAME / "run", "--rehearse", "--profile", "--seconds", "0.05"]
    command += ["--drivers", "vulkan", "--precisions", "fp32", "--filter", "GpuMemory*"]
    command += ["--limit", "3000", "--process-limit", "1000"]
    variables = {"PYTHON": sys.executable, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()

    folder = tmp_path / "results"
    assert sorted(os.listdir(folder)) == ["profiles.txt", "results.json", "summary.md"]
    assert "Emulated" in (folder / "summary.md").read_text()
    rows = json.loads((folder / "results.json").read_text())
    assert rows["tests/vulkan"]["passed"] > 0
    assert {"start/vulkan/cold", "start/vulkan/warm", "threads/1"} <= rows.keys()
    for name, case in CASES.items():
        checks = {"losses", "repeatable"} if case.training else {"cpu_db", "pytorch_db"}
        assert checks | {"ms", "gpu_mac_share"} <= rows[f"skerry/{name}/vulkan/fp32"].keys()
        assert "ms" in rows[f"pytorch/{name}/fp32/eager/contiguous"]
        assert f"skerry/{name}/vulkan/fp32" in (folder / "profiles.txt").read_text()
