"""`skerry quantize`: its flags, its files and its report."""

import re
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PIL import Image

from cli_support import json_of, on_terminal, peak_memory, save_array
from quantize_support import Written, classifier, closeness, samples, scores
from support import run_skerry, shared_data

X = samples(40)


@pytest.fixture
def command(tmp_path):
    onnx.save(classifier(), tmp_path / "model.onnx")
    files = ["--samples", save_array(tmp_path, X), "-o", tmp_path / "out.onnx"]
    return ["quantize", tmp_path / "model.onnx", *files, "--threads", 1]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def test_the_report_says_what_onnx_runtime_measures(command, out, tmp_path):
    truth = scores(classifier(), X).argmax(1)
    truth[:10] = (truth[:10] + 1) % 5
    report = json_of(*command, "--truth", save_array(tmp_path, truth, "truth"))
    (output,) = report["outputs"]
    assert output["name"] == "scores"
    assert output["snr_db"] == pytest.approx(closeness(out, X), abs=1)
    assert output["snr_db"] > 20
    assert (report["samples"], report["float_accuracy"], report["mac_share_8bit"]) == (40, 0.75, 1)
    accuracy = np.mean(scores(out, X).argmax(1) == truth)
    assert report["quantized_accuracy"] == pytest.approx(accuracy, abs=0.026)
    shares = [layer["error_share"] for layer in report["layers"]]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1)
    assert report["quantized_weight_bytes"] < report["float_weight_bytes"]

    lines = run_skerry(*command).stdout.splitlines()
    worst = [layer["name"] for layer in json_of(*command)["layers"]]
    assert [line.split()[0] for line in lines[5 : 5 + len(worst)]] == worst
    assert "Seen" in on_terminal(*command, columns=120)
    assert "Seen" not in on_terminal(*command, columns=80)


def test_widths(command, out):
    json_of(*command)
    narrow = closeness(out, X)
    json_of(*command, "--bits", 16)
    assert closeness(out, X) > narrow + 30
    json_of(*command, "--bits", "mixed", "--min-snr", narrow + 6)
    assert closeness(out, X) > narrow + 5.5
    json_of(*command, "--bits", "mixed", "--min-snr", narrow + 30)
    assert closeness(out, X) > narrow + 29.5
    assert "30 dB" in run_skerry(*command, "--bits", "mixed").stderr
    layers = json_of(*command, "--widen", "conv?")["layers"]
    assert {layer["name"] for layer in layers if layer["bits"] == 16} >= {"conv1", "conv2"}


@pytest.mark.parametrize(
    ("flags", "quantized"),
    [
        (["--deny", "Conv"], ["fc"]),
        (["--deny-nodes", "conv1, fc"], ["conv2"]),
        (["--deny-nodes", "conv1", "--deny-nodes", "conv2"], ["fc"]),
        (["--operators", "Conv:8,Relu"], ["conv1", "conv2"]),
        (["--accuracy-level", 0], ["conv1", "conv2", "fc"]),
    ],
)
def test_what_is_quantized(command, out, flags, quantized):
    run_skerry(*command, *flags)
    assert Written(out).quantized_layers() == quantized


def test_iterations_at_level_0_get_a_warning(command):
    assert "no effect" in run_skerry(*command, "--accuracy-level", 0, "--iterations", 3).stderr
    assert "no effect" not in run_skerry(*command, "--iterations", 3).stderr


def test_a_target_s_constraints(command, out):
    run_skerry(*command, "--signed", "--symmetric", "--per-tensor", "--power-of-two")
    (_, scale, zero), (_, weight_scale, *_) = (Written(out).operands("conv2", i) for i in (0, 1))
    assert (zero.dtype, zero, weight_scale.size) == (np.int8, 0, 1)
    assert np.frexp(scale)[0] == np.frexp(weight_scale)[0] == 0.5
    run_skerry(*command, "--bits", 8, "--weight-bits", 4)
    assert np.abs(Written(out).operands("conv2", 1)[0]).max() == 7


def test_a_cap_spreads_the_samples_and_their_truth(command, tmp_path):
    save_array(tmp_path, X)
    classes = scores(classifier(), X).argmax(1)
    classes[20:] = classes[20:] == 0  # Wrong in the second half
    truth = save_array(tmp_path, classes, "truth")
    report = json_of(*command, "--max-samples", 10, "--truth", truth)
    assert (report["samples"], report["float_accuracy"]) == (10, 0.5)


def test_a_sample_of_nan_is_named_by_its_place_among_all(command, tmp_path):
    x = X.copy()
    x[36:] = np.nan
    save_array(tmp_path, x)
    done = run_skerry(*command, "--max-samples", 10, status=1)
    assert re.search(r"x\.npy\[3[6-9]\]' holds NaN in the input 'x'", done.stderr)
    assert "x.npy[36]' holds NaN in the input 'x'" in run_skerry(*command, status=1).stderr


