"""No output replaces an input or a user's file, and a folder changes as a whole."""

import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import skerry
from cli_support import save_array, save_model, working_folder
from crash_support import interrupter_fixture, visible  # noqa: F401
from skerry.quantization.preprocess import quant_pre_process
from skerry.training import api, artifacts
from ssh_support import wait_until
from support import ROOT, run_skerry

TRAIN = ["train", "m.onnx", "--data=x.npy", "--truth=y.npy", "--threads=1"]


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """The model's output is named y, and so is the file of the truth."""
    monkeypatch.chdir(working_folder(tmp_path / "work"))
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / "home"))
    np.save("few.npy", np.load("x.npy")[:8])


def compiling(name, folder="out", target="cortex-m4"):
    naming = ["--name", name] if target == "cortex-m4" else []
    return ["compile", "m.onnx", "--samples=few.npy", "--target", target, *naming, "-o", folder]


def refused(*args):
    """The error of a command that must change nothing."""
    before = visible(".")
    error = run_skerry(*args, status=1).stderr
    assert visible(".") == before
    return error


def append(path, text=b"\n// Mine\n"):
    with open(path, "ab") as file:
        file.write(text)
    return Path(path).read_bytes()


def weights_named(name):
    """Saves `e.onnx`, whose external data has that name."""
    Path(name).parent.mkdir(exist_ok=True)
    onnx.save(onnx.load("m.onnx"), "e.onnx", save_as_external_data=True, location=name)


@pytest.mark.parametrize(
    ("lost", "command"),
    [
        ("d/y.npy", "run m.onnx d/y.npy -o d"),
        ("d/y.npy", "run m.onnx x=d/y.npy -o link"),
        ("d/y.npy", "run m.onnx d -o d"),
        ("d/y.npy", "quantize m.onnx --samples d -o d/y.npy"),
        ("weights.bin", "quantize m.onnx --samples few.npy -o weights.bin"),
        ("r.html", "eval m.onnx --data x.npy --truth y.npy --report r.html"),
        ("w.html", "bench m.onnx --runs 1 --report w.html"),
        ("w.html", "inspect m.onnx --report w.html"),
        ("t/report.json", "train m.onnx --data x.npy --truth y.npy -o t --overwrite"),
    ],
)
def test_no_output_replaces_an_input(lost, command):
    for folder in ("d", "t"):
        os.mkdir(folder)
    shutil.copy("few.npy", "d/y.npy")
    links = {"link": "d", "r.html": "y.npy", "w.html": "weights.bin", "t/report.json": "../x.npy"}
    for link, target in links.items():
        os.symlink(target, link)
    assert f"{Path(lost).name}' is among the files to read" in refused(*command.split())


@pytest.mark.parametrize(
    ("weights", "command"),
    [
        ("o/y.npy", "run e.onnx few.npy -o o"),
        ("o/report.json", "compile e.onnx --float --target c -o o"),
        ("o/model.onnx", "train e.onnx --data x.npy --truth y.npy -o o --overwrite"),
    ],
)
def test_no_folder_replaces_external_data(weights, command):
    weights_named(weights)
    assert f"'{weights}' is among the files to read" in refused(*command.split())


def test_a_result_that_is_read_again_is_an_input():
    run_skerry(*compiling("a"))
    assert "the model itself" in refused("compile", "out/model.qdq.onnx", "--target=c", "-o", "out")
    for _ in range(2):  # A folder's other files are not read
        run_skerry("run", "out", "few.npy", "-o", "out", "--report", "out/run.html")


def test_a_report_replaces_neither_the_output_nor_a_users_graph(monkeypatch):
    quantize = ["quantize", "m.onnx", "--samples=few.npy"]
    assert "output too" in refused(*quantize, "-o", "q.html", "--report", "./q.html")
    monkeypatch.setenv("PATH", "")  # Without Graphviz the graph goes to a file
    Path("r.html.dot").write_text("mine")
    assert "would be lost" in refused("inspect", "m.onnx", "--report", "r.html")
    os.remove("r.html.dot")
    for _ in range(2):
        run_skerry("inspect", "m.onnx", "--report", "r.html")


def test_python_spares_its_inputs_too():
    before = visible(".")
    with pytest.raises(skerry.Error, match="among the files to read"):
        skerry.quantize("m.onnx", samples="few.npy", output="weights.bin")
    with pytest.raises(skerry.Error, match="among the files to read"):
        quant_pre_process("m.onnx", "weights.bin")
    assert visible(".") == before

    weights_named("p.onnx.data")
    with pytest.raises(skerry.Error, match="among the files to read"):
        quant_pre_process("e.onnx", "p.onnx", save_as_external_data=True)
    append("p.onnx.data")
    with pytest.raises(skerry.Error, match="would be lost"):
        quant_pre_process("m.onnx", "p.onnx", save_as_external_data=True)


