"""`skerry demo`, on a small part of Fashion-MNIST."""

import contextlib
import gzip
import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from browser import WIDTHS, Browser, needs_browser
from cli_support import json_of, on_terminal, softmax
from compile_support import needs_qemu
from crash_support import visible
from data_support import idx_bytes
from fashion_support import FASHION_MODEL, IMAGES, TRUTH, read_test_set
from report_support import read_page, text_of
from support import PROGRAM, run_skerry

TRAINED, TESTED = slice(1000, 3000), slice(0, 200)
TEST_SET = ["--data", "test-images.idx.gz", "--truth", "test-truth.idx.gz"]
MADE = ["trained/model.onnx", "int8.onnx", "firmware/build/inference.cpp"]


def logits_of(model, pixels):
    """By ONNX Runtime."""
    session = onnxruntime.InferenceSession(model)
    batches = np.array_split(pixels[:, None].astype(np.float32) / 255, len(pixels) // 100)
    return np.concatenate([session.run(None, {"image": batch})[0] for batch in batches])


def contents(folder):
    return [(folder / name).read_bytes() for name in MADE]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    pixels, truth = read_test_set()
    for name, part in (("train", TRAINED), ("t10k", TESTED)):
        for kind, array in (("images-idx3", pixels), ("labels-idx1", truth)):
            (folder / f"{name}-{kind}-ubyte.gz").write_bytes(gzip.compress(idx_bytes(array[part])))
    return folder


@pytest.fixture(scope="module")
def demo(data, tmp_path_factory):
    """The folder of a run, whose name needs quotes, and its JSON."""
    folder = tmp_path_factory.mktemp("demo") / "it's <a=b> $HOME"
    return folder, json_of("demo", "--data", data, "-o", folder, "--epochs", 2, "--threads", 1)


@needs_qemu
def test_figures_equal_those_of_the_separate_commands(demo, monkeypatch):
    folder, result = demo
    monkeypatch.chdir(folder)
    stages = result["stages"]
    assert list(result) == ["output", "report", "stages", "commands"]
    assert (result["output"], result["report"]) == (str(folder), str(folder / "report.html"))
    compiled = json.loads((folder / "firmware/report.json").read_text())
    sizes = {"flash_bytes": compiled["flash_size"], "ram_bytes": compiled["sram_size"]}
    for name, model in (("float", MADE[0]), ("int8", MADE[1]), ("emulated", "firmware")):
        assert stages[name]["host_ms"] > 0
        assert stages[name] == {
            "samples": 200,
            "top1": json_of("eval", model, *TEST_SET)["top1"],
            "host_ms": stages[name]["host_ms"],
            **(sizes if name == "emulated" else {"file_bytes": os.path.getsize(model)}),
        }
    scores, counts = (json_of(*command.split()[1:]) for command in result["commands"][-2:])
    assert counts["device"] == "qemu"
    assert stages["qemu"] == {
        "samples": scores["samples"],
        "top1": scores["top1"],
        "flash_bytes": counts["flash_bytes"],
        "ram_bytes": counts["peak_memory_bytes"],
        "instructions": counts["instructions"],
        "same_as_emulated": scores["samples"],
    }


@needs_qemu
def test_the_network_learns_and_onnx_runtime_agrees(demo):
    folder, result = demo
    pixels, truth = (array[TESTED] for array in read_test_set())
    for name in ("untrained.onnx", *MADE[:2]):
        onnx.checker.check_model(folder / name, full_check=True)
    answers = logits_of(folder / MADE[0], pixels).argmax(axis=1)
    assert result["stages"]["float"]["top1"] == pytest.approx(np.mean(answers == truth))
    assert all(stage["top1"] > 0.65 for stage in result["stages"].values())


@needs_qemu
def test_the_page_shows_the_figures_and_the_answers(demo, tmp_path):
    folder, result = demo
    page = read_page(folder / "report.html")
    cards = [[text_of(line) for line in card.iter("dd")] for card in page.iterfind(".//dl/div")]
    assert [card[:2] for card in cards] == [
        [f"{stage['top1']:.2%}", f"of {stage['samples']} test images"]
        for stage in result["stages"].values()
    ]
    assert "Zalando" in text_of(page)

    run_skerry("run", folder / "firmware", folder / "few-images.npy", "-o", tmp_path)
    scores = softmax(np.load(tmp_path / "logits.npy"))
    labels = (folder / "labels.txt").read_text().splitlines()
    pixels, truth = read_test_set()
    pictures = page.findall(".//div[@class='card pictures']/figure")
    assert len(pictures) == 24
    for i, picture in enumerate(pictures):
        assert picture.findtext("figcaption/b") == labels[scores[i].argmax()]
        assert picture.findtext("figcaption/span").startswith(f"{scores[i].max():.0%}")
        assert (picture.get("class") == "wrong") == (scores[i].argmax() != truth[i])
        drawn = np.zeros((28, 28))
        for path in picture.iter("path"):
            for x, y, length in np.int64(re.findall(r"M(\d+) (\d+)h(\d+)", path.get("d"))):
                drawn[y, x : x + length] = float(path.get("style").removeprefix("opacity:"))
        np.testing.assert_allclose(drawn, pixels[i] / 255, atol=0.5 / 15 + 0.005)


@needs_qemu
@needs_browser
def test_the_page_fits_the_screen(demo, tmp_path):
    with contextlib.closing(Browser(tmp_path)) as browser:
        assert [browser.faults(demo[0] / "report.html", width) for width in WIDTHS] == [[], []]


@needs_qemu
def test_a_second_run_prints_the_same_and_its_commands_repeat_it(demo, data):
    folder, result = demo
    before = contents(folder)
    (folder / "notes.txt").write_text("mine")
    text = on_terminal("demo", "--data", data, "-o", folder, "--epochs", 2, "--threads", 2)
    assert contents(folder) == before
    assert (folder / "notes.txt").read_text() == "mine"

    lines = [re.sub(r"\x1b\[\w*?[mK]", "", line.split("\r")[-1]) for line in text.split("\n")]
    assert all(len(line) <= 80 for line in lines if str(folder.parent) not in line)
    assert lines[-2] == f"The report: {folder / 'report.html'}"
    epochs = json.loads((folder / "trained/report.json").read_text())["epochs"]
    printed = re.findall(r"Epoch \d of 2 .* test accuracy +(\S+)", "\n".join(lines))
    assert printed == [f"{epoch['test_accuracy']:.2%}" for epoch in epochs]
    table = next(i for i, line in enumerate(lines) if line.startswith("Stage"))
    for line, stage in zip(lines[table + 1 :], result["stages"].values(), strict=False):
        _, accuracy, samples, size, speed = re.split(r"  +", line)
        assert (accuracy, samples) == (f"{stage['top1']:.2%}", str(stage["samples"]))
        assert size.startswith(f"{stage.get('file_bytes', stage.get('flash_bytes')) / 1024:.1f} ")
        assert speed.endswith("on the host" if "host_ms" in stage else "instructions")

    def words(script):
        return script.replace("\\\n", "").split()

    cd, *commands = (
        line for line in lines[lines.index("To repeat the stages") :] if line[:1] == " "
    )
    expected = " ".join(result["commands"]).split()
    assert words("\n".join(commands)) == expected
    assert words((folder / "repeat.sh").read_text())[-len(expected) :] == expected
    for name in MADE:
        (folder / name).unlink()
    script = "\n".join([cd, *(command for command in result["commands"] if "qemu" not in command)])
    path = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", script], env=os.environ | path, check=True, capture_output=True)
    assert contents(folder) == before


def test_all_that_is_missing_is_named_before_any_work(tmp_path):
    arguments = ["demo", "--data", tmp_path, "-o", tmp_path / "out"]
    error = run_skerry(*arguments, env={"PATH": str(tmp_path)}, status=1).stderr
    assert str(tmp_path / "train-images-idx3-ubyte.gz") in error
    packages = "dataset-fashion-mnist gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm"
    assert f"sudo apt install {packages}\n" in error
    assert not (tmp_path / "out").exists()


@needs_qemu
def test_a_compiler_without_its_c_library_is_found_out(data, tmp_path):
    compiler = tmp_path / "arm-none-eabi-gcc"
    compiler.write_text(f'#!/bin/sh\nexec {shutil.which(compiler.name)} -nostdinc "$@"\n')
    compiler.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = run_skerry("demo", "--data", data, cwd=tmp_path, env=path, status=1)
    assert done.stderr.endswith("sudo apt install libnewlib-arm-none-eabi\n")
    assert list(tmp_path.iterdir()) == [compiler]


@needs_qemu
@pytest.mark.parametrize("name", ["report.html", "repeat.sh", "trained"])
def test_files_of_the_user_are_not_replaced(data, tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = run_skerry("demo", "--data", data, "-o", tmp_path, status=1)
    assert f"'{tmp_path / name}' is not from an earlier demo" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@needs_qemu
@pytest.mark.parametrize("name", ["repeat.sh", "labels.txt", "trained/model.onnx", "int8.onnx"])
def test_what_the_user_changed_in_its_folder_is_not_replaced(demo, data, tmp_path, name):
    changed = shutil.copytree(demo[0], tmp_path / "copy", symlinks=True) / name
    if changed.suffix == ".onnx":
        other = onnx.load(changed)
        other.graph.name = "mine"
        onnx.save(other, changed)
    else:
        changed.write_text(changed.read_text() + "# Mine\n")
    before = changed.read_bytes()
    done = run_skerry("demo", "--data", data, "-o", tmp_path / "copy", status=1)
    assert f"'{changed}' is not from an earlier demo" in done.stderr
    assert changed.read_bytes() == before


@needs_qemu
def test_a_demo_that_fails_leaves_the_earlier_one(demo, data, tmp_path):
    folder = shutil.copytree(demo[0], tmp_path / "copy", symlinks=True)
    before = visible(folder)
    assert not any(b".skerry-change" in contents for contents in before.values())
    shutil.copytree(data, tmp_path / "data")
    (tmp_path / "data/t10k-images-idx3-ubyte.gz").write_bytes(b"damaged")
    run_skerry("demo", "--data", tmp_path / "data", "-o", folder, "--epochs", 1, status=1)
    assert visible(folder) == before


@needs_qemu
def test_damaged_test_data_stops_it_before_training(data, tmp_path):
    shutil.copytree(data, tmp_path / "data")
    damaged = tmp_path / "data/t10k-images-idx3-ubyte.gz"
    damaged.write_bytes(damaged.read_bytes()[:1000])
    done = run_skerry("demo", "--data", "data", cwd=tmp_path, status=1)
    assert "test-images.idx.gz" in done.stderr
    assert "Epoch" not in done.stderr


def test_wrong_usage():
    assert "--epochs needs" in run_skerry("demo", "--epochs", 0, status=2).stderr


def test_accuracy_on_the_whole_test_set_equals_onnx_runtimes():
    pixels, truth = read_test_set()
    hits = np.argsort(-logits_of(FASHION_MODEL, pixels)) == truth[:, None]
    result = json_of("eval", FASHION_MODEL, "--data", IMAGES, "--truth", TRUTH)
    assert result["samples"] == len(truth)
    assert result["top1"] == pytest.approx(hits[:, 0].mean())
    assert result["top5"] == pytest.approx(hits[:, :5].any(axis=1).mean())
    assert result["top1"] > 0.9
