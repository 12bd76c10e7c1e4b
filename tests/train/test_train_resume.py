"""`--resume` takes only the same run, and the runs of earlier releases as they began."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import skerry
from cli_support import json_of
from support import ROOT, run_skerry
from train_support import fit, model_of, random

X, Y = random(300, 1, 6, 6), random(300, 1, 6, 6, seed=1)
CONV = "Conv<pads=[1, 1, 1, 1]>(x, w)"
LOOP = """Loop(two, "", x) <body = b (int64 t, bool on, float[N, 1, 6, 6] a) =>
    (bool go, float[N, 1, 6, 6] d) {{ go = Identity(on) c = Conv<pads=[1, 1, 1, 1]>(a, w) {} }}>"""
SCALED = "k = Constant<value_float={}>() d = Mul(c, k)"


def network(first=CONV, last="Elu(h)"):
    text = f"g (float[N, 1, 6, 6] x) => (float[N, 1, 6, 6] y) {{ h = {first} y = {last} }}"
    return model_of(text, w=(1, 1, 3, 3), two=2)


def assert_refused(folder, message, *run, **options):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(skerry.Error, match=f"cannot resume.*{message}"):
        fit(*run, folder, resume=True, epochs=3, **options)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"first": "Conv<pads=[2, 2, 2, 2], dilations=[2, 2]>(x, w)"}),
        ({}, {"last": "Elu<alpha=0.5>(h)"}),
        ({"first": LOOP.format("d = Tanh(c)")}, {"first": LOOP.format("d = Sin(c)")}),
        ({"first": LOOP.format(SCALED.format(0.5))}, {"first": LOOP.format(SCALED.format(0.6))}),
    ],
    ids=["dilation", "alpha", "an operator in a body", "a constant in a body"],
)
def test_another_model_is_refused(tmp_path, old, new):
    fit(network(**old), X, Y, tmp_path)
    assert_refused(tmp_path, "the model", network(**new), X, Y)
    assert len(fit(network(**old), X, Y, tmp_path, resume=True, epochs=3)["epochs"]) == 3


@pytest.mark.parametrize("sample", [1, 151, 299])
@pytest.mark.parametrize("part", [0, 1], ids=["data", "truth"])
def test_one_changed_number_is_refused(tmp_path, part, sample):
    fit(network(), X, Y, tmp_path)
    arrays = [X.copy(), Y.copy()]
    arrays[part][sample, 0, 5, 5] += 1e-3
    assert_refused(tmp_path, "a sample", network(), *arrays)


def test_samples_in_another_order_are_refused_and_in_another_file_are_not(tmp_path):
    fit(network(), X, Y, tmp_path / "run")
    order = np.r_[0, 2, 1, 3:300]
    assert_refused(tmp_path / "run", "a sample", network(), X[order], Y[order])
    np.savez_compressed(data := tmp_path / "all.npz", x=X, y=Y)
    assert len(fit(network(), data, data, tmp_path / "run", resume=True, epochs=3)["epochs"]) == 3


def test_one_changed_picture_is_refused(tmp_path):
    (tmp_path / "data").mkdir()
    pixels = np.uint8(X[:70, 0].clip(0, 1) * 255)
    for i, picture in enumerate(pixels):
        Image.fromarray(picture).save(tmp_path / f"data/{i}.png")
    fit(network(), tmp_path / "data", Y[:70], tmp_path / "run", scale=0.01)
    run = (network(), (tmp_path / "data").rename(tmp_path / "moved"), Y[:70])
    fit(*run, tmp_path / "run", scale=0.01, resume=True)
    Image.fromarray(pixels[0]).save(tmp_path / "moved/69.png")
    assert_refused(tmp_path / "run", "a sample", *run, scale=0.01)


@pytest.fixture
def old_runs(tmp_path, monkeypatch):
    """One epoch of each, by Skerry 0.1, with its command and the losses that three came to."""
    shutil.unpack_archive(ROOT / "tests/stored/training/0.1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "runs.json").read_text())


@pytest.mark.parametrize("name", ["plain", "frozen", "pictures", "artifacts"])
def test_a_run_of_the_release_goes_on_as_it_began(old_runs, name):
    """It trained fixed tables and made-up scales, and no weight in a body. From artifacts, it took
    no optimizer state and no last batch."""
    run = old_runs[name]
    for epochs in (2, 3):
        report = json_of(*run["command"], "-o", name, "--resume", "--epochs", epochs)
    assert report["parameters"] == run["parameters"]
    assert [e["train_loss"] for e in report["epochs"]] == pytest.approx(run["losses"], rel=1e-4)


def test_a_run_of_the_release_is_checked_too(old_runs):
    resume = [*old_runs["plain"]["command"], "-o", "plain", "--resume", "--epochs", 2]
    assert "which weights are trained" in run_skerry(*resume, "--freeze", "v", status=1).stderr
    run_skerry(*resume)
    x = np.load("x.npy")
    x[-1] += 1
    np.save("x.npy", x)
    assert "a sample" in run_skerry(*resume, status=1).stderr
