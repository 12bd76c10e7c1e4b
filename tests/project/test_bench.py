"""The benchmark's machinery. Nothing here depends on how fast an engine is."""

import dataclasses
import hashlib
import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper

from bench import BenchError, chart, convert, models, report, shared, suite
from bench.__main__ import main
from bench.agreement import QUANTIZED_NEEDS, Agreement, agreement_db, chaotic_needs, outvoted
from bench.cases import parse_cases
from bench.engines import PEERS, OnnxRuntime, Skerry
from bench.measure import Setup, measure
from bench.results import Result, Timing, geometric_mean
from support import ROOT, make_model, shared_data

QUICK = ["--rounds", "2", "--seconds", "0"]


class Drifting(OnnxRuntime):
    """Right on its first run, and then off by one part in a thousand, which is 60 dB."""

    name = "Drifting"
    reads = 0

    def outputs(self):
        self.reads += 1
        return [output * (1.001 if self.reads > 1 else 1) for output in super().outputs()]


class Louder(OnnxRuntime):
    name = "Louder"

    def outputs(self):
        return [output * 1.25 for output in super().outputs()]


class Capped(OnnxRuntime):
    """Fails, to tell what its environment holds."""

    isa_caps = Skerry.isa_caps

    def run(self):
        raise ValueError(os.environ.get("SKERRY_ISA"))


class Refusing(OnnxRuntime):
    name = "Refusing"

    def __init__(self, case, threads):
        if case.name == "tiny":
            raise ValueError("no such operator")
        super().__init__(case, threads)


class Dying(OnnxRuntime):
    name = "Dying"

    def run(self):
        os._exit(7)


class Spinning(OnnxRuntime):
    """Logs each run, and leaves a thread busy for a while after it, which logs its own end."""

    def __init__(self, case, threads):
        super().__init__(case, threads)
        self.log = case.path.with_name("log")

    def note(self):
        with self.log.open("a") as log:
            log.write(f"{os.getpid()}\n")

    def spin(self):
        hashlib.pbkdf2_hmac("sha256", b"", b"", 100_000)  # Busy outside the GIL, like an engine.
        self.note()

    def run(self):
        self.note()
        threading.Thread(target=self.spin).start()
        super().run()


@pytest.fixture
def model(tmp_path):
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("Relu", ["c"], ["y"])]
    weights = {"w": np.random.default_rng(0).standard_normal((4, 3, 3, 3), np.float32)}
    feeds = {"x": np.zeros((1, 3, 8, 8), np.float32)}
    path = tmp_path / "tiny.onnx"
    onnx.save(make_model(nodes, feeds, weights, shapes={"x": ["n", 3, "h", 8]}), path)
    return [str(path), "x=1x3x8x8"]


def measured(model, *engines, **settings):
    (result,) = measure(parse_cases(model, 1), Setup(engines, **settings), rounds=2, seconds=0)
    return result


def made_up(ours, *peers, model="model", rivals=("0", "1")):
    timings = [Timing(str(index), "1", rounds) for index, rounds in enumerate(peers)]
    return Result(model, Timing("Skerry", "1", ours), timings, rivals)


