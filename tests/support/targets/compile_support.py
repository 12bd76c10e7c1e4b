"""What the tests of compiled models share."""

import json
import re
import shutil

import numpy as np
import pytest

import skerry
from cli_support import json_of

CORES = ["cortex-m4", "cortex-m7", "cortex-m55"]
TARGETS = [*CORES, "c"]

needs_qemu = pytest.mark.skipif(
    not (shutil.which("qemu-system-arm") and shutil.which("arm-none-eabi-gcc")),
    reason="needs qemu-system-arm and gcc-arm-none-eabi, which `./dev test` installs",
)


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


def kernels_of(folder):
    return [layer["kernel"] for layer in report_of(folder)["layers"]]


def emulate(folder, feeds):
    return skerry.InferenceSession(folder).run(None, feeds)


def on_qemu(folder, feeds):
    np.savez(folder / "feeds.npz", **feeds)
    result = json_of("run", folder, folder / "feeds.npz", "--device", "qemu", "-o", folder / "out")
    return [np.load(file["path"]) for file in result["files"]]


def assert_same_bits(actual, expected):
    for a, e in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(a, e, strict=True)


def assert_sizes_hold(folder):
    """The report against the linker's figures and a painted stack."""
    report, used = report_of(folder), json_of("bench", folder, "--device", "qemu")
    for key, measured in ("sram_size", "peak_memory_bytes"), ("flash_size", "flash_bytes"):
        assert 0 <= report[key] - used[measured] <= max(1024, 0.05 * used[measured]), key
    return used


def least_ram(model, target, folder, **options):
    with pytest.raises(skerry.Error, match="bytes of RAM are too few") as caught:
        skerry.compile(model, target, folder, ram=1, **options)
    return int(re.findall(r"will do is (\d+)", str(caught.value))[0])


def seeds(quick, all_, step):
    return [
        pytest.param(
            range(first, first + step), id=str(first), marks=[pytest.mark.full] * (first >= quick)
        )
        for first in range(0, all_, step)
    ]
