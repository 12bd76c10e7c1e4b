"""One command after another, as a newcomer takes them."""

import re
import shlex
import shutil

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from cli_support import json_of, save_array, save_model
from compile_support import needs_qemu
from support import run_skerry

PHOTOS = "Ann's photos"
TRAINED = "my $run"


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    """A folder in which a model was fine-tuned on class folders, and what that printed."""
    folder = tmp_path_factory.mktemp("road")
    random = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green", "blue"]):
        (folder / PHOTOS / name).mkdir(parents=True)
        for i in range(6):
            pixels = random.integers(0, 100, (8, 8, 3), np.uint8)
            pixels[..., channel] += 150
            Image.fromarray(pixels).save(folder / PHOTOS / name / f"{i}.png")
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"]),
        helper.make_node("GlobalAveragePool", ["a"], ["b"]),
        helper.make_node("Flatten", ["b"], ["c"]),
        helper.make_node("Gemm", ["c", "v"], ["y"]),
    ]
    shapes = {"w": (8, 3, 3, 3), "v": (8, 10)}
    weights = {k: random.normal(0, 0.3, shape).astype(np.float32) for k, shape in shapes.items()}
    save_model(folder, nodes, {"x": np.zeros((1, 3, 8, 8), np.float32)}, weights)
    flags = ["--data", PHOTOS, "--lr", 0.05, "--epochs", 20, "--threads", 1, "-o", TRAINED]
    flags += ["--preprocess", "unit"]
    return folder, run_skerry("train", "model.onnx", *flags, cwd=folder)


@pytest.fixture(autouse=True)
def trained(road, monkeypatch):
    monkeypatch.chdir(road[0])
    return road[1]


def follow(done):
    """Runs the lines that a command suggested, and gives each outcome by its command."""
    lines = re.findall(r"^next: skerry (.*)", done.stderr, re.MULTILINE)
    commands = [shlex.split(line, comments=True) for line in lines]
    return {words[0]: run_skerry(*words, "--threads", 1) for words in commands}


@needs_qemu
def test_each_step_says_how_to_go_on(trained):
    after_quantizing = follow(follow(trained)["quantize"])
    assert "Latency" in after_quantizing["bench"].stdout
    assert "Flash" in after_quantizing["inspect"].stdout

    flags = ["--samples", PHOTOS, "--target", "cortex-m4", "-o", "firm ware"]
    after_compiling = follow(run_skerry("compile", f"{TRAINED}/model.onnx", *flags))
    assert re.search(r"green/0.png\n.* green\n", after_compiling["run"].stdout)
    assert "Instructions" in after_compiling["bench"].stdout
    assert "next:" not in run_skerry("compile", f"{TRAINED}/model.onnx", *flags, "--json").stderr


def test_quantize_knows_the_classes_that_training_stored(tmp_path):
    command = ["quantize", f"{TRAINED}/model.onnx", "-o", tmp_path / "q.onnx", "--samples"]
    assert json_of(*command, PHOTOS)["float_accuracy"] == 1
    (tmp_path / "truth.txt").write_text("red\n" * 6)
    named = json_of(*command, f"{PHOTOS}/red", "--truth", tmp_path / "truth.txt")
    assert named["float_accuracy"] == 1
    shutil.copytree(f"{PHOTOS}/red", tmp_path / "days/monday")
    assert json_of(*command, tmp_path / "days")["float_accuracy"] is None


@pytest.mark.parametrize(
    "line",
    [
        "run x.npy",
        "inspect",
        "quantize --samples x.npy -o q.onnx",
        "compile --target c -o out",
        "train --data x.npy -o out",
    ],
)
def test_a_trained_folder_in_place_of_its_model(line):
    command, *flags = line.split()
    said = run_skerry(command, TRAINED, *flags, status=1).stderr
    assert f"give the model in it, '{TRAINED}/model.onnx'" in said


def test_a_compiled_folder_has_its_name_and_says_who_takes_it(tmp_path):
    run_skerry("compile", "model.onnx", "--float", "--target", "c", "-o", tmp_path / "code")
    said = run_skerry("inspect", tmp_path / "code", status=1).stderr
    assert "only run, eval and bench take" in said
    run_skerry("bench", f"{tmp_path}/code/", "--runs", 1, "--report", tmp_path / "a.html")
    assert "<h1>code</h1>" in (tmp_path / "a.html").read_text()


def test_errors_give_a_way_out(tmp_path):
    def said(*args):
        return run_skerry(*args, status=1).stderr

    untrained = said("eval", "model.onnx", "--data", PHOTOS, "--preprocess", "unit")
    assert "have `skerry train` fit the model" in untrained
    shutil.copytree(PHOTOS, tmp_path / "splits/val")
    too_high = said("eval", f"{TRAINED}/model.onnx", "--data", tmp_path / "splits")
    assert "If the class folders are within it, give it as the data" in too_high
    assert "leave out --precision" in said("bench", tmp_path, "--precision", "bf16")
    x = np.zeros((1, 4), np.float32)
    model = save_model(tmp_path, helper.make_node("Add", ["x", "h"], ["y"]), {"x": x, "h": x})
    assert "serves every run" in said("run", model, f"x={save_array(tmp_path, x)}")


def test_top_5_of_three_classes_is_not_shown(tmp_path):
    command = ["eval", f"{TRAINED}/model.onnx", "--data", PHOTOS]
    shown = run_skerry(*command, "--report", tmp_path / "a.html").stdout
    assert "Top-1" in shown
    assert "Top-5" not in shown + (tmp_path / "a.html").read_text()
    assert json_of(*command)["top5"] == 1


def test_inspect_gives_the_memory_for_several_threads():
    assert "on 1 thread\n" in run_skerry("inspect", "model.onnx").stdout
    assert "on 3 threads\n" in run_skerry("inspect", "model.onnx", "--threads", 3).stdout


@pytest.mark.parametrize("target", ["cortex-m4", "nvdla-small", "tda4vm"])
def test_a_compiled_folder_says_that_it_is_emulated(tmp_path, target):
    x = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32)
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    model = save_model(tmp_path, [node], {"x": x[:1]}, {"w": x.T.copy()})
    np.save(tmp_path / "truth.npy", np.arange(6))
    folder, page = tmp_path / "out", tmp_path / "page.html"
    run_skerry(
        "compile", model, "--target", target, "--samples", save_array(tmp_path, x), "-o", folder
    )
    data = save_array(tmp_path, x)
    for verb, *rest in (["run", data], ["eval", "--data", data, "--truth", tmp_path / "truth.npy"]):
        done = run_skerry(verb, folder, *rest, "--report", page)
        for text in (done.stdout, page.read_text()):
            assert f"Skerry emulated the target {target}" in text
        assert json_of(verb, folder, *rest)["emulation"] == {"target": target, "by": "skerry"}
        assert "emulation" not in json_of(verb, model, *rest)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run m.onnx x.npy --precision int8", "`skerry quantize` makes"),
        ("run m.onnx --data x.npy", "the files come after the model"),
        ("run m.onnx x.npy -o out.npy", "-o names a folder"),
        ("train m.onnx --data x.npy -o tuned.onnx", "-o names a folder"),
        ("quantize m.onnx --samples x.npy -o q.onnx --state h", "needs INPUT=OUTPUT"),
    ],
)
def test_habits_from_another_command_get_the_way_out(tmp_path, line, words):
    assert words in run_skerry(*line.split(), cwd=tmp_path, status=2).stderr