def test_runs_both_engines_and_writes_json(model, tmp_path):
    import skerry

    output = tmp_path / "results.json"
    options = ["--engines", "onnxruntime", "--threads", "1,2", "--json", output]
    done = subprocess.run(
        [sys.executable, "-m", "bench", *model, *QUICK, *options],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": str(Path(skerry.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    document = json.loads(output.read_text())
    assert document["versions"]["Skerry"] == skerry.__version__
    assert document["machine"]["cpu"] in done.stdout
    assert [table["threads"] for table in document["tables"]] == [1, 2]
    for table in document["tables"]:
        (result,) = table["results"]
        ours, theirs = result["engines"]["Skerry"], result["engines"]["ONNX Runtime"]
        assert len(ours["round_medians_ms"]) == len(theirs["round_medians_ms"]) == 2
        assert result["ratio"] == theirs["median_ms"] / ours["median_ms"]
        assert table["geometric_mean"] == pytest.approx(result["ratio"])
        assert f"{result['ratio']:.2f}x" in done.stdout


@pytest.mark.parametrize("peer", [name for name in PEERS if name != "onnxruntime"])
def test_each_peer_converts_runs_and_agrees(peer, model, tmp_path, monkeypatch):
    engine = PEERS[peer]
    if not importlib.util.find_spec(engine.module.partition(".")[0]):
        pytest.skip(f"{engine.name} is only in the environment that ./dev bench makes")
    (tmp_path / "skerry").mkdir()
    (tmp_path / "skerry/onnx2tf").symlink_to(convert.ONNX2TF_FOLDER)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = measured(model, OnnxRuntime, engine)
    assert result.peers[0].fault is None
    assert len(result.peers[0].rounds_ms) == 2


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        (Drifting, "Drifting disagrees: 60.0 dB"),
        (Refusing, "Refusing failed: no such operator"),
        (Dying, "Dying failed: its process ended with status 7"),
    ],
)
def test_a_fault_is_shown_and_costs_the_ratio_only_if_ours(engine, message, model):
    for engines, ours in ((engine, OnnxRuntime), True), ((Skerry, OnnxRuntime, engine), False):
        result, setup = measured(model, *engines), Setup(engines)
        table = report.Table([result.model], setup)
        assert f"- tiny: {message}" in table.footer([result])
        assert message.split()[1].rstrip(":") in table.row(result)
        document = report.as_json(setup, [result])
        assert document["results"][0]["engines"][engine.name]["error"].startswith(message)
        assert ("ratio" not in document["results"][0]) == ours
        assert (document["geometric_mean"] is None) == ours


def test_an_engine_that_fails_on_one_model_still_runs_the_next(model, tmp_path):
    other = shutil.copy(model[0], tmp_path / "other.onnx")
    cases = parse_cases([*model, str(other), model[1]], 1)
    first, second = measure(cases, Setup((Refusing, OnnxRuntime)), rounds=1, seconds=0)
    assert "no such operator" in first.error
    assert second.error is None


def test_turns_alternate_and_never_overlap(model, tmp_path):
    assert measured(model, Spinning, Spinning).error is None
    log = (tmp_path / "log").read_text().split()
    first, second = dict.fromkeys(log)
    # Loading has one run, and a turn has an untimed run and a timed one. Each is logged twice.
    assert log == [first] * 2 + [second] * 2 + [first] * 4 + [second] * 8 + [first] * 4


def test_each_start_up_is_in_a_fresh_process(model, tmp_path):
    result = measured(model, Spinning, OnnxRuntime, startup=True)
    assert len(set((tmp_path / "log").read_text().split())) == 3  # The first is not timed.
    assert [len(timing.peak_megabytes) for timing in result.timings] == [2, 2]
    result.ours.peak_megabytes, result.peers[0].peak_megabytes = [10, 30, 90], [40]
    row = report.Table(["tiny"], Setup((Spinning, OnnxRuntime), startup=True)).row(result)
    assert [cell.strip() for cell in row.split("|")[6:9]] == ["0.75x", "30", "40"]


def test_the_cap_reaches_the_engine(model, monkeypatch):
    monkeypatch.delenv("SKERRY_ISA", raising=False)
    assert measured(model, Capped, OnnxRuntime, isa="avx2").ours.failure == "avx2"


def test_ratios_are_over_the_fastest_rival():
    faster = made_up([[1, 1, 9], [2], [3]], [[20], [20], [20]], [[8], [8], [6]], [[1], [1], [1]])
    faster.peers[1].agreement = Agreement(40)
    assert faster.ratio == 4
    assert faster.round_ratios == [8, 4, 2]
    assert geometric_mean([faster, made_up([[16]], [[1]])]) == pytest.approx(0.5)
    assert geometric_mean([faster, made_up([[1]], [[1]], rivals=())]) is None
    assert Setup((Skerry, *PEERS.values())).rivals == ["ONNX Runtime", "OpenVINO"]


