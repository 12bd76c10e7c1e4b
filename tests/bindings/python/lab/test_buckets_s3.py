"""Jobs against a real S3 server."""

import contextlib
import json
import signal
import socket
import subprocess
from pathlib import Path

import onnx
import pytest

import skerry
from cluster_support import KEY_ID, S3, SECRET, private_network, secrets_in
from examples.train_and_export.train import lenet
from lab_support import BENCH, ODD, lab_command, lab_fixture, training  # noqa: F401
from skerry.lab.buckets import _buckets, _store
from ssh_support import free_port, wait_until
from support import PROGRAM, run_skerry, shared_data

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with private_network(), contextlib.closing(S3(tmp_path_factory.mktemp("s3"))) as started:
        yield started


@pytest.fixture
def s3(server, lab, monkeypatch):
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    yield server.files
    assert secrets_in(lab.home) == []


def test_lenet_trains_into_a_bucket_while_its_log_is_followed(lab, s3):
    for file in shared_data("mnist").iterdir():
        s3.put_file(str(file), f"lab/mnist/{file.name}")
    onnx.save(lenet(), "lenet.onnx")
    images, labels = (f"s3://lab/mnist/%s-{n}-ubyte.gz" for n in ("images-idx3", "labels-idx1"))
    command = ["train", "lenet.onnx", "--data", images % "train", "--truth", labels % "train"]
    command += ["--mean", 0.1307, "--std", 0.3081, "--reinit", "--optimizer", "sgd"]
    command += ["--momentum", 0.5, "--batch-size", 64, "--epochs", 2]
    id = int(lab_command("submit", "--output", "s3://lab/lenet", "--", *command).stdout)
    lines = lab.logs(id, follow=True)
    seen = [(line, s3.exists("lab/lenet/model.onnx")) for line in lines]
    assert lab.status(id).state == "done", seen
    assert any("Epoch 1 of" in line and not is_there for line, is_there in seen), seen
    assert b"Epoch 2 of" in s3.cat_file("lab/lenet/log.txt")
    test = ["--data", images % "t10k", "--truth", labels % "t10k"]
    scores = json.loads(lab_command("run", "--", "eval", "s3://lab/lenet/model.onnx", *test).stdout)
    print(scores)
    assert scores["samples"] == 10000 and scores["top1"] > 0.95


def test_an_input_in_the_bucket_is_spared(lab, s3):
    s3.put_file("m.onnx", "lab/spared/model.onnx")
    command = ["quantize", "s3://lab/spared/model.onnx", "--samples", "x.npy"]
    with pytest.raises(skerry.Error, match="would replace its input"):
        lab.submit(command, output="s3a://lab/spared/")
    assert s3.cat_file("lab/spared/model.onnx") == Path("m.onnx").read_bytes()


def test_names_stay_text(s3, tmp_path):
    names = ["a", "[a]", "*", f"{ODD}/b c", "d::e", "%41+#"]
    for name in names:
        (tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "out" / name).write_text(name)
        _buckets.upload(tmp_path / "out" / name, f"s3://lab/[n]ames*/{name}")
    s3.pipe_file("lab/names/other", b"1")
    _buckets.download("s3://lab/[n]ames*", tmp_path / "in")
    files = (path for path in (tmp_path / "in").rglob("*") if path.is_file())
    found = {str(path.relative_to(tmp_path / "in")): path.read_text() for path in files}
    assert found == {name: name for name in names}


def test_a_missing_bucket_is_an_error_and_is_not_made(lab, s3):
    for words in (["--output", "s3://absent/run", "--", *BENCH], ["--", "bench", "s3://absent/m"]):
        assert "there is no bucket 'absent'" in lab_command("submit", *words, status=1).stderr
    assert s3.ls("") == ["lab"] and lab.list() == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": SECRET + "!"}, "access was refused"),
        ({"AWS_ACCESS_KEY_ID": "reader"}, "access was refused"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no usable credentials"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "no usable credentials"),
        ({"AWS_SESSION_TOKEN": SECRET + "\nline"}, "cannot write to"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:{}"}, "cannot be reached"),
    ],
)
def test_a_store_that_cannot_be_used_stops_the_job_at_once(lab, s3, monkeypatch, change, cause):
    for name, value in change.items():
        monkeypatch.setenv(name, value.format(free_port()))
    with pytest.raises(skerry.Error, match=cause) as caught:
        lab.submit(training(), output="s3://lab/never")
    assert SECRET not in str(caught.value) and KEY_ID not in str(caught.value)
    assert lab.list() == [] and not s3.exists("lab/never")


def test_a_server_that_never_answers(s3, monkeypatch):
    monkeypatch.setattr(_store, "_ANSWER_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(skerry.Error, match="cannot be reached"):
            _buckets.listing("s3://lab/run")


def test_credentials_come_from_their_file(lab, s3, tmp_path, monkeypatch):
    (tmp_path / ".aws").mkdir()
    text = f"[default]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
    (tmp_path / ".aws/credentials").write_text(text)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.delenv(name)
    assert lab.wait(lab.submit(BENCH, output="s3://lab/bench")).state == "done"
    assert "latency_ms" in json.loads(s3.cat_file("lab/bench/result.json"))


def test_a_killed_run_goes_on_from_its_bucket(lab, s3):
    run = ["run", "--output", "s3://lab/spot", "--"]
    endless = [*training(10**7), "--checkpoint-seconds", "0.1"]
    with subprocess.Popen([PROGRAM, "lab", *run, *endless], stderr=subprocess.DEVNULL) as child:
        try:
            wait_until(lambda: s3.exists("lab/spot/checkpoint"))
        finally:
            child.terminate()
    assert child.returncode == -signal.SIGTERM
    assert "holds a run already" in lab_command(*run, *training(), status=1).stderr
    epochs = len(json.loads(s3.cat_file("lab/spot/report.json"))["epochs"]) + 3
    log = lab_command(*run, *training(epochs), "--resume").stderr
    assert f"Epoch {epochs} of" in log and "Epoch 1 of" not in log
    run_skerry(*training(epochs), "-o", "unbroken")
    assert s3.cat_file("lab/spot/model.onnx") == Path("unbroken/model.onnx").read_bytes()
