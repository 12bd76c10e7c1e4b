"""Jobs on a board, against a real sshd."""

import hashlib
import json
from pathlib import Path

import pytest

import skerry
from example_support import run_example
from lab_support import (
    BENCH,
    ENDLESS,
    kill,
    lab_fixture,  # noqa: F401
    log_of,
    processes,
    training,
    wait_for_log,
)
from skerry.lab.job import _execute, _process, _task
from ssh_support import free_port, wait_until
from support import ARM_PROGRAM, run_skerry, shared_data


def test_the_artifact_example_trains_on_a_board(board, lab):
    run_example("train_from_artifacts/prepare.py", shared_data("mnist"), "job")
    lab.add_device("rpi5", board.device)
    command = ["train", "job/artifacts.zip", "--config", "job/config.json", "--epochs", "1"]
    id = lab.submit(command, device="rpi5")
    assert any("Epoch 1 of 1" in line for line in list(lab.logs(id, follow=True)))
    job = lab.status(id)
    assert job.state == "done", job.error
    data = {str(path) for path in Path("job").glob("*.bin")}
    assert len(data) == 4 and data < set(job.inputs)
    assert all(job.inputs[p] == hashlib.sha256(Path(p).read_bytes()).hexdigest() for p in data)
    report = json.loads((lab.fetch(id, "out") / "report.json").read_text())
    assert report["board"]["device"] == "rpi5"
    assert report["epochs"][0]["test_accuracy"] > 0.5
    run_skerry("bench", "out/model.onnx", "--runs", 1)


def test_a_job_keeps_its_devices_name_and_address(board, lab):
    lab.add_device("rpi5", board.device)
    blocker = lab.submit(training(10**7), device="rpi5")
    id = lab.submit(["bench", "m.onnx", "--runs", "1", "--device", "rpi5"])
    lab.add_device("rpi5", "qemu")
    lab.cancel(blocker)
    assert lab.wait(id).state == "done"
    assert (
        json.loads((lab.fetch(id, "out") / "result.json").read_text())["board"]["device"] == "rpi5"
    )


@pytest.mark.skipif(
    not ARM_PROGRAM.exists(), reason="needs build/aarch64, which `./dev test` builds"
)
def test_a_job_under_an_emulator_says_so(board, lab):
    job = lab.wait(lab.submit(training(1), device="ssh:board/aarch64"))
    assert job.state == "done", job.error
    facts = json.loads((lab.fetch(job.id, "out") / "report.json").read_text())["board"]
    assert (facts["architecture"], facts["emulated"]) == ("aarch64", True)


def test_training_survives_a_cut_and_a_killed_worker(board, lab):
    command = [*training(10**7), "--checkpoint-seconds", "0.1", "-o", "out"]
    id = lab.submit(command, device=board.device)
    wait_until(Path("out/checkpoint").exists)
    board.relay.cut()
    wait_for_log(lab, id, "resuming after")
    assert "lost the connection" in log_of(lab, id)
    kill(lab, "_worker", "_runner")
    wait_until(lambda: not board.processes())
    wait_until(lambda: lab.status(id) and log_of(lab, id).count("resuming after") == 2)

    # Another device's job passes it, and its own device's waits.
    behind = lab.submit(BENCH, device="ssh://board")
    assert lab.wait(lab.submit(BENCH)).state == "done"
    assert lab.cancel(behind).started is None
    assert lab.cancel(id).state == "cancelled"
    assert not board.processes() and not processes(lab, "bin/skerry")
    assert len(lab.list()) == 3


@pytest.mark.full
def test_a_cut_leaves_the_weights_as_they_would_be(board, lab):
    command = [*training(1500), "--batch-size", "4", "--threads", "1"]  # Outlasts the cut
    command += ["--checkpoint-seconds", "0.1"]
    id = lab.submit([*command, "-o", "out"], device=board.device)
    wait_until(Path("out/checkpoint").exists)
    board.relay.cut()
    run_skerry(*command, "-o", "direct")
    assert lab.wait(id).state == "done" and "resuming after" in log_of(lab, id)
    assert Path("out/model.onnx").read_bytes() == Path("direct/model.onnx").read_bytes()


def test_a_retry_does_not_resume_the_run_that_it_was_to_replace(board, lab):
    run_skerry(*training(), "-o", "out")
    board.relay.carries = False
    id = lab.submit([*training(1), "--seed", "5", "--overwrite", "-o", "out"], device=board.device)
    wait_until(lambda: board.relay.bytes_sent)
    kill(lab, "_worker", "_runner")
    board.relay.carries = True
    assert lab.wait(id).state == "done"
    assert "worker died" in log_of(lab, id) and "resuming" not in log_of(lab, id)


def test_a_board_that_is_off_fails_its_job_at_the_first_try(board, lab):
    job = lab.wait(lab.submit(BENCH, device=f"ssh:board:{free_port()}"))
    assert job.state == "failed" and "Connection refused" in job.error
    assert "trying again" not in log_of(lab, job.id)


def test_a_board_that_stays_away_fails_its_job(board, lab, monkeypatch):
    def log(line):
        lines.append(line)
        if "Epoch 1 " in line:  # From now on, every connection is refused
            config = board.folder / "config"
            config.write_text(f"Port {free_port()}\n{config.read_text()}")
            board.relay.cut()

    lines = []
    monkeypatch.setattr(_process, "PAUSES", (0, 0))
    task = _task.make_task(ENDLESS, board.device, None, None)
    with pytest.raises(skerry.Error, match=r"gave up after 3 tries.*Connection refused"):
        _execute.execute(task, Path("work").absolute(), log)
    assert sum("trying again" in line for line in lines) == 2
