"""URLs as a job's inputs and output, through fsspec's `file://`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import skerry
from lab_support import BENCH, ENDLESS, ODD, lab_command, lab_fixture, training  # noqa: F401
from skerry.lab.buckets import _buckets
from ssh_support import wait_until
from support import PROGRAM, run_skerry


@pytest.fixture
def store(lab, tmp_path):
    """A folder whose name would be a pattern, or a chain of URLs."""
    (tmp_path / "[a]::b*").mkdir()
    return tmp_path / "[a]::b*"


def test_a_job_reads_and_writes_urls(lab, store):
    for name in ("m.onnx", "weights.bin", "x.npy", "y.npy"):
        shutil.copy(name, store)
    url = f"file://{store}"
    command = ["train", f"{url}/m.onnx", "--data", f"x={url}/x.npy", "--truth", f"{url}/y.npy"]
    job = lab.wait(lab.submit([*command, "--epochs", "2"], output=f"{url}/new/run"))
    assert job.state == "done", job.error
    run_skerry(*training(), "-o", "here")
    assert (store / "new/run/model.onnx").read_bytes() == Path("here/model.onnx").read_bytes()
    names = {path.name for path in (store / "new/run").iterdir()}
    assert names == {"checkpoint", "log.txt", "model.onnx", "report.json", "result.json"}


def test_arrays_are_chosen_from_an_archive_at_a_url(lab, store):
    np.savez(store / "all.npz", x_test=np.load("x.npy"), y_test=np.load("y.npy"))
    url = f"file://{store}/all.npz"
    chosen = ["--data", f"x={url}:x_test", "--truth", f"{url}:y_test"]
    there = json.loads(lab_command("run", "--", "eval", "m.onnx", *chosen).stdout)
    here = run_skerry("eval", "m.onnx", "--data=x.npy", "--truth=y.npy", "--json")
    assert there["top1"] == json.loads(here.stdout)["top1"]


def test_a_folder_is_an_input(lab, store):
    for name in ("a.npy", "[a].npy", ODD + ".npy"):
        np.save(store / name, np.zeros((1, 64), np.float32))
    done = lab_command("run", "--", "run", "m.onnx", f"file://{store}/")
    assert len(json.loads(done.stdout)["results"]) == 3


def test_a_fingerprint_follows_the_files(store):
    (store / "a").write_text("1")
    first = _buckets.version_of(f"file://{store}")
    assert _buckets.version_of(f"file://{store}") == first
    (store / "a").write_text("12")
    assert _buckets.version_of(f"file://{store}") != first


def test_bad_urls_are_refused_before_a_job_is_queued(lab, store):
    (store / "empty").mkdir()
    (store / "file").touch()
    for url, cause in {
        f"file://{store}/absent": "no such file or folder",
        f"file://{store}/fil?": "no such file or folder",
        f"file://{store}/empty": "holds no files",
        "s4://bucket/m.onnx": "no URL that fsspec knows",
    }.items():
        with pytest.raises(skerry.Error, match=cause):
            lab.submit(["bench", url])
    for name, cause in {"file": "is a file", "file/below": "Not a directory"}.items():
        with pytest.raises(skerry.Error, match=cause):
            lab.submit(BENCH, output=f"file://{store}/{name}")
    assert lab.list() == []


def test_a_name_cannot_lead_out_of_its_folder(tmp_path):
    import fsspec

    files = fsspec.filesystem("memory")
    files.pipe_file("/climbing/../out", b"1")
    with pytest.raises(skerry.Error, match="cannot be a file's path"):
        _buckets.download("memory://climbing", tmp_path / "in")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("scheme", "extra"), [("file", "buckets"), ("s3", "s3")])
def test_a_missing_extra_gives_the_command(monkeypatch, scheme, extra):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(skerry.Error, match=rf"pip install 'skerry\[{extra}\]'"):
        _buckets.listing(f"{scheme}://a/b")


def test_checkpoints_arrive_while_it_trains_and_outlast_a_failed_upload(lab, store):
    command = [PROGRAM, "lab", "run", "--output", f"file://{store}/run", "--", *ENDLESS]
    env = os.environ | {"TMPDIR": str(store)}
    with open(store / "log", "w") as log, subprocess.Popen(command, stderr=log, env=env) as child:
        try:
            wait_until((store / "run/checkpoint").exists)
            (store / "block").touch()
            wait_until(lambda: block(store))
        finally:
            child.terminate()
    assert child.returncode == 1
    (kept,) = store.glob("skerry-*")
    assert kept.name in (store / "log").read_text() and (kept / "files/checkpoint").exists()


def block(store):
    """Puts a file in the place of the output, which an upload may just have made again."""
    shutil.rmtree(store / "run", ignore_errors=True)
    try:
        return (store / "block").rename(store / "run")
    except OSError:
        return None


def test_a_job_whose_upload_fails_can_be_fetched(lab, store):
    first = lab.submit(ENDLESS)
    second = lab.submit([*training(), "--overwrite"], output=f"file://{store}/run")
    (store / "block").touch()
    assert block(store)
    lab.cancel(first)
    job = lab.wait(second)
    assert job.state == "failed" and "cannot write to" in job.error
    assert (lab.fetch(second, "fetched") / "model.onnx").exists()
