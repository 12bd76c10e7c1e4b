"""Jobs from the command line and from Python: their records, their files, and what is refused."""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest

import skerry
from cli_support import json_of
from lab_support import BENCH, ENDLESS, ODD, lab_command, lab_fixture, training  # noqa: F401
from skerry.lab import Lab
from skerry.lab.queue import _records
from support import PROGRAM, run_skerry


def finish(lab, command, **options):
    """The names and contents of a successful job's files."""
    job = lab.wait(lab.submit(command, **options))
    assert job.state == "done", job.error
    folder = lab.fetch(job.id, f"fetched{job.id}")
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_job_from_the_command_line(lab):
    assert lab_command("submit", "--name", "a\x1b[2J'", "--", *training()).stdout == "1\n"
    assert "Epoch 2 of 2" in lab_command("logs", 1, "--follow").stdout
    assert lab_command("wait", 1).stdout == ""
    job = json.loads(lab_command("status", 1, "--json").stdout)
    assert (job["id"], job["state"], job["error"]) == (1, "done", None)
    assert (job["version"], job["folder"]) == (skerry.__version__, os.getcwd())
    assert job["command"][:4] == training()[:4]
    assert job["submitted"] <= job["started"] <= job["ended"]
    assert job["inputs"] == {
        name: hashlib.sha256(Path(name).read_bytes()).hexdigest()
        for name in ("m.onnx", "weights.bin", "x.npy", "y.npy")
    }
    assert json.loads(lab_command("list", "--json").stdout) == {"jobs": [job]}
    assert re.search(r"1 +done +local .* a\\x1b\[2J'\n", lab_command("list").stdout)
    assert job["inputs"]["x.npy"] in lab_command("status", 1).stdout

    lab_command("fetch", 1, "-o", ODD)
    run_skerry(*training(), "-o", "direct")
    assert sorted(os.listdir(ODD)) == sorted([*os.listdir("direct"), "log.txt", "result.json"])
    assert Path(ODD, "model.onnx").read_bytes() == Path("direct/model.onnx").read_bytes()


def test_a_failed_job_gives_its_reason(lab):
    id = lab.submit(["run", "m.onnx", "y.npy"])
    said = run_skerry("run", "m.onnx", "y.npy", status=1).stderr.removeprefix("error: ").strip()
    assert lab_command("wait", id, status=1).stderr == f"error: job {id} failed: {said}\n"
    assert (lab.status(id).state, lab.status(id).error) == ("failed", said)
    assert "\n".join(lab.logs(id)).count(said) == 1
    assert lab.cancel(id).state == "failed"
    assert os.listdir(lab.fetch(id, "out")) == ["log.txt"]


@pytest.mark.parametrize(
    ("command", "made"),
    [
        ("run m.onnx x=x.npy", "y.npy"),
        ("eval --truth y.npy --json --data x.npy m.onnx", "result.json"),
        ("inspect m.onnx --report page.html", "page.html"),
        ("quantize m.onnx --samples x.npy", "model.onnx"),
        ("quantize m.onnx --samples x.npy -oint8.onnx", "int8.onnx"),
        ("compile m.onnx --float --target c --output=firmware", "build/inference.h"),
        ("skerry targets", "result.json"),
    ],
)
def test_each_command_can_be_a_job(lab, command, made):
    files = finish(lab, command.split())
    assert files[made] and json.loads(files["result.json"]) and files["log.txt"]


def test_results_land_where_the_command_says_and_are_kept(lab):
    os.mkdir("out")
    np.save("out/older.npy", [1])
    command = ["run", "m.onnx", "x.npy", "-o", "out"]
    files = finish(lab, command, output="copy")
    assert set(files) == {"y.npy", "result.json", "log.txt"} == set(os.listdir("copy"))
    assert files["y.npy"] == Path("out/y.npy").read_bytes() == Path("copy/y.npy").read_bytes()
    assert json.loads(files["result.json"]) == json_of(*command)
    shutil.rmtree("out")
    assert (lab.fetch(1, "again") / "y.npy").read_bytes() == files["y.npy"]


