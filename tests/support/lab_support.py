"""What the tests of jobs share."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from cli_support import working_folder
from skerry.lab import Lab
from ssh_support import wait_until
from support import run_skerry

ODD = 'it\'s "a" $(touch hit) `b`;%?*=é'
BENCH = ["bench", "m.onnx", "--runs", "1"]


def training(epochs=2):
    return ["train", "m.onnx", "--data", "x.npy", "--truth=y.npy", "--epochs", str(epochs)]


ENDLESS = [*training(10**7), "--checkpoint-seconds", "0.1"]


def lab_command(*args, **options):
    return run_skerry("lab", *args, **options)


def processes(lab, kind=""):
    """The ids of the lab's processes of a kind: `_worker`, `_runner`, `bin/skerry`, or all."""
    found = []
    home = os.fsencode(lab.home)
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            line = (folder / "cmdline").read_bytes()
            is_ours = home + b"/lab\0" in line
            if b"/bin/skerry\0" in line:
                is_ours = b"=" + home in (folder / "environ").read_bytes()
            if is_ours and f"{kind}\0".encode() in line:
                found.append(int(folder.name))
    return found


def kill(lab, *kinds):
    for pid in [pid for kind in kinds for pid in processes(lab, kind)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def log_of(lab, id):
    """Read without waking the lab."""
    return (lab.home / f"lab/jobs/{id}/files/log.txt").read_text()


def wait_for_log(lab, id, text, count=1):
    wait_until(lambda: log_of(lab, id).count(text) >= count)


@pytest.fixture(name="lab")
def lab_fixture(tmp_path, monkeypatch):
    """A lab in `SKERRY_HOME`, and a working folder with a classifier, its weights and its data."""
    monkeypatch.chdir(working_folder(tmp_path / ODD))
    monkeypatch.setenv("SKERRY_HOME", str(tmp_path / f"home {ODD}"))
    lab = Lab()
    yield lab
    try:
        if processes(lab):
            for job in [*lab.list(state="queued"), *lab.list(state="running")]:
                lab.cancel(job.id)
        wait_until(lambda: not processes(lab))
    finally:
        kill(lab, "")
    assert not list(tmp_path.rglob("hit"))
