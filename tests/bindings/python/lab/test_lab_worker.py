"""The worker: turns, environments, credentials, many jobs, and processes that are killed."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import skerry
from lab_support import (
    BENCH,
    ENDLESS,
    kill,
    lab_command,
    lab_fixture,  # noqa: F401
    log_of,
    processes,
    training,
    wait_for_log,
)
from skerry.lab import _worker
from ssh_support import wait_until
from support import PROGRAM, run_skerry

SECRET = "wJalr/XUtnFEMI+K7MDENG"


def environment_files(lab):
    with sqlite3.connect(lab.home / "lab/jobs.db") as database:
        return [Path(path) for (path,) in database.execute("SELECT environment FROM jobs") if path]


def test_a_job_outlives_its_clients(lab):
    # The pipes must close when the submitter ends, or this call would last as long as the job.
    script = ["sh", "-c", '"$@"; kill -KILL 0', "sh", PROGRAM, "lab", "submit", "--", *ENDLESS]
    assert subprocess.run(script, capture_output=True, start_new_session=True).stdout == b"1\n"
    with subprocess.Popen([PROGRAM, "lab", "logs", "1", "-f"], stdout=subprocess.PIPE) as follower:
        assert any(b"Epoch" in line for line in follower.stdout)
        follower.kill()
    wait_for_log(lab, 1, "Epoch", log_of(lab, 1).count("Epoch") + 2)
    assert "died" not in log_of(lab, 1)

    queued = lab.cancel(lab.submit(BENCH))
    assert (queued.state, queued.started) == ("cancelled", None)
    lab_command("cancel", 1)
    assert not processes(lab, "bin/skerry")
    assert lab_command("wait", 1, status=1).stderr == "error: job 1 was cancelled\n"
    assert (lab.fetch(1, "out") / "checkpoint").exists()


@pytest.mark.parametrize("victims", [["_worker", "_runner"], ["bin/skerry"]], ids=str)
def test_training_goes_on_from_its_checkpoint(lab, victims):
    command = [*training(400), "--batch-size", "4", "--threads", "1", "--checkpoint-seconds", "0.1"]
    id = lab.submit([*command, "--overwrite", "-o", "out"])
    wait_until(Path("out/checkpoint").exists)
    kill(lab, *victims)
    assert lab.wait(id).state == "done"
    assert log_of(lab, id).count("resuming after") == 1 and len(lab.list()) == 1
    run_skerry(*command, "-o", "direct")
    fetched = lab.fetch(id, "fetched")
    assert (fetched / "model.onnx").read_bytes() == Path("direct/model.onnx").read_bytes()


def test_a_job_runs_once_though_its_worker_is_replaced(lab):
    first, second = lab.submit(ENDLESS), lab.submit(BENCH)
    wait_for_log(lab, first, "Epoch")
    program, old = processes(lab, "bin/skerry"), processes(lab, "_worker")
    with subprocess.Popen([PROGRAM, "lab", "wait", str(second)]) as waiter:
        for _ in range(2):  # By the second time, the wait is surely in progress
            kill(lab, "_worker")
            old += wait_until(lambda: set(processes(lab, "_worker")) - set(old))  # noqa: B023
        assert processes(lab, "bin/skerry") == program
        assert [job.state for job in lab.list()] == ["running", "queued"]
        lab.cancel(first)
    assert waiter.returncode == 0 and "died" not in log_of(lab, first)


def test_a_job_whose_runner_keeps_dying_fails(lab):
    id = lab.submit(["bench", "m.onnx", "--seconds", "1000"])
    for count in range(1, _worker.MOST_STARTS + 1):
        wait_for_log(lab, id, "runs on local", count)
        (runner,) = wait_until(lambda: len(found := processes(lab, "_runner")) == 1 and found)
        os.kill(runner, signal.SIGTERM if count == 1 else signal.SIGKILL)
    assert lab.wait(id).error.startswith("its worker died 5 times")
    assert not processes(lab, "bin/skerry")


def test_a_stop_signal_that_python_drops_comes_again():
    script = """
import signal, time
from skerry.lab.base._background import StopSignals

class Unlucky:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

StopSignals()
Unlucky()
try:
    time.sleep(30)
except KeyboardInterrupt:
    print("stopped")
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"stopped\n"


def test_a_job_can_be_cancelled_after_a_crash(lab):
    id = lab.submit(ENDLESS)
    wait_for_log(lab, id, "Epoch")
    kill(lab, "_worker", "_runner")
    assert lab.cancel(id).state == "cancelled" and not processes(lab, "bin/skerry")


def test_deleting_the_home_ends_its_jobs(lab):
    ids = [lab.submit(ENDLESS), lab.submit(BENCH)]
    wait_for_log(lab, ids[0], "Epoch")
    files = environment_files(lab)
    lab.home.rename(lab.home.with_name("deleted"))
    wait_until(lambda: not processes(lab))
    assert len(files) == 2 and not any(map(Path.exists, files))