def test_artifacts_spare_their_model_and_leave_no_earlier_part():
    def generate(model, **options):
        loss = artifacts.LossType.CrossEntropyLoss
        artifacts.generate_artifacts(model, ["w"], loss=loss, artifact_directory="a", **options)

    os.mkdir("a")
    onnx.save(onnx.load("m.onnx"), "a/eval_model.onnx")
    with pytest.raises(skerry.Error, match="the model itself"):
        generate("a/eval_model.onnx")
    os.remove("a/eval_model.onnx")
    generate("m.onnx", optimizer=artifacts.OptimType.SGD)
    generate("m.onnx")
    assert sorted(os.listdir("a")) == ["checkpoint", "eval_model.onnx", "training_model.onnx"]
    state = api.CheckpointState.load_checkpoint("a/checkpoint")
    module = api.Module("a/training_model.onnx", state, "a/eval_model.onnx")
    with pytest.raises(skerry.Error, match="the model itself"):
        module.export_model_for_inferencing("a/eval_model.onnx", ["y"])


def test_run_replaces_its_own_arrays_and_no_others():
    assert "'./y.npy' is not from an earlier run" in refused("run", "m.onnx", "few.npy", "-o", ".")
    run_skerry("run", "m.onnx", "x.npy", "-o", "out")
    os.mkdir("copy")
    shutil.copyfile("out/y.npy", "copy/y.npy")  # As the release left it, with no checksum
    for folder in ("out", "copy"):
        run_skerry("run", "m.onnx", "few.npy", "-o", folder)
        assert os.listdir(folder) == ["y.npy"] and len(np.load(f"{folder}/y.npy")) == 8
    np.save("out/y.npy", np.load("out/y.npy") + 1)
    assert "was changed since" in refused("run", "m.onnx", "few.npy", "-o", "out")


def test_an_edit_in_place_shows_in_the_checksum():
    run_skerry("run", "m.onnx", "few.npy", "-o", "out")
    run_skerry(*TRAIN, "--epochs=1", "-o", "run")
    try:
        os.setxattr("few.npy", "user.test", b"1")
    except OSError:
        pytest.skip("needs a file system with extended attributes")
    np.load("out/y.npy", mmap_mode="r+")[0] = 0
    assert "was changed since" in refused("run", "m.onnx", "few.npy", "-o", "out")
    model = onnx.load("run/model.onnx")
    model.doc_string = "mine"
    onnx.save(model, "run/model.onnx")
    assert "was changed since" in refused(*TRAIN, "--epochs=2", "--resume", "-o", "run")


def test_a_shorter_run_leaves_no_arrays_of_the_longer():
    os.mkdir("v")
    node = helper.make_node("NonZero", ["x"], ["y"])
    model = save_model(Path("v"), node, {"x": np.zeros((1, 4), np.float32)})
    rows = np.tri(4, dtype=np.float32)
    for count, names in [(4, "0123"), (2, "01"), (1, None)]:
        run_skerry("run", model, save_array(Path("v"), rows[:count]), "-o", "out")
        assert sorted(os.listdir("out")) == ([f"y.{n}.npy" for n in names] if names else ["y.npy"])


@pytest.mark.parametrize(
    ("op", "attributes", "width"),
    [("ReduceSum", {}, 3), ("Transpose", {}, 3), ("Transpose", {}, 4), ("Flatten", {"axis": 0}, 3)],
)
def test_copies_that_cannot_be_taken_out_are_an_error(op, attributes, width):
    os.mkdir("v")
    x = np.arange(8 * width, dtype=np.float32).reshape(8, width)
    node = helper.make_node(op, ["x"], ["y"], **attributes)
    shapeless = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    model = save_model(Path("v"), node, {"x": x[:4]}, outputs=[shapeless])
    short = save_array(Path("v"), x[:6])
    assert "give a multiple of 4 samples" in refused("run", model, short, "-o", "out")
    run_skerry("run", model, save_array(Path("v"), x), "-o", "out")


@pytest.mark.parametrize("name", ["build/CMakeLists.txt", "build/main.cpp", "graph.svg"])
@pytest.mark.parametrize("target", ["cortex-m4", "nvdla-small"])
def test_compiling_again_keeps_what_the_user_edited_or_made(name, target):
    run_skerry(*compiling("a"))
    mine = append(f"out/{name}")
    run_skerry(*compiling("b", "fresh", target))
    for _ in range(2):
        run_skerry(*compiling("b", target=target))
        assert visible("out") == visible("fresh") | {name: mine}


