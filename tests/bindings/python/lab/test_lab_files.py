"""What a job and `fetch` may replace, and what they must leave."""

import hashlib
import os
import shutil
from pathlib import Path

import onnx
import pytest

import skerry
from lab_support import ENDLESS, lab_command, lab_fixture, training  # noqa: F401
from skerry.lab.cluster import _shipment
from skerry.lab.job import _execute, _outputs, _task
from ssh_support import wait_until
from support import run_skerry

QUANTIZE = "quantize p/model.onnx --samples x.npy"


def contents(folder):
    return {str(p): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.fixture
def url(lab, tmp_path):
    """Of the working folder, whose own name would pass for a query."""
    (tmp_path / "store").symlink_to(os.getcwd())
    return f"file://{tmp_path}/store"


@pytest.fixture
def project(lab):
    """A folder of inputs that have the names of results."""
    os.mkdir("p")
    onnx.save(onnx.load("m.onnx"), "p/model.onnx")
    for name, copy in [("x.npy", "y.npy"), ("x.npy", "x.npy"), ("p/model.onnx", "model.qdq.onnx")]:
        shutil.copy(name, f"p/{copy}")
    Path("p/log.txt").write_text("a\nb\n")
    os.symlink("p", "link")
    os.symlink("p/model.onnx", "alias.onnx")
    return contents("p")


@pytest.mark.parametrize(
    ("command", "output", "lost"),
    [
        (QUANTIZE, "p", "p/model.onnx"),
        (QUANTIZE, "link", "p/model.onnx"),
        (QUANTIZE, "{}/p", "p/model.onnx"),
        (f"{QUANTIZE} -o other/model.onnx", "p", "p/model.onnx"),
        ("quantize alias.onnx --samples x.npy", "p", "alias.onnx"),
        ("quantize m.onnx --samples x.npy -o weights.bin", None, "weights.bin"),
        ("train p/model.onnx --data x.npy --truth y.npy -o own --overwrite", "p", "p/model.onnx"),
        ("run m.onnx p/y.npy", "p", "p/y.npy"),
        ("run m.onnx p -o own", "p", "p/y.npy"),
        ("run m.onnx x.npy --labels p/log.txt", "p", "p/log.txt"),
        ("compile p/model.qdq.onnx --float --target c -o own", "p", "p/model.qdq.onnx"),
    ],
)
def test_no_job_replaces_its_input(lab, project, url, command, output, lost):
    with pytest.raises(skerry.Error, match=f"would replace its input '{lost}'"):
        lab.submit(command.split(), output=output and output.format(url))
    assert lab.list() == [] and contents("p") == project


def test_run_spares_its_input_and_may_write_beside_it(lab, project):
    command = ["run", "--output", ".", "--", "quantize", "model.onnx", "--samples", "x.npy"]
    assert "replace its input" in lab_command(*command, cwd="p", status=1).stderr
    assert contents("p") == project
    for name in ("p/y.npy", "p/log.txt"):
        os.remove(name)
    lab_command("run", "--output", "p", "--", "run", "p/model.onnx", "p/x.npy")
    assert Path("p/y.npy").exists()


def test_a_link_made_after_submit_is_seen(lab, project):
    blocker, id = lab.submit(ENDLESS), lab.submit(QUANTIZE.split(), output="later")
    os.symlink("p", "later")
    lab.cancel(blocker)
    assert "replace its input" in lab.wait(id).error and contents("p") == project


def test_no_job_replaces_its_input_in_a_store(lab, project):
    files = pytest.importorskip("fsspec").filesystem("memory")
    files.pipe_file("/spared/p/model.onnx", project["p/model.onnx"])
    files.pipe_file("/spared/data/y.npy", project["p/y.npy"])
    quantize = ["quantize", "memory://spared/p/model.onnx", "--samples", "x.npy"]
    for command, output in [
        (quantize, "memory://spared/p/"),
        ([*quantize, "-o", quantize[1]], None),
        (["run", "m.onnx", "memory://spared/data"], "memory://spared/data"),
    ]:
        with pytest.raises(skerry.Error, match="would replace its input 'memory://spared/"):
            lab.submit(command, output=output)


def test_a_run_below_its_data_is_no_input(lab):
    files = pytest.importorskip("fsspec").filesystem("memory")
    files.pipe_file("/below/data/x.npy", Path("x.npy").read_bytes())
    files.pipe_file("/below/data/run/checkpoint", b"1")
    data, output = "memory://below/data", "memory://below/data/run"
    command = ["train", "m.onnx", "--data", data, "--truth", "y.npy", "--resume"]
    assert _task.make_task(command, None, output, None).output == output


def test_the_weights_that_a_url_names_are_spared(lab, url):
    onnx.save(onnx.load("m.onnx"), "e.onnx", save_as_external_data=True, location="model.onnx.data")
    before = contents(".")
    id = lab.submit(["quantize", f"{url}/e.onnx", "--samples", "x.npy"], output=url)
    assert "replace its input" in lab.wait(id).error and contents(".") == before


@pytest.mark.parametrize("target", ["c", "cortex-m4", "nvdla-small"])
def test_the_lab_knows_the_names_that_compile_writes(lab, target):
    run_skerry("compile", "m.onnx", "--samples", "x.npy", "--target", target, "-o", "out")
    assert all(map(_outputs.COMPILED.fullmatch, set(os.listdir("out")) - {".skerry-compiled"}))


def test_a_linked_models_weights_are_inputs(lab):
    os.mkdir("links")
    os.symlink("../m.onnx", "links/m.onnx")
    weights = Path("weights.bin").resolve()
    job = lab.wait(lab.submit(["bench", "links/m.onnx", "--runs", "1"]))
    assert job.state == "done", job.error
    assert job.inputs[str(weights)] == hashlib.sha256(weights.read_bytes()).hexdigest()

    Path("s.toml").write_text(
        'models = "links/m.onnx"\ndata = "x.npy"\ntruth = "y.npy"\n[bench]\nruns = 1'
    )
    (first,) = lab.sweep("s.toml", quiet=True)["rows"]
    weights.write_bytes(bytes(weights.stat().st_size))
    (second,) = lab.sweep("s.toml", quiet=True)["rows"]
    assert second["state"] == "done" and second["loss"] != first["loss"]


def test_a_linked_models_weights_reach_a_ray_node(lab, tmp_path):
    os.mkdir("links")
    os.symlink("../m.onnx", "links/m.onnx")
    task = _task.make_task(["run", "links/m.onnx", "x.npy"], None, None, None)
    shipment, node = _shipment.Shipment(task, tmp_path / "work"), tmp_path / "node"
    _execute.execute(_shipment.unpack(shipment.task, shipment.chunks(), node), node, print)
    run_skerry(*task.command, "-o", "here")
    assert (node / "files/y.npy").read_bytes() == Path("here/y.npy").read_bytes()


def test_fetch_replaces_other_contents_only_when_told(lab):
    first, second = (lab.wait(lab.submit(training(epochs))).id for epochs in (1, 2))
    before = contents(lab.fetch(first, "out"))
    assert lab_command("fetch", first, "-o", "out").stderr == ""
    said = lab_command("fetch", second, "-o", "out", status=1).stderr
    assert "model.onnx" in said and "--overwrite" in said and contents("out") == before
    assert lab_command("fetch", second, "-o", "out", "--overwrite").stderr == ""
    assert [*contents("out").values()] != [*before.values()]
    assert sorted(contents("out").values()) == sorted(contents(lab.fetch(second, "new")).values())

    failed = lab.wait(lab.submit(["run", "m.onnx", "y.npy"])).id
    before = contents("out")
    said = lab_command("fetch", failed, "-o", "out", "--overwrite", status=1).stderr
    assert "checkpoint, model.onnx, report.json from another job" in said
    assert contents("out") == before


def test_fetch_never_replaces_an_input(lab, project):
    id = lab.wait(lab.submit(QUANTIZE.split())).id
    for folder in ("p", "link"):
        with pytest.raises(skerry.Error, match=f"model.onnx' is an input of job {id}"):
            lab.fetch(id, folder, overwrite=True)
    assert contents("p") == project


def test_fetch_needs_no_flag_for_a_jobs_own_output(lab):
    id = lab.submit(ENDLESS, output="out")
    wait_until(Path("out/checkpoint").exists)
    lab.cancel(id)
    assert (lab.fetch(id, "out") / "log.txt").read_text().splitlines() == list(lab.logs(id))
