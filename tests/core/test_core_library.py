"""`skerry::core` as an installed library, in a static program, and what both libraries export."""

import re
import subprocess

import numpy as np
import onnx
import pytest

from camera_models import Net
from one_node import onnx_runtime
from support import ROOT, snr_db
from text_model import TextModel


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", ROOT / "build/release", "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("program"), ROOT / "tests/core/static_program"
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    output_of("cmake", "-G", "Ninja", "-S", source, "-B", folder, *settings)
    output_of("cmake", "--build", folder)
    return folder / "run_model"


def resnet50():
    net = Net(x=(1, 3, 224, 224))

    def layer(x, channels, filters, size=1, stride=1, gain=2):
        return net.batch_norm(net.conv(x, channels, filters, size, stride, gain=gain), filters)

    x, channels = net("Relu", layer("x", 3, 64, 7, 2)), 64
    x = net("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = net("Relu", layer(x, channels, width))
            y = net("Relu", layer(y, width, width, 3, stride))
            y = layer(y, width, 4 * width, gain=0.2)
            shortcut = x if block else layer(x, channels, 4 * width, 1, stride, gain=1)
            x, channels = net("Relu", net("Add", y, shortcut)), 4 * width
    features = net("Flatten", net("GlobalAveragePool", x))
    return net.model(logits=net("Gemm", features, net.normal(2048, 1000), net.normal(1000)))


def test_it_runs_resnet50(program, tmp_path):
    onnx.save(model := resnet50(), path := tmp_path / "resnet50.onnx")
    x = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    logits = np.frombuffer(subprocess.check_output([program, path], input=x.tobytes()), np.float32)
    path.unlink()
    assert snr_db(logits, onnx_runtime(model, {"x": x})[0][0]) > 90


def test_it_is_static_and_under_4_mb(program, tmp_path):
    assert "no dynamic section" in output_of("readelf", "--dynamic", program)
    output_of("strip", "-o", stripped := tmp_path / "stripped", program)
    assert stripped.stat().st_size < 4_000_000


def test_it_has_no_image_archive_ssh_or_compiler_code(program, prefix):
    ours = output_of("nm", "--demangle", program)
    full = output_of("nm", "--demangle", next(prefix.rglob("libskerry.so")))
    assert "skerry::Session::run" in ours
    libraries = ["jpeg_", "png_", "stbi_", "unz", "inflate", "pcre2_", "utf8proc_", "csv_"]
    parts = ["ssh", "cortex_m", "nvdla", "tda4vm", "offload", "training", "quantization"]
    for name in [*libraries, *(f"skerry::{part}::" for part in parts)]:
        assert re.search(rf"\b{name}", full), f"{name} no longer names anything"
        assert not re.search(rf"\b{name}", ours), name


def test_what_it_lacks_is_an_error_that_names_the_full_library(program, tmp_path):
    text = 'g (string[1] x) => (bool[1] y) { y = RegexFullMatch<pattern="a+">(x) }'
    onnx.save(TextModel(text).proto, tmp_path / "regex.onnx")
    for model, words in [(tmp_path, "is a folder"), (tmp_path / "regex.onnx", "regular expr")]:
        done = subprocess.run([program, model], input="", capture_output=True, text=True)
        assert done.returncode == 1
        assert words in done.stderr and "link skerry::skerry" in done.stderr


def public_names(symbols):
    """The classes and functions in namespace skerry that the lines of `nm` belong to."""
    return {re.sub(r".*?skerry::(\w+).*", r"\1", line) for line in symbols}


def test_only_the_public_names_are_offered(prefix):
    core = {"Error", "Session", "Tensor", "name_of", "size_of", "version"}
    listing = ["nm", "--demangle", "--defined-only", "--extern-only", "--just-symbols"]
    archive = output_of(*listing, next(prefix.rglob("libskerry_core.a")))
    assert public_names(archive.splitlines()) == core
    shared = output_of(*listing, "--dynamic", next(prefix.rglob("libskerry.so"))).splitlines()
    public = [line for line in shared if re.search(r"@@SKERRY_\d", line)]
    assert public_names(public) == core | {"train"}
    assert any("skerry::ThreadPool::run" in line and "@@SKERRY_INTERNAL" in line for line in shared)