def test_an_earlier_run_in_the_output_is_guarded(lab):
    first = finish(lab, training(), output="out")
    for flags, output in [([], "out"), (["-o", "out"], None), (["-o", "new"], "out")]:
        with pytest.raises(skerry.Error, match="out' holds a run already"):
            lab.submit([*training(3), *flags], output=output)
    assert Path("out/model.onnx").read_bytes() == first["model.onnx"]
    assert b"resuming after" in finish(lab, [*training(3), "--resume"], output="out")["log.txt"]


def test_resume_may_count_on_an_earlier_job(lab):
    os.mkdir("out")
    Path("out/report.json").touch()
    resume = [*training(3), "--resume", "-o", "out"]
    blocker = lab.submit(ENDLESS)
    with pytest.raises(skerry.Error, match="no checkpoint to resume"):
        lab.submit(resume)
    lab.submit([*training(), "--overwrite"], output="out")
    id = lab.submit(resume)
    lab.cancel(blocker)
    assert lab.wait(id).state == "done" and "resuming after" in "".join(lab.logs(id))


def test_qemu_takes_only_a_folder_for_a_cortex_m(lab):
    run_skerry("compile", "m.onnx", "--float", "--target", "c", "-o", "plain")
    with pytest.raises(skerry.Error, match="no board for the target 'c'"):
        lab.submit(["bench", "plain"], device="qemu")


def test_a_deleted_jobs_log_is_said_to_be_gone(lab):
    finish(lab, BENCH)
    shutil.rmtree(lab.home / "lab/jobs/1")
    assert "files of job 1 have been deleted" in lab_command("logs", 1, status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("submit", 2, "a command must follow --"),
        ("submit -- bench m.onnx --nope", 2, "did not expect '--nope'"),
        ("submit -- bench m.onnx --device rpi5", 2, "there is no device 'rpi5'"),
        ("submit -- bench absent.onnx", 1, "'absent.onnx' is not there"),
        ("status one", 2, "skerry lab status --help"),
        ("wait 7", 1, "there is no job 7"),
        ("run -- quantize m.onnx --samples x.npy", 2, "would be lost"),
    ],
)
def test_the_command_line_refuses(lab, words, status, said):
    done = lab_command(*words.split(), status=status)
    assert done.stderr.startswith("error: ") and said in done.stderr and not done.stdout
    assert not lab.home.exists()


@pytest.mark.parametrize(
    ("command", "options", "said"),
    [
        ("bench m.onnx", {}, "a list of words"),
        (["rm", "x.npy"], {}, "'rm' is not a command"),
        (["bench", None], {}, "texts, paths or numbers"),
        (["bench", "--help"], {}, "--help is no job"),
        (["bench", "m.onnx", "--runs"], {}, "--runs"),
        (["bench", "m.onnx", "--report", "x.npy"], {}, "ends in .html"),
        (["bench", "m.onnx", "/dev/null"], {}, "no plain file"),
        (["quantize", "m.onnx"], {}, "--samples is required"),
        (["inspect", "m.onnx"], {"device": "ssh:board"}, "only on the device local"),
        (training(), {"device": "qemu"}, "cannot train"),
        (BENCH, {"device": "ssh:-oProxyCommand=x"}, "a board is given as"),
        ([*BENCH, "--device", "qemu"], {"device": "local"}, "give one"),
        (BENCH, {"output": "x.npy/out"}, "a folder that can be written"),
        (BENCH, {"device": "qemu"}, "no compiled folder"),
        (["bench", "."], {}, "without a plan.json"),
        ([*training(), "-o", "x.npy/out"], {}, "is a file; give a folder"),
        ([*training(), "--resume", "--overwrite"], {}, "not both"),
        (BENCH, {"name": 5}, "name needs a text"),
    ],
)
def test_submit_refuses(lab, command, options, said):
    with pytest.raises(skerry.Error, match=said):
        lab.submit(command, **options)
    assert lab.list() == []


def test_changed_inputs_fail_the_job(lab):
    shutil.copytree(".", "copy")
    os.mkdir("data")
    shutil.copy("x.npy", "data")
    blocker, weights = lab.submit(ENDLESS), Path("copy/weights.bin")
    ids = {
        "data": lab.submit(["run", "m.onnx", "data"]),
        str(weights): lab.submit(["bench", "copy/m.onnx"]),
    }
    os.rename("data/x.npy", "data/z.npy")
    weights.write_bytes(weights.read_bytes()[::-1])
    with pytest.raises(skerry.Error, match="still queued"):
        lab.wait(ids["data"], timeout=0)
    with pytest.raises(skerry.Error, match="still queued"):
        lab.fetch(ids["data"], "early")
    lab.cancel(blocker)
    for place, id in ids.items():
        assert lab.wait(id).error.startswith(f"'{place}' has changed since")