def test_the_model_carries_its_preprocessing(command, out, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    for i, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (4, 20, 30, 3), "u1")):
        Image.fromarray(pixels).save(photos / f"{i}.png")
    flags = ["--resize", "12x12", "--mean", 0.5, "--std", 0.25, "--bgr"]
    run_skerry(*command[:3], photos, *command[4:], *flags)
    assert json_of("run", out, photos) == json_of(
        "run", out, photos, "--preprocess", "none", *flags
    )
    assert json_of("run", out, photos) != json_of("run", out, photos, "--preprocess", "unit")


def test_more_samples_take_no_more_memory(command, tmp_path):
    """But for the part of the file that is mapped at a time. TensorFlow names its batches so."""
    onnx.save(classifier("unk__12"), tmp_path / "model.onnx")
    peaks = []
    for count in (10, 1000):
        save_array(tmp_path, samples(count, 96))
        peaks.append(peak_memory(*command))
    assert peaks[1] - peaks[0] < (tmp_path / "x.npy").stat().st_size / 4


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--bits", 4], 2, "8, 16 or mixed"),
        (["--accuracy-level", 2], 2, "from 0 to 1"),
        (["--min-snr", 30], 2, "need --bits mixed"),
        (["--bits", "mixed", "--max-accuracy-loss", 1], 2, "such as 0.01 or 1%"),
        (["--bits", "mixed", "--max-accuracy-loss", "1%"], 1, "--truth"),
        (["--deny", ","], 2, "--deny needs names"),
        (["--operators", "Conv:4"], 2, "such as Conv, Add:8"),
        (["--operators", "conv"], 1, "no operator 'conv'; the nearest is 'Conv'"),
        (["--operators", "Conv,Sofmax:16"], 1, "the nearest is 'Softmax'"),
        (["--deny-nodes", "cnov2"], 1, "the nearest is 'conv2'"),
        (["--max-samples", 0], 2, "at least 1"),
    ],
)
def test_wrong_flags_leave_the_earlier_file(command, out, flags, status, message):
    out.write_text("earlier")
    assert message in run_skerry(*command, *flags, status=status).stderr
    assert out.read_text() == "earlier"


def test_wrong_samples(command, out, tmp_path):
    save_array(tmp_path, np.zeros((4, 5), "f4"))
    assert "[4, 5]" in run_skerry(*command, status=1).stderr
    save_array(tmp_path, X[:0])
    assert "no samples" in run_skerry(*command, status=1).stderr
    assert not out.exists()


@pytest.mark.parametrize("name", ["model.onnx", "link.onnx", "x.npy"])
def test_nothing_that_is_read_is_written_over(command, tmp_path, name):
    (tmp_path / "link.onnx").symlink_to("model.onnx")
    before = (tmp_path / name).read_bytes()
    assert "another name" in run_skerry(*command, "-o", tmp_path / name, status=1).stderr
    assert (tmp_path / name).read_bytes() == before


def test_the_page_plots_each_layer_and_keeps_names_as_text(command, tmp_path):
    name = "<script>'&\""
    onnx.save(classifier(first=name), tmp_path / "model.onnx")
    layers = json_of(*command, "--report", tmp_path / "page.html")["layers"]
    text = (tmp_path / "page.html").read_text()
    page = ElementTree.fromstring(text[text.index("<html") :])
    assert page.find(".//script") is None
    rows = {f"#{row.get('id')}": "".join(row[0].itertext()) for row in page.iter("tr")}
    in_order = [layer["name"] for layer in sorted(layers, key=lambda layer: layer["position"])]
    assert name in in_order
    plots = list(page.iter("figure"))
    assert len(plots) == 4
    for plot in plots:
        assert [rows[column.get("href")] for column in plot.iter("a")] == in_order
    heights = [float(re.search(r"height:(.*)%", a[0].get("style"))[1]) for a in plots[1].iter("a")]
    assert in_order[np.argmax(heights)] == layers[0]["name"]


def test_a_real_classifier_from_photos_and_a_truth_by_name(out):
    model, photos = shared_data("mlperf-tiny/vww.onnx"), shared_data("mlperf-tiny/vww_images")
    truth = ["--truth", shared_data("mlperf-tiny/vww_truth.tsv"), "--threads", 1]
    pixels = ["--preprocess", "unit", "--bgr"]
    flags = [*pixels, "--max-samples", 20, "--accuracy-level", 0]
    report = json_of("quantize", model, "--samples", photos, *flags, "-o", out, *truth)
    assert report["top1_agreement"] >= 0.9
    before = json_of("eval", model, "--data", photos, *pixels, *truth)["top1"]
    assert json_of("eval", out, "--data", photos, *truth)["top1"] > before - 0.04
