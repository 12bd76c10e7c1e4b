"""What the examples give. test_docs.py runs the commands of their pages."""

import os
import re
import subprocess

import numpy as np
import onnxruntime
import pytest

import stand_ins
from bench import models
from cli_support import json_of
from compile_support import emulate, report_of
from docs_support import blocks, run_shell
from example_support import run_example
from fashion_support import FASHION_MODEL, read_test_set
from support import ROOT, shared_data, snr_db


def classify_as_the_program_does(photos, folder, *flags):
    """Gives each photo's likeliest label."""
    lines = run_example("classify_images/classify.py", *photos, *flags).splitlines()
    options = ["--preprocess", "imagenet", "--labels", folder / "labels.json"]
    results = json_of("run", folder / "resnet50.onnx", *photos, *options)["results"]
    for photo, result in zip(photos, results, strict=True):
        assert lines.pop(0) == str(photo)
        for entry in result["top"]:
            percent, label = lines.pop(0).strip().split("%  ")
            assert label == entry["label"]
            assert float(percent) == pytest.approx(100 * entry["score"], abs=0.1)
    assert lines == []
    return [result["top"][0]["label"] for result in results]


def test_classify_images_prepares_photos_as_the_program_does(tmp_path):
    folder, _ = stand_ins.lay_out(ROOT / "examples/classify_images/README.md", tmp_path)
    cache = folder / "cache/skerry/classify_images"
    classify_as_the_program_does([folder / "cat.jpg", folder / "dog.png"], cache, "--folder", cache)


@pytest.mark.full
def test_classify_images_downloads_a_model_that_knows_them():
    names = ["n01443537_goldfish", "n01806143_peacock"]
    photos = [shared_data(f"imagenet/eval/{name}.JPEG") for name in names]
    folder = models.cache_folder() / "classify_images"
    assert classify_as_the_program_does(photos, folder) == ["goldfish", "peacock"]


def fashion_logits(count):
    """Inputs for the stored classifier, and ONNX Runtime's results."""
    images = read_test_set()[0][:count, None] / np.float32(255)
    return images, onnxruntime.InferenceSession(FASHION_MODEL).run(None, {"image": images})[0]


def test_compile_project_gives_two_folders_that_agree_with_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))
    images, logits = fashion_logits(60)
    np.save(tmp_path / "x.npy", images[20:])
    said = run_example("compile_project/compile.py", FASHION_MODEL, tmp_path / "x.npy", tmp_path)
    for target, file in {"cortex-m4": "inference.cpp", "nvdla-small": "model.nvdla"}.items():
        folder = tmp_path / target
        assert f"{folder}/build/{file}\n" in said
        assert re.search(f"{target} +{report_of(folder)['sram_size']:,} ", said)
        emulated = [emulate(folder, {"image": image[None]})[0][0] for image in images[:20]]
        assert snr_db(emulated, logits[:20]) > 25


def test_analyze_tda4vm_finds_the_fallback_and_what_16_bits_gain(tmp_path):
    said = run_example("analyze_tda4vm/analyze.py", tmp_path)
    frame = {name: array[-1:] for name, array in np.load(tmp_path / "frames.npz").items()}
    expected = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, frame)
    for text, bits, least in zip(said.split(str(tmp_path))[1:], (8, 16), (25, 60), strict=True):
        folder = tmp_path / f"{bits}-bit"
        report = report_of(folder)
        assert len(report["inputs"]) == 3
        assert [node["op"] for node in report["fallbacks"]] == ["Resize"]
        assert report["fallbacks"][0]["reason"] in text
        assert f"estimated: {report['estimate']['ms']:.2f} ms" in text
        measured = map(snr_db, emulate(folder, frame), expected)
        printed = map(float, re.findall(r"(\S+) dB", text))
        for ours, its in zip(measured, printed, strict=True):
            assert ours > least and its == pytest.approx(ours, abs=3)


def test_the_cpp_program_builds_against_the_installed_library(tmp_path):
    images, logits = fashion_logits(20)
    prefix = tmp_path / "prefix"
    install = ["cmake", "--install", ROOT / "build/release", "--prefix", prefix]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    page = ROOT / "examples/cpp/README.md"
    folder, _ = stand_ins.lay_out(page, tmp_path)
    (folder / "model.onnx").write_bytes(FASHION_MODEL.read_bytes())
    images.tofile(folder / "x_test.bin")
    (block,) = blocks(page, "sh")
    commands = [command.replace("~/.local", '"$prefix"') for command in block.commands()]
    said = run_shell(commands, folder, os.environ | {"prefix": str(prefix)})
    assert said.splitlines()[-20:] == list(map(str, logits.argmax(1)))

    (folder / "cut.bin").write_bytes(images.tobytes()[:5000])
    for model, samples, words in [
        ("model.onnx", "cut.bin", "samples of 3136 bytes"),
        ("model.onnx", "absent.bin", "cannot open absent.bin"),
        ("absent.onnx", "x_test.bin", "absent.onnx"),
        ("vad.onnx", "x_test.bin", "one input"),
    ]:
        command = ["build/classify", model, samples]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 1 and words in done.stderr
