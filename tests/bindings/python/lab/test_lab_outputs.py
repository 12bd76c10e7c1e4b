"""Jobs that share an output with each other, or with a user."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import skerry
from crash_support import visible
from lab_support import BENCH, ENDLESS, lab_command, lab_fixture, training  # noqa: F401
from skerry.lab.cluster import _ray, _shipment
from skerry.lab.job import _execute, _task
from ssh_support import wait_until
from support import PROGRAM, run_skerry

COMPILE = ["compile", "m.onnx", "--samples", "x.npy", "--max-samples", "8", "--target"]
DIVERGING = [*training(5), "--optimizer=sgd", "--lr=1e30", "--weight-decay=1", "--overwrite"]


@pytest.fixture(params=["folder", "URL"])
def output(request, lab, tmp_path):
    """It leads to `tmp_path / "out"`."""
    if request.param == "folder":
        return str(tmp_path / "out")
    pytest.importorskip("fsspec")
    return f"file://{tmp_path}/out"


def done(lab, command, output):
    job = lab.wait(lab.submit(command, output=output))
    assert job.state == "done", job.error


def test_a_second_job_with_the_same_output_is_refused(lab, output):
    blocker, first = lab.submit(ENDLESS), lab.submit(BENCH, output=output)
    with pytest.raises(skerry.Error, match=f"is the output of job {first}"):
        lab.submit(BENCH, output=output + "/")
    lab.cancel(blocker)
    lab.wait(first)
    done(lab, BENCH, output)


def test_so_is_one_that_no_lab_knows_of(lab, output, tmp_path):
    command = [PROGRAM, "lab", "run", "--output", output, "--", *ENDLESS]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        try:
            wait_until((tmp_path / "out/checkpoint").exists)
            second = lab_command("run", "--output", output, "--", *BENCH, status=1)
        finally:
            first.terminate()
    assert "is the output of another job" in second.stderr


def test_a_store_without_locks_tells_a_live_job_from_a_dead_one(tmp_path, monkeypatch):
    files = pytest.importorskip("fsspec").filesystem("memory")
    from skerry.lab.buckets import _claim

    url = "memory://claimed"
    monkeypatch.setattr(_claim, "HEARTBEAT_SECONDS", 0.01)
    with (
        _claim.claiming(url, tmp_path / "first"),
        pytest.raises(skerry.Error, match="is the output of another job"),
        _claim.claiming(url, tmp_path / "second"),
    ):
        pass
    files.pipe_file("/claimed/.skerry-job-dead", b"1")
    monkeypatch.setattr(_claim, "SILENT_SECONDS", 0.05)
    with _claim.claiming(url, tmp_path / "second"):
        assert not files.exists("/claimed/.skerry-job-dead")
    assert files.find("/claimed") == []


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (BENCH, "log.txt"),
        (BENCH, "result.json"),
        (["quantize", "m.onnx", "--samples", "x.npy", "--max-samples", "8"], "model.onnx"),
        (["run", "m.onnx", "x.npy"], "y.npy"),
    ],
)
def test_a_users_file_in_the_output_is_kept(lab, output, tmp_path, command, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    assert "would be lost" in lab.wait(lab.submit(command, output=output)).error
    assert visible(tmp_path / "out") == {name: b"mine"}


def test_a_later_job_replaces_the_whole_result_but_no_edit(lab, output, tmp_path):
    done(lab, [*COMPILE, "nvdla-small"], output)
    done(lab, [*COMPILE, "c"], output)
    run_skerry(*COMPILE, "c", "-o", "here")
    assert visible(tmp_path / "out").keys() == {*visible("here"), "log.txt", "result.json"}
    (tmp_path / "out/build/inference.cpp").write_text("mine")
    before = visible(tmp_path / "out")
    assert "would be lost" in lab.wait(lab.submit([*COMPILE, "c"], output=output)).error
    assert visible(tmp_path / "out") == before


def test_a_job_that_diverges_at_once_replaces_no_run(lab, output, tmp_path):
    done(lab, training(1), output)
    before = visible(tmp_path / "out")
    assert "became" in lab.wait(lab.submit(DIVERGING, output=output)).error
    for name in ("checkpoint", "model.onnx", "report.json"):
        assert (tmp_path / "out" / name).read_bytes() == before[name]


def test_a_sweep_keeps_a_users_table(lab):
    Path("s.toml").write_text('models = "m.onnx"\ndata = "x.npy"\ntruth = "y.npy"')
    os.mkdir("s-results")
    Path("s-results/results.csv").write_text("mine")
    with pytest.raises(skerry.Error, match="would be lost"):
        lab.sweep("s.toml", quiet=True)


def test_results_from_a_ray_node_follow_the_same_rules(lab, tmp_path):
    run_skerry(*COMPILE, "nvdla-small", "-o", "out")
    Path("out/graph.svg").write_text("mine")
    task = _task.make_task([*COMPILE, "c", "-o", "out"], None, None, None)
    shipment, node = _shipment.Shipment(task, tmp_path / "work"), tmp_path / "node"
    _execute.execute(_shipment.unpack(shipment.task, shipment.chunks(), node), node, print)
    results = visible(node / "files")
    shipment.receive(results, print)
    del results["result.json"]
    assert visible("out") == results | {"graph.svg": b"mine"}


def test_ray_client_is_given_skerrys_patience(lab, tmp_path, monkeypatch):
    """A stand-in for the driver reports the setting that Ray Client reads."""
    script = (
        "import json, os;"
        "print(json.dumps({'error': os.environ.get('RAY_CLIENT_RECONNECT_GRACE_PERIOD', '30')}))"
    )
    monkeypatch.setattr(_ray, "check", lambda _: None)
    monkeypatch.setattr(_ray, "python_command", lambda *_: [sys.executable, "-c", script])
    monkeypatch.setenv("SKERRY_RAY_TIMEOUT", "600")
    with pytest.raises(skerry.Error, match=r"^600$"):
        _ray.execute("auto", _task.make_task(BENCH, None, None, None), tmp_path, print)
