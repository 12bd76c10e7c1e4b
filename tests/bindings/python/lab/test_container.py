"""The Dockerfile's steps and entry point, in a chroot. No image is built."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest

import container_support
from cluster_support import S3, SECRET, private_network
from ssh_support import wait_until
from support import run_skerry
from train_support import blobs, command, mlp, weights_of

pytestmark = pytest.mark.full

STRANGER = "12345:54321"  # In no passwd file, and with no home


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    pytest.importorskip("s3fs", reason="`./dev test --full` runs this in an environment of its own")
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("needs root and debootstrap")
    folder = tmp_path_factory.mktemp("container")
    yield container_support.build(folder)
    shutil.rmtree(folder)


@pytest.fixture
def training(tmp_path):
    """A command whose files lie in `tmp_path`, which is to be mounted at /data."""
    words = command(tmp_path, mlp(), *blobs(600, 6))
    tmp_path.chmod(0o755)
    return [str(word).replace(str(tmp_path), "/data") for word in words] + ["--threads", "1"]


def unbroken(training, tmp_path, epochs):
    words = (word.replace("/data", str(tmp_path)) for word in training)
    run_skerry(*words, "--epochs", epochs, "-o", tmp_path / "unbroken")
    return weights_of(tmp_path / "unbroken/model.onnx")


def assert_same(weights, expected):
    assert weights.keys() == expected.keys()
    assert all((weights[name] == expected[name]).all() for name in expected)


def test_by_default_it_is_not_root_and_explains_itself(image):
    assert not image.settings["USER"].startswith(("0", "root"))
    assert b"--output" in subprocess.check_output(image.docker_run(env={}, mounts={}))


def test_it_uses_a_real_gpu_or_the_cpu_and_has_what_a_gpu_needs(image, training, tmp_path):
    def run(*words):
        line = image.docker_run("--", *words, env={}, mounts={"/data": tmp_path}, user=STRANGER)
        return subprocess.run(line, capture_output=True, text=True, check=True)

    bench = ["bench", training[1], "--runs=1"]
    assert "note: computing on" in run(*bench).stderr
    assert json.loads(run(*bench, "--backend=vulkan").stdout)["gpu_mac_share"] == 1
    assert list(image.root.glob("opt/skerry/lib/*/site-packages/nvidia/*/lib/libnvrtc.so*"))


def test_any_user_trains_into_a_mounted_folder(image, training, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    words = ["--output", "/out", "--", *training, "--epochs", 3]
    line = image.docker_run(*words, env={}, mounts={"/data": tmp_path, "/out": out}, user=STRANGER)
    refused = subprocess.run(line, capture_output=True, text=True)
    assert refused.returncode == 2 and "a folder that can be written" in refused.stderr
    out.chmod(0o777)
    assert len(json.loads(subprocess.check_output(line))["epochs"]) == 3
    assert (out / "model.onnx").stat().st_uid == 12345
    assert_same(weights_of(out / "model.onnx"), unbroken(training, tmp_path, 3))


def test_sigterm_leaves_a_checkpoint_in_the_bucket(image, training, tmp_path, tmp_path_factory):
    with private_network(), contextlib.closing(S3(tmp_path_factory.mktemp("s3"))) as s3:

        def line(*flags):
            words = ["--output", "s3://lab/run", "--", *training, "--resume", *flags]
            return image.docker_run(*words, env=s3.env, mounts={"/data": tmp_path}, user=STRANGER)

        log = tmp_path / "log"
        endless = line("--epochs", 10**7, "--checkpoint-seconds", 10**6)
        with open(log, "w") as file, subprocess.Popen(endless, stderr=file) as container:
            try:
                wait_until(lambda: "Epoch 2 of" in log.read_text() or container.poll() is not None)
            finally:
                container.terminate()
        assert container.returncode == 128 + signal.SIGTERM, log.read_text()
        epochs = len(json.loads(s3.files.cat_file("lab/run/report.json"))["epochs"]) + 3
        done = subprocess.run(line("--epochs", epochs), capture_output=True, text=True, check=True)
        assert f"Epoch {epochs} of" in done.stderr and "Epoch 1 of" not in done.stderr
        assert SECRET not in log.read_text() + done.stderr
        s3.files.get_file("lab/run/model.onnx", str(tmp_path / "model.onnx"))
    assert_same(weights_of(tmp_path / "model.onnx"), unbroken(training, tmp_path, epochs))
