"""`--device ssh:...`, against a real sshd."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

from cli_support import json_of, on_terminal, working_folder
from crash_support import visible
from example_support import run_example
from skerry.training.api import CheckpointState
from ssh_support import Board, free_port, wait_until
from support import ARM_PROGRAM, PROGRAM, ROOT, run_skerry, shared_data

ODD = 'it\'s "a" $(touch hit) `b`;\n*=é'
ON_BOARD = ["--device", "ssh:board"]


@pytest.fixture
def work(tmp_path, monkeypatch):
    folder = working_folder(tmp_path / ODD)
    monkeypatch.chdir(folder)
    return folder


def training(output, epochs=3):
    return ["train", "m.onnx", "--data=x.npy", "--truth=y.npy", "--epochs", epochs, "-o", output]


@contextlib.contextmanager
def endless_training(board, work, *flags):
    """A client whose first checkpoint has come."""
    command = [*training("out", 10**6), "--checkpoint-seconds", "0.2", *flags, *ON_BOARD]
    with open(work / "log", "w") as log:
        client = subprocess.Popen([PROGRAM, *map(str, command)], stderr=log, stdout=log)
    try:
        wait_until((work / "out/checkpoint").exists)
        assert wait_until(board.processes)
        yield client
    finally:
        client.kill()
        client.wait()


@pytest.mark.parametrize("form", ["{}", "x={}", "../{odd}/{}", "{work}/{}", "x={work}/{}"])
def test_results_are_those_of_a_local_run(board, work, form):
    def path(name):
        return form.format(name, odd=ODD, work=work)

    plain = path("").removeprefix("x=")
    command = ["run", plain + "m.onnx", path("x.npy"), "-o", plain + "out"]
    there = json_of(*command, *ON_BOARD)
    assert there.pop("board")["device"] == "ssh:board"
    scores = np.load(work / "out/y.npy")
    here = json_of(*command)
    np.testing.assert_array_equal(scores, np.load(work / "out/y.npy"))
    assert there == here
    assert not [*work.parent.rglob("hit"), *board.cache.rglob("hit"), *board.cache.rglob("*.npy")]


def test_links_mean_on_the_board_what_they_do_here(board, work):
    (work / "deep/in").mkdir(parents=True)
    (work / "data").mkdir()
    links = {"deep/model.onnx": work / "m.onnx", "short": "deep/in", "data/0.npy": "../x.npy"}
    for link, target in (links | {"data/loop": "loop", "deep/in/up": ".."}).items():
        (work / link).symlink_to(target)
    above_the_root = "../" * 20 + str(work / "data")[1:]
    command = ["run", "short/up/model.onnx", above_the_root, "-o", work / "short/../out"]
    there = run_skerry(*command, *ON_BOARD).stdout
    assert (work / "deep/out/y.npy").exists()
    assert run_skerry(*command).stdout.split("\n\n")[-1] in there

    (work / "data/1.npy").symlink_to("gone.npy")
    command = ["run", "m.onnx", "data"]
    assert run_skerry(*command, status=1).stderr in run_skerry(*command, *ON_BOARD, status=1).stderr


def test_an_archive_travels_whole_when_arrays_of_it_are_chosen(board, work):
    np.savez("all.npz", x_test=np.load("x.npy"), y_test=np.load("y.npy"))
    chosen = ["--data", f"x={work}/all.npz:x_test", "--truth", "all.npz:y_test"]
    there = json_of("eval", "m.onnx", *chosen, *ON_BOARD)
    here = json_of("eval", "m.onnx", "--data=x.npy", "--truth=y.npy")
    assert (there["samples"], there["top1"]) == (here["samples"], here["top1"])


def test_eval_bench_and_reports(board, work):
    command = ["eval", "m.onnx", "--data", "x.npy", "--truth", work / "y.npy"]
    there = json_of(*command, *ON_BOARD)
    assert there.pop("board") and there == json_of(*command)

    result = json_of("bench", work / "m.onnx", "--runs", 5, "--report", work / "b.html", *ON_BOARD)
    assert 0 < result["latency_ms"]["min"] <= result["latency_ms"]["median"]
    facts = result["board"]
    assert (facts["architecture"], facts["emulated"]) == (os.uname().machine, False)
    assert facts["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert 0 < facts["peak_memory_bytes"] < facts["memory_bytes"]
    page = (work / "b.html").read_text()
    assert "ssh:board" in page and "/proc/self" not in page
    assert "\x1b[1m" in on_terminal("bench", "m.onnx", "--runs", 1, *ON_BOARD)


def test_training_gives_the_same_weights_and_guards_its_folder(board, work):
    done = run_skerry(*training(work / "there"), *ON_BOARD)
    assert "epoch 3" in done.stderr.lower()
    run_skerry(*training("here"))
    assert (work / "there/model.onnx").read_bytes() == (work / "here/model.onnx").read_bytes()
    report = json.loads((work / "there/report.json").read_text())
    assert (report["output"], report["board"]["device"]) == (str(work / "there"), "ssh:board")
    assert "holds a run already" in run_skerry(*training("here"), *ON_BOARD, status=1).stderr


def test_artifacts_find_the_files_that_their_config_names(board, tmp_path):
    run_example("train_from_artifacts/prepare.py", shared_data("mnist"), tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["input"]["train_file"] = str(tmp_path / config["input"]["train_file"])
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = ["train", tmp_path / "artifacts.zip", "--config", tmp_path / "config.json"]
    run_skerry(*command, "--epochs", 1, "-o", tmp_path / "out", *ON_BOARD)
    assert json.loads((tmp_path / "out/report.json").read_text())["epochs"][0]["test_accuracy"] > 0


def test_files_are_sent_once_by_their_contents(board, work):
    def sent(data):
        before = board.relay.bytes_sent
        run_skerry("run", "m.onnx", data, *ON_BOARD)
        return board.relay.bytes_sent - before

    size = (work / "x.npy").stat().st_size
    assert sent("x.npy") > size
    (work / "copy.npy").write_bytes((work / "x.npy").read_bytes())
    assert sent("copy.npy") < size / 10
    np.save(work / "x.npy", -np.load(work / "x.npy"))
    assert size < sent("x.npy") < size * 1.1


def test_training_data_leaves_the_board_unless_it_is_kept(board, work):
    def is_on_board():
        return (work / "x.npy").read_bytes() in visible(board.cache).values()

    run_skerry(*training("a", 1), *ON_BOARD)
    assert not is_on_board()
    run_skerry(*training("b", 1), *ON_BOARD, "--keep-data")
    assert is_on_board()
    with endless_training(board, work) as client:
        client.kill()
    wait_until(lambda: not board.processes())
    assert not is_on_board()


def test_results_from_a_board_spare_what_local_ones_do(board, work):
    run_skerry(*training("out", 1))
    before = visible(work)
    run = ["run", "m.onnx", "x.npy", "-o", "."]
    assert "y.npy' is not from an earlier run" in run_skerry(*run, *ON_BOARD, status=1).stderr
    diverging = [*training("out"), "--optimizer=sgd", "--lr=1e30", "--weight-decay=1"]
    assert "became" in run_skerry(*diverging, "--overwrite", *ON_BOARD, status=1).stderr
    assert visible(work) == before

    with endless_training(board, work, "--overwrite"):
        wait_until(lambda: not (work / "out/model.onnx").exists())


@pytest.mark.parametrize("missing", [None, "dd"])
def test_a_board_needs_only_what_a_small_busybox_has(work, tmp_path, missing):
    """A stand-in for ssh starts a shell that has those commands, and no `head`."""
    (tools := tmp_path / "tools").mkdir()
    for name in {"uname", "mkdir", "find", "dd", "wc", "chmod", "mv", "rm"} - {missing}:
        (tools / name).symlink_to(shutil.which(name))
    (tools / "ssh").write_text("#!/bin/sh\nexec /bin/sh\n")
    (tools / "ssh").chmod(0o755)
    env = {"PATH": str(tools), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = run_skerry("bench", "m.onnx", "--runs=1", *ON_BOARD, env=env, status=int(bool(missing)))
    assert ("dd: " in done.stderr and "Install that command" in done.stderr) == bool(missing)


def test_errors_on_the_board_read_as_they_do_here(board, work):
    command = ["run", "m.onnx", work / "missing.npy"]
    run_skerry("run", "m.onnx", "x.npy", *ON_BOARD)
    assert run_skerry(*command, *ON_BOARD, status=1).stderr == run_skerry(*command, status=1).stderr


def test_a_board_that_cannot_be_used_says_why(board, work):
    def error(device, status=1, **env):
        return run_skerry("bench", "m.onnx", "--device", device, status=status, env=env).stderr

    assert "Connection refused" in error(f"ssh:board:{free_port()}")
    assert "ssh-copy-id stranger" in error("ssh:stranger")
    assert "host key" in error("ssh:impostor")
    assert "has no skerry-" in error("ssh:board", SKERRY_BOARD_PROGRAMS=str(work))
    assert "openssh-client" in error("ssh:board", PATH="")
    for bad in ("ssh:", "ssh:-oProxyCommand=x", "ssh:a b", "ssh:$(x)@board", "ssh:board:99999"):
        assert "ssh:[USER@]HOST[:PORT]" in error(bad, 2)
    assert "lab devices add" in error("rpi5", 2, SKERRY_HOME=str(work))


def test_a_saved_name_stands_for_its_address(board, work, monkeypatch):
    monkeypatch.setenv("SKERRY_HOME", str(work))
    devices = {"format_version": 1, "devices": {"rpi5": "ssh:board", "desk": "local"}}
    (work / "devices.json").write_text(json.dumps(devices))
    for name, shown in (("rpi5", "rpi5"), ("desk", "local")):
        assert json_of("bench", "m.onnx", "--runs=1", "--device", name)["board"]["device"] == shown


@pytest.mark.parametrize(
    ("spare", "words"),
    [(-4, "No space left"), (4, "there is room for"), (14, "No space left")],
    ids=["program", "inputs", "results"],
)
def test_a_full_disk(tmp_path, work, spare, words):
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace, for a small disk")
    program = ROOT / f"build/release/bin/skerry-{os.uname().machine}"
    size = program.stat().st_size + spare * 10**6
    mount = f'mount -t tmpfs -o size={size} none {tmp_path}/board/cache && exec "$@"'
    np.save(work / "big.npy", np.zeros((50_000, 64), np.float32))
    wrapper = ["unshare", "-m", "sh", "-c", mount, "-"]
    with contextlib.closing(Board(tmp_path / "board", wrapper)) as small:
        command = ["run", "m.onnx", "big.npy", "-o", "out", *ON_BOARD]
        said = run_skerry(*command, status=1, env=small.env).stderr
    assert words in said and "disk is full" in said


@pytest.mark.parametrize(
    "fault", ["cut", "kill", "interrupt", pytest.param("silence", marks=pytest.mark.full)]
)
def test_broken_training_leaves_no_process_and_resumes(board, work, fault):
    with endless_training(board, work) as client:
        if fault == "cut":
            board.relay.cut()
        elif fault == "silence":
            board.relay.carries = False
        else:
            client.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)
        status = client.wait(60)
    assert status == {"kill": -signal.SIGKILL, "interrupt": -signal.SIGINT}.get(fault, 1)
    assert ("lost the connection" in (work / "log").read_text()) == (status == 1)
    wait_until(lambda: not board.processes())
    board.relay.carries = True

    # The fault may come between a checkpoint and its report, so the checkpoint must do alone.
    report = work / "out/report.json"
    report.unlink(missing_ok=True)
    saved = CheckpointState.load_checkpoint(work / "out/checkpoint").properties["skerry.epochs"]
    epochs = len(saved.splitlines()) + 2
    assert "resuming" in run_skerry(*training("out", epochs), "--resume", *ON_BOARD).stderr
    assert len(json.loads(report.read_text())["epochs"]) == epochs
    run_skerry(*training("whole", epochs))
    assert (work / "out/model.onnx").read_bytes() == (work / "whole/model.onnx").read_bytes()


def test_one_command_has_the_board_at_a_time(board, work):
    with endless_training(board, work) as client:
        command = [PROGRAM, "bench", "m.onnx", "--runs=1", *ON_BOARD]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as second:
            assert "waiting for another command" in second.stderr.readline()
            assert second.poll() is None
            client.terminate()
            assert second.wait(60) == 0


@pytest.mark.skipif(not ARM_PROGRAM.exists(), reason="needs the cross build of `./dev test`")
def test_the_arm_program_says_that_it_was_emulated(board, work):
    command = ["eval", "m.onnx", "--data", "x.npy", "--truth", "y.npy"]
    there = json_of(*command, "--device", "ssh:board/aarch64")
    assert (there["board"]["architecture"], there["board"]["emulated"]) == ("aarch64", True)
    assert there["top1"] == json_of(*command)["top1"]
    assert "under an emulator" in run_skerry(*command, "--device", "ssh:board/aarch64").stdout