def test_a_configs_data_counts_as_input(lab):
    os.mkdir("job")
    shutil.copy("x.npy", "job")
    parts = [r'{"input": {"train_file": "C:\\x.npy"},', '"output": {"train_file": "y.npy"}}']
    Path("job/config.json").write_text(" // A comment\n".join(parts), "utf-16")
    job = lab.status(lab.submit(["train", "m.onnx", "--config", "job/config.json"]))
    assert {"job/config.json", "job/x.npy", "y.npy"} < set(job.inputs)


def test_named_devices(lab):
    lab_command("devices", "add", "desk", "local")
    lab.add_device("rpi5", "ssh:pi@rpi5.local")
    saved = {"desk": "local", "rpi5": "ssh:pi@rpi5.local"}
    assert json.loads(lab_command("devices", "--json").stdout) == {"devices": saved}
    run_skerry(*BENCH, "--device", "desk")
    job = lab.wait(lab.submit([*BENCH, "--device", "desk"]))
    assert (job.state, job.device) == ("done", "desk")
    lab_command("devices", "remove", "desk")
    assert lab.devices() == {"rpi5": saved["rpi5"]}
    for name, address in [("local", "qemu"), ("a b", "qemu"), ("a", "pi"), ("a", "ssh:$(x)")]:
        with pytest.raises(skerry.Error, match=r"cannot name|a device is|a board is given"):
            lab.add_device(name, address)
    with pytest.raises(skerry.Error, match="no device is saved"):
        lab.remove_device("desk")
    for text, said in [("{", "damaged"), ('{"format_version": 2}', "newer")]:
        (lab.home / "devices.json").write_text(text)
        with pytest.raises(skerry.Error, match=said):
            lab.add_device("a", "local")
        assert (lab.home / "devices.json").read_text() == text


def test_the_database_has_a_version(lab, monkeypatch):
    finish(lab, BENCH)
    jobs, other = lab.list(), Lab("copy")
    (other.home / "lab").mkdir(parents=True)
    database = Path(shutil.copy(lab.home / "lab/jobs.db", other.home / "lab"))
    with monkeypatch.context() as patch:
        patch.setattr(_records, "MIGRATIONS", (*_records.MIGRATIONS, ["ALTER TABLE jobs ADD more"]))
        assert other.list() == jobs
    assert sqlite3.connect(database).execute("SELECT more FROM jobs").fetchall() == [(None,)]
    with pytest.raises(skerry.Error, match="from a newer Skerry"):
        other.submit(BENCH)
    database.write_text("no database, but long enough to be taken for one")
    with pytest.raises(skerry.Error, match=r"jobs\.db.*not a database"):
        other.list()


def test_a_new_database_spares_the_files_of_the_old(lab):
    (lab.home / "lab/jobs/5").mkdir(parents=True)
    assert lab.submit(BENCH) == 6


def test_run_needs_no_home(lab):
    done = lab_command("run", "--output", "out", "--", *training(), env={"HOME": "/nonexistent"})
    assert "Epoch 2 of 2" in done.stderr and not lab.home.exists()
    assert json.loads(done.stdout) == json.loads(Path("out/result.json").read_text())
    assert {"model.onnx", "log.txt"} < set(os.listdir("out"))


def test_run_keeps_results_that_it_cannot_deliver(lab):
    os.makedirs("out/result.json")
    os.mkdir("tmp")
    command = ["run", "--output", "out", "--", "quantize", "m.onnx", "--samples", "x.npy"]
    said = lab_command(*command, status=1, env={"TMPDIR": os.path.abspath("tmp")}).stderr
    (kept,) = Path("tmp").absolute().glob("*/files/model.onnx")
    assert f"files are in '{kept.parent}'" in said


def test_run_saves_a_checkpoint_when_it_is_stopped(lab):
    command = [PROGRAM, "lab", "run", "--output", "out", "--", *training(10**7)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        assert any("Epoch" in line for line in client.stderr)
        client.terminate()
        assert "--resume goes on" in client.stderr.read()
    assert client.returncode == -15 and Path("out/checkpoint").exists()
