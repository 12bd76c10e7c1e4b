"""Jobs on a real Ray cluster: a head and two workers, which cannot see the tests' folders."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import skerry
from cluster_support import S3, Cluster, private_network, secrets_in
from lab_support import (
    BENCH,
    ENDLESS,
    kill,
    lab_command,
    lab_fixture,  # noqa: F401
    log_of,
    training,
    wait_for_log,
)
from ssh_support import free_port, wait_until
from support import PROGRAM, run_skerry

full = pytest.mark.full


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    pytest.importorskip("ray", reason="`./dev test --full` runs this in an environment of its own")
    with (
        private_network(),
        contextlib.closing(S3(tmp_path_factory.mktemp("s3"))) as s3,
        Cluster.started(tmp_path_factory.getbasetemp(), s3.env) as cluster,
    ):
        yield cluster, s3


@pytest.fixture
def cluster(servers, lab, monkeypatch):
    cluster, s3 = servers
    for name, value in (cluster.env | s3.env).items():
        monkeypatch.setenv(name, value)
    for name in {"one", "two"} - set(cluster.nodes):
        cluster.add_worker(name)
    yield cluster
    assert secrets_in(lab.home) == []


def done(lab, id):
    job = lab.wait(id, timeout=300)
    assert job.state == "done", log_of(lab, id)
    return lab.fetch(id, f"job-{id}")


def failure(lab, id):
    job = lab.wait(id, timeout=300)
    assert job.state == "failed", log_of(lab, id)
    return job.error


def checkpoint_of(lab, id):
    return lab.home / f"lab/jobs/{id}/files/checkpoint"


def test_a_bad_address_or_a_missing_extra_is_refused_at_once(lab, monkeypatch):
    for address in ("local", "head", "http://head:8265", "head:99999"):
        with pytest.raises(skerry.Error, match=r"needs ray://HOST\[:PORT\]"):
            lab.submit(BENCH, ray=address)
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(skerry.Error, match=r"pip install 'skerry\[ray\]'"):
        lab.submit(BENCH, ray="auto")
    assert lab.list() == []


@full
def test_results_land_where_a_run_here_puts_them(lab, cluster):
    Path("many/sub").mkdir(parents=True)
    for name in ("a", "sub/b"):
        np.save(f"many/{name}.npy", np.load("x.npy")[:1])
    np.save("large.npy", np.tile(np.load("x.npy"), (300, 1)))  # Takes two chunks
    np.save("truth.npy", np.tile(np.load("y.npy"), 300))
    model, again = Path("m.onnx").absolute(), f"../{Path.cwd().name}"
    commands = [
        ["run", model, f"{again}/many", "--top", "1"],
        ["eval", "m.onnx", "--data", f"x={Path('large.npy').absolute()}", "--truth", "truth.npy"],
        ["quantize", "m.onnx", "--samples", "x.npy", "-o", "new/q.onnx"],
        [*training(), "-o", "trained", "--report", "page.html"],
    ]
    addresses = [cluster.address, cluster.client_address] * 2
    ids = [lab.submit(c, ray=address) for c, address in zip(commands, addresses, strict=True)]
    ran, judged, *_ = (json.loads((done(lab, id) / "result.json").read_text()) for id in ids)
    assert "Epoch 2 of 2" in log_of(lab, ids[3]) and Path("page.html").exists()

    here = json.loads(run_skerry(*commands[0], "--json").stdout)["results"]
    assert [row["top"] for row in ran["results"]] == [row["top"] for row in here]
    assert ran["results"][0]["input"] == str(Path("many/a.npy").absolute())
    here = json.loads(run_skerry(*commands[1], "--json").stdout)
    assert (judged["samples"], judged["top1"]) == (180000, here["top1"])
    run_skerry(*commands[2][:-1], "q.onnx")
    assert Path("new/q.onnx").read_bytes() == Path("q.onnx").read_bytes()
    run_skerry(*training(), "-o", "here")
    assert Path("trained/model.onnx").read_bytes() == Path("here/model.onnx").read_bytes()
    with pytest.raises(skerry.Error, match="holds a run already; give --resume"):
        lab.submit(commands[3], ray=cluster.address)


@full
def test_a_node_reads_its_inputs_from_the_bucket(lab, cluster, servers):
    s3 = servers[1].files
    s3.put_file("x.npy", "lab/x.npy")
    command = ["train", "m.onnx", "--data", "s3://lab/x.npy", "--truth", "y.npy", "--epochs", 2]
    lab_command("run", "--ray", cluster.address, "--output", "s3://lab/ray", "--", *command)
    run_skerry(*training(), "-o", "here")
    assert s3.cat_file("lab/ray/model.onnx") == Path("here/model.onnx").read_bytes()


@full
def test_a_job_outlasts_a_failed_start_of_its_server_on_the_head(lab, cluster):
    def servers_of_clients():
        found = cluster.processes("head").items()
        return {process for process, line in found if "--mode=specific-server" in " ".join(line)}

    earlier = servers_of_clients()
    id = lab.submit(BENCH, ray=cluster.client_address)
    for process in wait_until(lambda: servers_of_clients() - earlier):
        os.kill(process, signal.SIGKILL)
    done(lab, id)


@full
def test_training_outlasts_its_node_and_its_runner(lab, cluster):
    np.save("x.npy", np.tile(np.load("x.npy"), (50, 1)))
    np.save("y.npy", np.tile(np.load("y.npy"), 50))
    command = [*training(150), "--batch-size", "2", "--checkpoint-seconds", "0.1"]
    id = lab.submit([*command, "--overwrite"], ray=cluster.client_address)
    wait_for_log(lab, id, "Epoch 3 of")
    wait_until(checkpoint_of(lab, id).exists)
    (node,) = cluster.running("train")
    cluster.kill(node)
    wait_for_log(lab, id, "node was lost; it goes on from the last checkpoint")
    wait_until(lambda: "Epoch" in log_of(lab, id).partition("node was lost")[2])
    kill(lab, "_runner")
    files = done(lab, id)
    log = log_of(lab, id)
    assert log.count("Epoch 1 of") == 1 and "a new one takes it on" in log
    run_skerry(*command, "--threads", 1, "-o", "unbroken")
    assert (files / "model.onnx").read_bytes() == Path("unbroken/model.onnx").read_bytes()
    assert len(json.loads((files / "report.json").read_text())["epochs"]) == 150
    assert [job.id for job in lab.list()] == [id]
    wait_until(lambda: not cluster.running("train"))


@full
def test_jobs_run_side_by_side_but_a_benchmark_has_a_node_to_itself(lab, cluster):
    endless = [*training(10**7), "--checkpoint-seconds", "1e6"]
    first = lab.submit([*endless, "--threads", 2], ray=cluster.address)
    wait_for_log(lab, first, "Epoch 2 of")
    second = lab.submit(endless, ray=cluster.address)
    wait_for_log(lab, second, "Epoch 2 of")
    assert sorted(cluster.running("train")) == ["one", "two"]

    # One CPU is free. A job that comes later takes it, while the benchmarks wait.
    waiting = [lab.submit([*BENCH, "--threads", 1], ray=cluster.address) for _ in range(2)]
    for id in waiting:
        wait_for_log(lab, id, "Ray has the job")
    done(lab, lab.submit(["inspect", "m.onnx"], ray=cluster.address))
    assert not any("attempt" in log_of(lab, id) for id in waiting)
    assert lab.cancel(waiting[0]).state == "cancelled"
    for id in (second, first):
        assert lab.cancel(id).state == "cancelled"
        assert checkpoint_of(lab, id).exists()
    assert cluster.running("train") == []
    assert "latency_ms" in json.loads((done(lab, waiting[1]) / "result.json").read_text())


@full
@pytest.mark.parametrize("way", ["address", "client_address"])
def test_a_killed_client_leaves_no_process(lab, cluster, way):
    command = [PROGRAM, "lab", "run", "--ray", getattr(cluster, way), "-o", "out", "--", *ENDLESS]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as client:
        try:
            wait_until(Path("out/checkpoint").exists)
            assert cluster.running("train")
        finally:
            client.send_signal(signal.SIGKILL)
    wait_until(lambda: not cluster.running("train"))


@full
def test_a_sweep(lab, cluster):
    Path("s.toml").write_text(
        'models = "m.onnx"\ndata = "x.npy"\ntruth = "y.npy"\n[bench]\nruns = 2\n'
        '[train]\ndata = "x.npy"\ntruth = "y.npy"\nlr = [1e-4, 0.05]\n'
    )
    rows = lab.sweep("s.toml", ray=cluster.address)["rows"]
    assert [row["state"] for row in rows] == ["done", "done"], rows
    assert rows[0]["top1"] < 0.5 < 0.9 < rows[1]["top1"]
    assert ["is on the node" in log_of(lab, job.id) for job in lab.list()] == [True] * 6


@full
def test_what_cannot_run_fails_with_the_reason(lab, cluster, monkeypatch):
    nobody = f"127.0.0.1:{free_port()}"
    assert "cannot reach the Ray cluster" in failure(lab, lab.submit(BENCH, ray=nobody))
    error = failure(lab, lab.submit(["bench", Path("x.npy").absolute()], ray=cluster.address))
    assert str(Path("x.npy").absolute()) in error and "mirror" not in error
    monkeypatch.setenv("SKERRY_RAY_TIMEOUT", "20")
    error = failure(lab, lab.submit([*BENCH, "--threads", 3], ray=cluster.address))
    assert re.search("needs 3 CPUs, but .* more than 2; lower --threads", error)


@full
def test_a_job_with_a_gpu_back_end_reserves_a_gpu(lab, cluster, software_gpu, monkeypatch):
    def submit(backend):
        return lab.submit([*BENCH, "--backend", backend], ray=cluster.address)

    monkeypatch.setenv("SKERRY_RAY_TIMEOUT", "20")
    lacking, content = submit("vulkan"), submit("auto")
    assert "needs a GPU" in failure(lab, lacking)
    assert done(lab, content) and "of its GPUs" not in log_of(lab, content)
    # Ray counts the numbers in this variable. No machine has that GPU, so lavapipe stays alone.
    cluster.add_worker("with-gpu", cpus=1, gpus=1, CUDA_VISIBLE_DEVICES="99")
    try:
        for backend, used in (("vulkan", "vulkan"), ("auto", "cpu")):
            result = json.loads((done(lab, id := submit(backend)) / "result.json").read_text())
            assert (result["backend"], result["threads"]) == (used, 1)
            assert "one of its GPUs" in log_of(lab, id)
    finally:
        cluster.kill("with-gpu")


@full
@pytest.mark.parametrize("version", [None, "0.0.1"])
def test_a_node_without_this_version_says_so(lab, cluster, version):
    packages = cluster.folder / f"packages-{version}"
    packages.mkdir()
    if version:
        (packages / "skerry.py").write_text(f"__version__ = {version!r}")
    cluster.add_worker("large", cpus=3, PYTHONPATH=str(packages))
    try:
        error = failure(lab, lab.submit([*BENCH, "--threads", 3], ray=cluster.address))
    finally:
        cluster.kill("large")
    assert (f"has Skerry {version};" if version else "has no Skerry") in error


@full
def test_the_cluster_dies(lab, cluster, monkeypatch):
    """This one comes last, since it takes the module's cluster with it."""
    monkeypatch.setenv("SKERRY_RAY_TIMEOUT", "20")
    ids = [lab.submit(ENDLESS, ray=at) for at in (cluster.address, cluster.client_address)]
    wait_until(lambda: all(checkpoint_of(lab, id).exists() for id in ids))
    cluster.kill("head")
    for id in ids:
        assert "lost the Ray cluster" in failure(lab, id)
        assert checkpoint_of(lab, id).exists()
    wait_until(lambda: not cluster.running("train"), seconds=180)