def test_an_edit_that_cannot_stay_stops_the_compilation():
    run_skerry(*compiling("a"))
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    append("copy/build/inference.cpp")
    assert "'copy/build/inference.cpp' is not from an" in refused(*compiling("b", "copy"))
    with pytest.raises(skerry.Error, match="would be lost"):
        skerry.Deployment("out").deploy("copy")


def test_a_record_reaches_nothing_outside_its_folder():
    run_skerry(*compiling("a"))
    lines = Path("out/.skerry-compiled").read_text().replace(" plan.json", " ../plan.json")
    shutil.move("out/plan.json", "plan.json")
    Path("out/.skerry-compiled").write_text(lines)
    run_skerry(*compiling("b"))
    assert os.path.exists("plan.json")


@pytest.mark.parametrize("folder", ["cortex-m4", "nvdla-small", "tda4vm"])
def test_a_folder_of_the_release_is_replaced_whole(folder):
    shutil.unpack_archive(ROOT / "tests/stored/0.1.zip", "old")
    run_skerry(*compiling("b", "fresh"))
    run_skerry(*compiling("b", f"old/{folder}"))
    assert visible(f"old/{folder}") == visible("fresh")


def test_a_folder_of_the_release_loses_no_edit():
    shutil.unpack_archive(ROOT / "tests/stored/0.1.zip", "old")
    out = Path("old/cortex-m4")
    staying = {n: append(out / n) for n in ("build/CMakeLists.txt", "build/main.cpp", "graph.svg")}
    generated = append(out / "build/inference.cpp")
    assert str(out / ".skerry-earlier") in run_skerry(*compiling("b", out)).stderr
    run_skerry(*compiling("b", "fresh"))
    assert visible(out) == visible("fresh") | staying
    assert (out / ".skerry-earlier/build/inference.cpp").read_bytes() == generated


@pytest.mark.parametrize("target", ["cortex-m4", "tda4vm"])
def test_a_killed_compilation_leaves_one_whole_folder(interrupter, monkeypatch, target):
    monkeypatch.setenv("PATH", "")  # Graphviz is slow
    run_skerry(*compiling("a", "a"))
    run_skerry(*compiling("b", "b", target))
    for folder in "ab":
        Path(folder, "build/notes.txt").write_text("mine")

    def prepare():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("a", "out")

    seen = set()
    for _ in interrupter.kills(compiling("b", target=target), prepare):
        (whole,) = (folder for folder in "ab" if visible("out") == visible(folder))
        seen.add(whole)
        run_skerry(*compiling("a"))
        assert visible("out") == visible("a")
        assert sorted(os.listdir("out")) == sorted(os.listdir("a"))
        assert not any(path.is_symlink() for path in Path("out").rglob("*"))
    assert seen == {"a", "b"}


def test_two_compilations_leave_one_whole_folder(interrupter):
    for name in "ab":
        run_skerry(*compiling(name, name))
    for at in itertools.count(2, 4):
        shutil.rmtree("out", ignore_errors=True)
        (waiting := Path("waiting")).unlink(missing_ok=True)
        first = interrupter.start(compiling("a"), at=at, number=signal.SIGSTOP)
        if os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_status == 0:
            assert first.wait() == 0 and at > 2
            break
        try:
            second = interrupter.start(compiling("b"), waiting=waiting)
            wait_until(lambda: waiting.exists() or second.poll() is not None)  # noqa: B023
        finally:
            first.send_signal(signal.SIGCONT)
        assert (first.wait(), second.wait()) == (0, 0)
        assert visible("out") in (visible("a"), visible("b"))


def test_the_working_folder_itself_takes_a_compilation():
    folder = os.stat(".")
    for name in "ab":
        run_skerry(*compiling(name, "."))
    assert os.path.samestat(os.stat(os.getcwd()), folder)
    assert "b_run" in Path("build/inference.h").read_text()


@pytest.mark.parametrize("flags", [[], ["--batch-size=600"], ["--checkpoint-seconds=0"]])
def test_a_run_that_diverges_at_once_replaces_nothing(flags):
    run_skerry(*TRAIN, "--epochs=1", "-o", "out")
    diverging = ["--optimizer=sgd", "--lr=1e30", "--weight-decay=1", "--epochs=5", *flags]
    assert "still holds the earlier run" in refused(*TRAIN, *diverging, "-o", "out", "--overwrite")


def test_a_killed_run_that_overwrites_is_never_mixed_with_the_earlier(interrupter):
    run_skerry(*TRAIN, "--epochs=1", "-o", "old")

    def prepare():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")

    command = [*TRAIN, "--epochs=2", "--seed=1", "-o", "out", "--overwrite"]
    for _ in interrupter.kills(command, prepare):
        if (now := visible("out")) != visible("old"):
            assert not now.items() & visible("old").items()
            assert len(json.loads(now["report.json"])["epochs"]) == 2