def test_the_reference_is_outvoted_only_by_two_that_agree():
    right, off, further = np.ones(4), np.full(4, 1.01), np.full(4, 1.1)
    reference, ours, witness = [right] * 4, [right, off, off, off], [right, right, further, off]
    assert outvoted(reference, ours, witness) == {3: pytest.approx(40)}
    assert outvoted(reference, ours, []) == {}


def test_names_stay_text_and_a_loss_is_as_long_as_a_win():
    name = "<b>a|b</b> & *c*\x1b"
    results = [made_up([[2]], [[1]], [[4]], model=name)]
    setup = Setup((Skerry, OnnxRuntime, OnnxRuntime))
    assert r"| \<b\>a\|b\</b\> \& \*c\* |" in report.Table([name], setup).row(results[0])
    picture = ElementTree.fromstring(chart.draw(results, name))
    assert r"<b>a|b</b> & *c*\x1b" in list(picture.itertext())
    loss, win = (bar.attrib for bar in picture.iterfind("{*}rect"))
    assert loss["width"] == win["width"]
    assert float(loss["x"]) + float(loss["width"]) == float(win["x"])
    assert (loss["fill"], win["fill"]) == ("#d4590b", "#2f7fdb")


def test_writing_one_table_keeps_the_rest_of_the_page(model, tmp_path, monkeypatch):
    page = Path(shutil.copy(suite.PAGE, tmp_path))
    startup = Path(shutil.copy(suite.SUITE["startup"].page(suite.PAGE), tmp_path))
    for name, job in suite.SUITE.items():
        results = [made_up([[1]], [[3]])]
        suite.write_section(job.page(page), name, Setup((Skerry, OnnxRuntime)), results, "old")
    rest = suite.split_page(page, "main")
    monkeypatch.setitem(suite.SUITE, "main", suite.Job(model, Setup((Skerry, OnnxRuntime)), "main"))
    monkeypatch.setenv("SKERRY_TEST_DATA", str(tmp_path))
    assert main(["--write", "main,shared", *QUICK], page) == 0
    assert suite.split_page(page, "main") == rest
    assert (page.read_text() + startup.read_text()).count("`old`") == len(suite.SUITE) - 1
    assert "./dev bench --write main --rounds 2 --seconds 0`" in page.read_text()
    assert "tiny" in page.with_suffix(".svg").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--engines tvm", "'tvm' is not one of onnxruntime, openvino"),
        ("--isa avx2 --engines ncnn", "works only with openvino"),
        ("--write --batch 4", "leave out --batch"),
        ("--write main", "lacks the lines <!-- generated: main -->"),
    ],
)
def test_bad_options(words, message, tmp_path, capsys):
    (page := tmp_path / "page.md").write_text("No markers")
    with pytest.raises(SystemExit):
        main(words.split(), page)
    assert message in capsys.readouterr().err


def test_the_shared_models_get_every_input_or_are_skipped(tmp_path, monkeypatch, capsys):
    shared_data("models")
    cases = parse_cases(["shared"], 1)
    assert {case.name: list(case.feeds) for case in cases} == {
        name: list(inputs) for name, inputs in shared.INPUTS.items()
    }
    monkeypatch.setenv("SKERRY_TEST_DATA", str(tmp_path))
    assert parse_cases(["shared"], 1) == []
    assert "mnist8_cntk.onnx is missing" in capsys.readouterr().err


def test_the_reporter_of_openvino_cannot_be_imported(tmp_path):
    (tmp_path / "openvino_telemetry.py").touch()
    for first, status in ("os", 0), ("bench", 1):
        # Without site-packages, so that only the empty stand-in can be found.
        command = [sys.executable, "-S", "-c", f"import {first}, openvino_telemetry"]
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True)
        assert done.returncode == status


