"""`skerry lab sweep` and `Lab.sweep`."""

import csv
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import skerry
from cli_support import json_of
from compile_support import needs_qemu
from lab_support import lab_command, lab_fixture  # noqa: F401
from ssh_support import wait_until
from support import ARM_PROGRAM, PROGRAM, run_skerry

JUDGED = 'models = "m.onnx"\ndata = "x.npy"\ntruth = "y.npy"\n'
BRIEF = "[bench]\nruns = 2\n"
TRAIN = '[train]\ndata = "x.npy"\ntruth = "y.npy"\n'


def write(text, name="sweep.toml"):
    Path(name).write_text(text)
    return name


def verbs(jobs):
    return sorted(job.command[0] for job in jobs)


def page(folder="sweep-results"):
    return ElementTree.fromstring(Path(folder, "results.html").read_text().split("\n", 1)[1])


def plotted():
    """The rows in each plot, by its title's first word and last."""
    plots = {}
    for figure in page().iter("figure"):
        words = figure.find("figcaption/b").text.removesuffix(", logarithmic").split()
        rows = [int(point.get("href").removeprefix("#row-")) for point in figure.iter("a")]
        plots[f"{words[0]} {words[-1]}"] = sorted(rows)
    return plots


def test_rows_share_their_steps_and_agree_with_the_commands(lab, tmp_path):
    file = Path(write(f'{JUDGED}precisions = ["fp32", "INT8"]\n{BRIEF}{TRAIN}lr = [1e-4, 0.05]'))
    done = lab_command("sweep", file.absolute(), cwd=tmp_path)
    report = json.loads(Path("sweep-results/results.json").read_text())
    rows = report["rows"]
    assert report["format_version"] == 1
    assert [(row["settings"]["lr"], row["precision"], row["state"]) for row in rows] == [
        (lr, precision, "done") for lr in (1e-4, 0.05) for precision in ("fp32", "int8")
    ]
    assert verbs(lab.list()) == ["bench"] * 4 + ["eval"] * 4 + ["quantize"] * 2 + ["train"] * 2
    assert rows[0]["jobs"]["train"] == rows[1]["jobs"]["train"] != rows[2]["jobs"]["train"]
    assert "[12/12] Done: bench m lr=0.05 int8" in done.stderr

    data = ["--data", "x.npy", "--truth", "y.npy"]
    run_skerry("train", "m.onnx", *data, "--lr", 0.05, "-o", "alone")
    assert (
        Path("alone/model.onnx").read_bytes() == Path("sweep-results", rows[2]["path"]).read_bytes()
    )
    assert rows[0]["top1"] < 0.5 < 0.9 < rows[2]["top1"]
    with open("sweep-results/results.csv", newline="") as text:
        table = list(csv.DictReader(text))
    for row, cells, line in zip(rows, table, done.stdout.splitlines()[1:], strict=True):
        judged = json_of("eval", Path("sweep-results", row["path"]), *data)
        assert (row["top1"], row["loss"]) == (judged["top1"], judged["loss"])
        timed = json.loads(
            (lab.fetch(row["jobs"]["bench"], "job", overwrite=True) / "result.json").read_text()
        )
        assert row["latency_ms"] == timed["latency_ms"]["median"] == float(cells["latency_ms"])
        assert row["memory_bytes"] == timed["peak_memory_bytes"]
        assert float(cells["settings.lr"]) == row["settings"]["lr"]
        assert f"{row['top1']:.2%}" in line and row["precision"] in line
    assert plotted() == {"Measured latency": [1, 2, 3, 4], "Measured process": [1, 2, 3, 4]}
    heights = {
        point.get("href"): float(re.search(r"bottom:([\d.]+)%", point.get("style"))[1])
        for point in page().find(".//figure").iter("a")
    }
    assert 0 <= heights["#row-1"] < heights["#row-3"] <= 100


