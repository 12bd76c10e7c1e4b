"""The benchmark's machinery. Nothing here depends on how fast an engine is."""

import hashlib
import json
import math
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from bench import BenchError, models
from bench.__main__ import main
from bench.cases import parse_cases
from bench.engines import OnnxRuntime
from bench.measure import Result, Timing, agreement_db, geometric_mean, measure
from support import ROOT, make_model

QUICK = ["--threads", "1", "--rounds", "2", "--seconds", "0"]


class Drifting(OnnxRuntime):
    """Right on its first run, and then off by one part in a thousand, which is 60 dB."""

    name = "Drifting"
    runs = 0

    def run(self):
        self.runs += 1
        return [output * (1.001 if self.runs > 1 else 1) for output in super().run()]


class Refusing(OnnxRuntime):
    name = "Refusing"

    def __init__(self, case, threads):
        raise ValueError("no such operator")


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
        return super().run()


@pytest.fixture
def model(tmp_path):
    nodes = [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("Relu", ["c"], ["y"])]
    weights = {"w": np.random.default_rng(0).standard_normal((4, 3, 3, 3), np.float32)}
    feeds = {"x": np.zeros((1, 3, 8, 8), np.float32)}
    path = tmp_path / "tiny.onnx"
    onnx.save(make_model(nodes, feeds, weights, shapes={"x": ["n", 3, "h", 8]}), path)
    return [str(path), "x=1x3x8x8"]


def test_runs_both_engines_and_writes_json(model, tmp_path):
    import skerry

    output = tmp_path / "results.json"
    done = subprocess.run(
        [sys.executable, "-m", "bench", *model, *QUICK, "--threads", "1,2", "--json", output],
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


@pytest.mark.parametrize(
    ("engines", "message"),
    [
        ((Drifting, OnnxRuntime), "Drifting disagrees with ONNX Runtime: 60.0 dB"),
        ((OnnxRuntime, OnnxRuntime, Drifting), "Drifting disagrees with ONNX Runtime: 60.0 dB"),
        ((Refusing, OnnxRuntime), "Refusing failed: no such operator"),
        ((Dying, OnnxRuntime), "Dying failed: its process ended with status 7"),
    ],
)
def test_a_wrong_or_failed_engine_gets_no_ratio(engines, message, model, tmp_path, capsys):
    output = tmp_path / "results.json"
    assert main([*model, *QUICK, "--json", str(output)], engines) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert "failed" in printed.out
    (table,) = json.loads(output.read_text())["tables"]
    assert table["geometric_mean"] is None
    assert "ratio" not in table["results"][0]


def test_turns_alternate_and_never_overlap(model, tmp_path):
    (case,) = parse_cases(model, batch=1)
    assert measure(case, (Spinning, Spinning), threads=1, rounds=2, seconds=0).error is None
    log = (tmp_path / "log").read_text().split()
    first, second = dict.fromkeys(log)
    turn = 8  # One untimed run and three timed ones, each logged twice.
    assert log == [first] * turn + [second] * 2 * turn + [first] * turn


def test_ratios_are_over_the_fastest_peer():
    def result(*engines):
        return Result("model", [Timing("engine", "1", rounds) for rounds in engines])

    faster = result([[1, 1, 9], [2], [3]], [[20], [20], [20]], [[8], [8], [6]])
    assert faster.ratio == 4
    assert faster.round_ratios == [8, 4, 2]
    slower = result([[16]], [[1]])
    assert geometric_mean([faster, slower]) == pytest.approx(0.5)
    assert geometric_mean([faster, Result("other", error="wrong")]) is None


def test_agreement_is_that_of_the_worst_output():
    large, small = np.full(4, 1e6), np.ones(4)
    assert agreement_db([large, small], [large, small]) == math.inf
    assert agreement_db([large, small * 1.01], [large, small]) == pytest.approx(40)
    for wrong in ([small * np.nan], [small * np.inf], [small[None]], []):
        assert agreement_db(wrong, [small]) == -math.inf
        assert agreement_db([small], wrong) == -math.inf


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