def test_agreement_is_that_of_the_worst_output():
    large, small = np.full(4, 1e6), np.ones(4)
    assert agreement_db([large, small], [large, small]) == math.inf
    assert agreement_db([large, small * 1.01], [large, small]) == pytest.approx(40)
    for wrong in ([small * np.nan], [small * np.inf], [small[None]], []):
        assert agreement_db(wrong, [small]) == -math.inf
        assert agreement_db([small], wrong) == -math.inf


def test_a_quantized_model_must_keep_its_decisions():
    logits = 100 + np.eye(10)  # A shared offset, as a language model's have, hides the errors.
    shifted = Agreement.of([np.roll(logits, 1, axis=1)], [logits], class_axis=-1)
    assert shifted.db > 40
    assert shifted.shortfall(QUANTIZED_NEEDS).startswith("0% of the same decisions")
    assert Agreement.of([logits * 1.01], [logits], -1).shortfall(QUANTIZED_NEEDS) is None


def test_the_float_model_relaxes_the_limits_but_never_to_nothing():
    assert chaotic_needs(Agreement(30, 0.99)) == QUANTIZED_NEEDS
    assert chaotic_needs(Agreement(-math.inf)) == chaotic_needs(Agreement(0)) == QUANTIZED_NEEDS
    needed = chaotic_needs(Agreement(7, 0.7))
    assert Agreement(14, 0.85).shortfall(needed) is None
    for no_closer in Agreement(7, 0.85), Agreement(14, 0.7):
        assert no_closer.shortfall(needed)


@pytest.mark.parametrize(("float_gain", "agrees"), [(1.5, True), (1.25, False), (None, False)])
def test_a_chaotic_model_is_judged_beside_its_float_model(float_gain, agrees, model, tmp_path):
    (case,) = parse_cases(model, 1)
    float_path = None
    if float_gain:
        network = onnx.load(case.path)
        weights = onnx.numpy_helper.to_array(network.graph.initializer[0]) * np.float32(float_gain)
        network.graph.initializer[0].raw_data = weights.tobytes()
        onnx.save(network, float_path := tmp_path / "float.onnx")
    case = dataclasses.replace(case, quantized=True, float_path=float_path, class_axis=1)
    (result,) = measure([case], Setup((Louder, OnnxRuntime)), rounds=1, seconds=0)
    assert str(result.ours.agreement) == "12 dB, 100%"
    assert (result.error is None) == agrees


def test_inputs_come_from_shapes_or_files(model, tmp_path):
    values = np.ones((2, 3, 5, 8), np.float32)
    np.save(tmp_path / "x.npy", values)
    random, given = parse_cases([*model, model[0], f"x={tmp_path / 'x.npy'}"], batch=1)
    assert random.feeds["x"].dtype == np.float32
    assert random.dimensions == {"n": 1, "h": 8}
    assert np.array_equal(given.feeds["x"], values)
    assert given.dimensions == {"n": 2, "h": 5}


@pytest.mark.parametrize(
    ("words", "batch", "message"),
    [
        ("resnet51", 1, "no model is called resnet51"),
        ("absent.onnx", 1, "cannot read absent.onnx"),
        ("x=1x3x8x8", 1, "must follow the path"),
        ("tiny.onnx", 1, r"x=1x3x\?x8"),
        ("tiny.onnx z=1", 1, "has no input z; it has x"),
        ("tiny.onnx x=1,3,8,8", 1, "neither a shape"),
        ("tiny.onnx x=1x3x8x8", 16, "takes a batch of 16"),
    ],
)
def test_bad_arguments(words, batch, message, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BenchError, match=message):
        parse_cases(words.split(), batch)


def test_an_export_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(KeyboardInterrupt), models.written_whole(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []
    with models.written_whole(path) as scratch:
        scratch.write_text("graph")
        scratch.with_suffix(".onnx.data").write_text("weights")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "model.onnx.data"]