def test_a_second_run_redoes_only_what_changed(lab):
    def new_jobs(text):
        before = len(lab.list())
        report = lab.sweep(write(text), quiet=True)
        assert all(row["state"] == "done" for row in report["rows"])
        return verbs(lab.list()[before:]), report

    jobs, first = new_jobs(JUDGED + BRIEF)
    assert jobs == ["bench", "eval"]
    Path("x.npy").touch()
    assert new_jobs(JUDGED + BRIEF) == ([], first)
    np.save("y.npy", (np.load("y.npy") + 1) % 8)
    jobs, second = new_jobs(JUDGED + BRIEF)
    assert jobs == ["eval"] and second["rows"][0]["loss"] != first["rows"][0]["loss"]
    assert new_jobs(f"{JUDGED}{BRIEF}threads = 1")[0] == ["bench"]
    (-np.fromfile("weights.bin", np.float32)).tofile("weights.bin")
    assert new_jobs(JUDGED + BRIEF)[0] == ["bench", "eval"]
    for result in Path("sweep-results/steps").glob("eval-*/result.json"):
        result.write_text("{")
    assert new_jobs(JUDGED + BRIEF)[0] == ["eval"]


def test_an_interrupted_sweep_picks_up_its_jobs(lab):
    blocker = lab.submit(["bench", "m.onnx", "--seconds", "3000", "--threads", "1"])
    command = [PROGRAM, "lab", "sweep", write(JUDGED + BRIEF)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        try:
            wait_until(lambda: list(Path("sweep-results/steps").glob("*.json")))
            with pytest.raises(skerry.Error, match="another sweep is running"):
                lab.sweep("sweep.toml")
        finally:
            client.send_signal(signal.SIGINT)
        assert "run the sweep again" in client.stderr.read()
    assert client.returncode == -signal.SIGINT and not Path("sweep-results/results.json").exists()

    with subprocess.Popen([*command, "--json"], stdout=-1, stderr=-1, text=True) as client:
        try:
            assert any("Picking up job 2" in line for line in client.stderr)
        finally:
            lab.cancel(blocker)
        (row,) = json.loads(client.communicate()[0])["rows"]
    assert (row["state"], row["jobs"]) == ("done", {"eval": 2, "bench": 3})


def test_a_failed_row_gives_its_reason_and_is_tried_again(lab):
    Path("broken.onnx").write_bytes(b"not a model")
    write(f'models = ["broken.onnx", "m.onnx"]\nsamples = "x.npy"\nprecisions = "int8"\n{BRIEF}')
    done = lab_command("sweep", "sweep.toml", "-o", "out", status=1)
    bad, good = json.loads(Path("out/results.json").read_text())["rows"]
    assert (bad["state"], bad["latency_ms"], good["state"]) == ("failed", None, "done")
    assert bad["error"].startswith("quantize failed") and "broken.onnx" in bad["error"]
    assert bad["error"] in done.stdout and bad["error"] in "".join(page("out").itertext())
    assert good["top1"] is None and "accuracy is not measured" in done.stderr
    assert verbs(lab.list()) == ["bench", "quantize", "quantize"]
    assert lab.sweep("sweep.toml", "out")["rows"][0]["jobs"] == {"quantize": 4}


@needs_qemu
def test_figures_that_are_not_measured_say_so(lab):
    lab.add_device("m4", "qemu")
    lab.add_device("rpi5", "ssh:board")
    axes = 'targets = ["CMSIS-NN-DEFAULT", "tda4vm"]\ndevices = ["local", "m4", "rpi5"]\n'
    done = lab_command("sweep", write(f'{JUDGED}precisions = ["int8", "bf16"]\n{axes}'))
    report = json.loads(Path("sweep-results/results.json").read_text())
    assert [(r["target"], r["device"], r["timing"], r["memory"]) for r in report["rows"]] == [
        ("cortex-m4", "local", None, "planned"),
        ("cortex-m4", "m4", "instructions", "firmware"),
        ("tda4vm", "local", "estimated", "planned"),
    ]
    _, counted, estimated = report["rows"]
    assert counted["instructions"] > 64 * 8 / 4 and counted["latency_ms"] is None
    compiled = json.loads(Path("sweep-results", estimated["path"], "report.json").read_text())
    assert estimated["latency_ms"] == compiled["estimate"]["ms"]
    assert re.search(r"instructions.*\n.*s \(estimated\)", done.stdout)
    assert plotted() == {
        "Estimated model": [3],
        "Instructions time": [2],
        "RAM planned": [1, 3],
        "RAM QEMU": [2],
    }
    for left_out in ("bf16 for cortex-m4", "tda4vm on boards", "QEMU with anything but"):
        assert any(note.startswith(f"Left out: {left_out}") for note in report["notes"])
    assert verbs(lab.list()) == ["bench", "compile", "compile", "eval", "eval"]


def test_training_and_timing_on_a_board(board, lab):
    lab.add_device("rpi5", board.device)
    text = f'{JUDGED}devices = "rpi5"\n{BRIEF}{TRAIN}device = "rpi5"\nepochs = 1'
    (row,) = lab.sweep(write(text))["rows"]
    assert (row["state"], row["timing"], row["samples"]) == ("done", "measured", 600)
    for id in row["jobs"].values():
        result = json.loads((lab.fetch(id, f"job{id}") / "result.json").read_text())
        assert result["board"]["device"] == "rpi5"
    assert len(row["jobs"]) == 3 and not board.processes()


@pytest.mark.skipif(not ARM_PROGRAM.exists(), reason="needs the cross build of `./dev test`")
def test_an_emulated_board_is_labelled_and_not_plotted(board, lab):
    done = lab_command("sweep", write(f'{JUDGED}devices = ["ssh:board/aarch64", "local"]\n{BRIEF}'))
    assert [line.count("(emulated)") for line in done.stdout.splitlines()] == [0, 2, 0]
    assert plotted() == {"Measured latency": [2], "Measured process": [2]}


def test_a_model_is_named_after_its_file(lab):
    for folder in ("sweeps", "a", "b"):
        Path(folder).mkdir()
        Path(folder, "net.onnx").symlink_to("../m.onnx")
    models = 'models = ["../m.onnx", "../a/net.onnx", "../b/net.onnx"]\n'
    rows = lab.sweep(write(models + BRIEF, "sweeps/s.toml"))["rows"]
    assert [row["model"] for row in rows] == ["m", "../a/net.onnx", "../b/net.onnx"]


def test_names_stay_text_in_a_page_like_the_programs(lab):
    name = '=HYPERLINK("x")\'><script>alert(1)</script>'
    models = [{"path": "m.onnx", "name": name}]
    sweep = {"models": models, "data": "x.npy", "truth": "y.npy", "bench": {"runs": 1}}
    done = lab_command("sweep", write(json.dumps(sweep), "<b>\x1b.json"), "-o", "out")
    assert name in done.stdout and "\x1b" not in done.stdout + done.stderr
    with open("out/results.csv", newline="") as text:
        assert next(csv.DictReader(text))["model"] == "'" + name
    assert name in ["".join(cell.itertext()) for cell in page("out").iter("td")]
    assert name in page("out").find(".//figure//a").get("title")
    assert page("out").find(".//h1").text == "<b>\\x1b.json"
    html = Path("out/results.html").read_text()
    assert not re.search(r"<script|src=|url\(|href='[^#]", html)
    run_skerry("eval", "m.onnx", "--data", "x.npy", "--truth", "y.npy", "--report", "own.html")
    colours = [re.findall(r"--\w+: #\w+", text) for text in (html, Path("own.html").read_text())]
    assert colours[0] and colours[0] == colours[1]


@pytest.mark.full
def test_models_with_data_of_their_own_in_yaml_from_windows(lab):
    Path("sub").mkdir()
    np.save("sub/few.npy", np.load("x.npy")[:7])
    np.save("sub/few_y.npy", np.load("y.npy")[:7])
    skerry.quantize("m.onnx", "x.npy", "q.onnx")
    shutil.copy("q.onnx", "sub/q.onnx")
    text = """models:
  - q.onnx
  - {path: sub\\q.onnx, data: x=sub\\few.npy, truth: sub\\few_y.npy}
data: x.npy
truth: y.npy
Precisions: [fp32, int8]
bench: {runs: 1}
quantize: {max-samples: 5}
"""
    Path("sweep.YML").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    report = lab.sweep("sweep.YML")
    rows = [(row["precision"], row["samples"]) for row in report["rows"]]
    assert rows == [("as given", 600), ("as given", 7)]
    assert "The setting max_samples applies to no row." in report["notes"]
    assert verbs(lab.list()) == ["bench", "eval", "eval"]  # The two files are the same


@pytest.mark.full
def test_a_setting_multiplies_only_the_rows_that_it_applies_to(lab):
    settings = 'optimizer = ["adamw", "sgd"]\nmomentum = [0, 0.9]\nepochs = 1'
    rows = lab.sweep(write(f'models = "m.onnx"\n{BRIEF}{TRAIN}{settings}'))["rows"]
    assert [row["settings"] for row in rows] == [
        {"optimizer": "adamw"},
        {"optimizer": "sgd", "momentum": 0},
        {"optimizer": "sgd", "momentum": 0.9},
    ]
    trained = [onnx.load(Path("sweep-results", row["path"])).SerializeToString() for row in rows]
    assert len(set(trained)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no model"),
        ("models = []", "'models' is empty"),
        ("models = [", "not valid TOML"),
        ('models = "m.onx"', "not there; did you mean 'm.onnx'"),
        ('models = "a\\b.onnx"', "write / for"),
        (JUDGED + "format_version = 2", "this Skerry reads 1"),
        (JUDGED + 'precision = "int8"', "did you mean 'precisions'"),
        (JUDGED + 'precisions = "in8"', "did you mean 'int8'"),
        (JUDGED + 'targets = "cortex-n4"', "did you mean 'cortex-m4'"),
        (JUDGED + 'devices = "locl"', "devices add.*Did you mean 'local'"),
        (JUDGED + 'devices = "ssh:"', "a board is given as"),
        (JUDGED + 'devices = "qemu"', "no combination.*QEMU"),
        (JUDGED + "epochs = 3", r"move it to \[train\]"),
        (JUDGED + BRIEF + 'devices = "local"', "above the first section"),
        (JUDGED + "[train]\nepochs = 3", r"\[train\] needs data"),
        (JUDGED + TRAIN + "epoch = 3", "did you mean 'epochs'"),
        (JUDGED + TRAIN + "batch_size = [8, 0]", "batch_size needs a whole number"),
        (JUDGED + TRAIN + 'optimizer = "adam"', "did you mean 'adamw'"),
        (JUDGED + TRAIN + 'reinit = "no"', "true or false"),
        (JUDGED + TRAIN + "lr = [[1]]", "takes text or a number"),
        (JUDGED + TRAIN + "clip = inf", "a finite number"),
        (JUDGED + TRAIN + 'device = "qemu"', "cannot train"),
        (JUDGED + TRAIN + f"seed = {[*range(101)]}\nepochs = {[*range(100)]}", "10,100 combin"),
        ('models = "m.onnx"\nprecisions = "int8"', "samples = "),
        ('models = "m.onnx"\ntruth = "y.npy"', "but no 'data'"),
        ('models = ["m.onnx", {path = "m.onnx", bgr = true}]', "two models are called 'm'"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_file_starts_no_job(lab, text, message):
    with pytest.raises(skerry.Error, match=message) as error:
        lab.sweep(write(text))
    assert "sweep.toml" in str(error.value)
    assert not lab.list() and not Path("sweep-results").exists()


def test_other_mistakes(lab):
    for file, message in [
        ("absent.toml", "cannot read 'absent.toml'"),
        ("m.onnx", "ends in .toml"),
        (write("models: a\nmodels: b", "twice.yaml"), "'models' twice"),
        (write("[1]", "list.json"), "should hold keys"),
    ]:
        with pytest.raises(skerry.Error, match=message):
            lab.sweep(file)
    with pytest.raises(skerry.Error, match="Not a directory"):
        lab.sweep(write(JUDGED), "x.npy")
    assert "FILE" in lab_command("sweep", status=2).stderr
    assert not lab.list()


def test_inputs_may_be_urls(lab):
    pytest.importorskip("fsspec")
    text = JUDGED.replace('"x.npy"', json.dumps(f"x=file://{lab.home.parent}/far.npy")) + BRIEF
    shutil.copy("x.npy", lab.home.parent / "far.npy")
    (row,) = lab.sweep(write(text))["rows"]
    assert (row["error"], row["samples"]) == (None, 600)
    assert lab.sweep("sweep.toml")["rows"] == [row]