@pytest.mark.parametrize("restarted", [False, True])
def test_a_job_has_its_submitters_environment(lab, monkeypatch, restarted):
    blocker = lab.submit(ENDLESS)
    with monkeypatch.context() as patch:
        patch.setenv("SKERRY_ISA", "scalar")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("SKERRY_TOKEN", SECRET)
        umask = os.umask(0o027)
        id = lab.submit([*ENDLESS, "-o", "out"])
        os.umask(umask)
    wait_for_log(lab, blocker, "Epoch")
    kill(lab, "_worker")
    file = environment_files(lab)[1]
    assert file.stat().st_mode & 0o777 == 0o600
    if restarted:
        file.unlink()
    lab.cancel(blocker)
    wait_until(Path("out/checkpoint").exists)
    (program,) = processes(lab, "bin/skerry")
    variables = Path(f"/proc/{program}/environ").read_text().split("\0")
    assert "SKERRY_ISA=scalar" in variables
    assert (f"AWS_SECRET_ACCESS_KEY={SECRET}" in variables) != restarted
    assert ("environment is gone" in log_of(lab, id)) == restarted
    assert Path("out").stat().st_mode & 0o777 == 0o750
    lab.cancel(id)
    assert not file.exists()
    assert not [p for p in lab.home.rglob("*") if p.is_file() and SECRET.encode() in p.read_bytes()]


def test_a_secret_that_a_command_prints_is_hidden(lab, monkeypatch):
    Path("bin").mkdir()
    Path("bin/ssh").write_text('#!/bin/sh\necho "bad $MY_TOKEN at http://a:pass9@proxy" >&2\n')
    Path("bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", os.path.abspath("bin"))
    monkeypatch.setenv("MY_TOKEN", SECRET)
    job = lab.wait(lab.submit(BENCH, device="ssh:board"))
    for text in (job.error, log_of(lab, job.id)):
        assert "bad *** at http://***@proxy" in text


@pytest.mark.parametrize(
    "url",
    [
        f"s3://key:{SECRET}@bucket/x",
        f"https://{SECRET[6:]}@host/x",
        f"https://host:8000/x?X-Amz-Signature={SECRET}",
        f"simplecache::ftp://me:{SECRET}@host/x",
    ],
)
def test_urls_with_credentials_are_refused(lab, url):
    for command, options in [
        (["run", "m.onnx", f"x={url}"], {}),
        (["eval", "m.onnx", f"--data={url}"], {}),
        (BENCH, {"output": url}),
        (BENCH, {"ray": url}),
    ]:
        with pytest.raises(skerry.Error, match="password or a signature") as caught:
            lab.submit(command, **options)
        assert SECRET[6:] not in str(caught.value)
    assert not lab.home.exists()


@pytest.mark.parametrize("each", [2, pytest.param(25, marks=pytest.mark.full)])
def test_jobs_from_eight_processes_all_finish_in_turn(lab, each):
    script = f"import skerry.lab\nfor _ in range({each}): print(skerry.lab.Lab().submit({BENCH}))"
    env = os.environ | {"PYTHONPATH": str(Path(skerry.__file__).parents[1])}
    command = [sys.executable, "-c", script]
    clients = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(8)]
    ids = sorted(int(id) for client in clients for id in client.communicate()[0].split())
    assert ids == list(range(1, 8 * each + 1))
    jobs = [lab.wait(id) for id in ids]
    assert {job.state for job in jobs} == {"done"}
    assert all(earlier.ended <= later.started for earlier, later in pairwise(jobs))
    assert all(log_of(lab, id).count("runs on local") == 1 for id in ids)


def test_a_queue_may_be_wider_than_one(lab):
    ids = [lab.submit(["bench", "m.onnx", "--seconds", "1000", "--threads", "1"]) for _ in range(3)]
    with sqlite3.connect(lab.home / "lab/jobs.db") as database:  # As for a cluster
        database.execute("UPDATE jobs SET request = json_set(request, '$.at_once', 2)")
    wait_for_log(lab, ids[1], "runs on local")
    assert [job.state for job in lab.list()] == ["running", "running", "queued"]
    lab.cancel(ids[0])
    wait_for_log(lab, ids[2], "runs on local")


def test_a_long_record_is_listed(lab):
    lab.wait(lab.submit(BENCH))
    with sqlite3.connect(lab.home / "lab/jobs.db") as database:
        columns = "state, queue, request, submitted, ended"
        query = f"INSERT INTO jobs ({columns}) SELECT {columns} FROM jobs WHERE id = 1"
        database.executemany(query, [()] * 9999)
    jobs = json.loads(lab_command("list", "--json").stdout)["jobs"]
    assert [job["id"] for job in jobs] == list(range(1, 10001))
    assert [job.id for job in lab.list(state="done", last=2)] == [9999, 10000]
    assert lab.list(state="failed") == []
