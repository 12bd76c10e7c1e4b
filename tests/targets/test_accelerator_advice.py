"""What a user is told of a split model: reasons, warnings and the units of its figures."""

import json
import re

import numpy as np
import onnx
import pytest

import skerry
from analyzer_support import TARGETS, frames, split_model
from camera_models import Net
from cli_support import json_of, save_array
from report_support import figures_of, read_page
from support import run_skerry, snr_db
from tda4vm_support import Compiled, normal_frames, reference


def compiled(folder, model, samples, *flags, target="tda4vm"):
    """Compiles into `folder`/out, and gives the finished process and the report."""
    onnx.save(model, folder / "model.onnx")
    arguments = [folder / "model.onnx", "--target", target, "-o", folder / "out", *flags]
    done = run_skerry("compile", *arguments, "--samples", save_array(folder, samples))
    return done, json.loads((folder / "out/report.json").read_text())


def samples_of(net, count=8):
    return np.concatenate([frame["x"] for frame in normal_frames(net, count)])


def reasons_of(report):
    return {node["name"]: node["reason"] for node in report["fallbacks"]}


def test_figures_say_that_they_are_of_a_batch(tmp_path):
    onnx.save(split_model(batch="n"), tmp_path / "model.onnx")
    command = ["inspect", tmp_path / "model.onnx", "--target", "tda4vm", "--shape", "4x32x24x24"]
    estimate = json_of(*command)["target"]["estimate"]
    assert estimate["batch"] == 4
    assert estimate["frames_per_second"] == pytest.approx(4000 / estimate["ms"])
    text = run_skerry(*command, "--report", tmp_path / "page.html").stdout
    rate = f"{estimate['frames_per_second']:.1f}"
    assert re.search(rf"s a batch of 4, \S+ .s an image, {rate} frames a second", text)
    figures = figures_of(read_page(tmp_path / "page.html"))
    assert "Time for a batch of 4" in figures
    assert "Time per image" not in figures


def test_rows_that_are_summed_are_no_batch(tmp_path):
    net = Net(x=(5, 8))
    onnx.save(net.model(y=net("ReduceSum", "x", [0])), tmp_path / "model.onnx")
    command = ["inspect", tmp_path / "model.onnx", "--target", "tda4vm"]
    assert json_of(*command)["target"]["estimate"]["batch"] is None
    assert re.search(r"s a run, \S+ runs a second", run_skerry(*command).stdout)


@pytest.mark.parametrize("classes", [10, 1000])
def test_a_softmax_stays_in_float_if_rounding_would_ruin_it(tmp_path, classes):
    net = Net(x=(1, 16))
    model = net.model(y=net("Softmax", net("Gemm", "x", net.normal(16, classes, deviation=0.25))))
    samples = samples_of(net, 16)
    _, report = compiled(tmp_path, model, samples)
    reasons = reasons_of(report)
    assert list(reasons) == ([] if classes == 10 else ["softmax1"])
    assert all("would ruin its probabilities" in reason for reason in reasons.values())
    (y,) = skerry.InferenceSession(tmp_path / "out").run(None, {"x": samples[:1]})
    assert y.sum() == pytest.approx(1, abs=0.08)
    assert snr_db(y, reference(model, {"x": samples[:1]})[0]) > 20


@pytest.mark.parametrize(("bits", "on_the_cpu"), [(8, ["softmax1", "matmul2"]), (16, [])])
def test_ruined_probabilities_are_not_rounded_for_their_reader(tmp_path, bits, on_the_cpu):
    net = Net(x=(1, 16))
    weights = net.normal(16, 1000, deviation=0.25)
    model = net.model(
        y=net("MatMul", net("Softmax", net("Gemm", "x", weights)), net.normal(1000, 8))
    )
    samples = samples_of(net, 32)
    samples[0] *= 10  # One confident sample stretches the range to 1
    _, report = compiled(tmp_path, model, samples, "--bits", bits)
    assert list(reasons_of(report)) == on_the_cpu
    assert report["emulated_outputs"][0]["snr_db"] > 20


@pytest.mark.parametrize("level", [0, 1])
def test_a_ruined_output_is_traced_to_its_layer(tmp_path, level):
    # One column's range leaves no steps for the others, which alone are read.
    net = Net(x=(1, 4, 4, 8))
    x = net("Mul", net.conv("x", 4, 4), [1e4] + [1.0] * 7)
    model = net.model(y=net("Slice", x, [1], [8], [3]))
    done, _ = compiled(tmp_path, model, samples_of(net), "--accuracy-level", level, "--bits", 8)
    assert done.stdout.startswith("Poor: ")
    assert "The worst layer is 'mul1' (Mul)" in done.stdout


@pytest.mark.parametrize("target", TARGETS)
def test_errors_by_layer_give_the_reasons_of_the_split(tmp_path, target):
    flags = ["--deny-nodes", "third"]
    done, report = compiled(tmp_path, split_model(), frames(4)[:, 0], *flags, target=target)
    in_float = {x["name"]: x["reason"] for x in report["quantization"]["layers"] if x["bits"] == 32}
    assert in_float == {"odd": "the accelerator has no CumSum", "third": "it is denied by name"}
    assert ">denied<" not in (tmp_path / "out/report.html").read_text()
    assert "warning" not in done.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_pixels_are_no_indices(tmp_path, target):
    net = Net(x=(1, 3, 16, 16))
    x = net("Div", net("Cast", "x", to=onnx.TensorProto.FLOAT), 255.0)
    model = net.model(y=net.conv(net("Relu", x), 3, 8, 3))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    pixels = np.random.default_rng(0).integers(0, 256, (4, 3, 16, 16), np.uint8)
    _, report = compiled(tmp_path, model, pixels, target=target)
    assert list(reasons_of(report)) == ["cast0"]
    assert report["emulated_outputs"][0]["snr_db"] > 30


@pytest.mark.parametrize("target", TARGETS)
def test_a_strided_convolution_over_one_axis_is_offloaded(tmp_path, target):
    net = Net(x=(1, 8, 40))
    model = net.model(y=net("Conv", "x", net.normal(6, 8, 5), strides=[2], pads=[2, 2]))
    _, report = compiled(tmp_path, model, samples_of(net), target=target)
    assert report["offloaded_mac_share"] == 1
    assert report["emulated_outputs"][0]["snr_db"] > 30


def test_a_refused_rewrite_tells_the_limit_that_it_met(tmp_path):
    net = Net(x=(1, 8, 40))
    model = net.model(y=net("Conv", "x", net.normal(6, 8, 9), strides=[2]))
    _, report = compiled(tmp_path, model, samples_of(net))
    assert reasons_of(report) == {
        "conv0": "even over two axes, with a height of 1, its kernel is 1x9, and at stride 2 the "
        "largest is 7x7"
    }


def test_moving_data_for_the_cpu_is_explained(tmp_path):
    net = Net(x=(1, 4, 64, 64), p=(1, 4, 64, 64))
    moved = net("Slice", net("Transpose", "p", perm=[0, 1, 3, 2]), [0], [2], [1])
    model = net.model(y=net("Softplus", moved), z=net.conv("x", 4, 4))
    reasons = Compiled(tmp_path, model, normal_frames(net)).reasons
    for name in ("transpose0", "slice1"):
        assert "moves data that no offloaded layer writes or reads" in reasons[name]


def test_bench_lists_the_layers_on_request(tmp_path):
    compiled(tmp_path, split_model(), frames(4)[:, 0])
    row = r"second +Conv +c7x \(2\) +1x32x24x24 +8 "
    assert re.search(row, run_skerry("bench", tmp_path / "out", "--runs", 1, "--profile").stdout)
    assert not re.search(row, run_skerry("bench", tmp_path / "out", "--runs", 1).stdout)


def test_a_loadable_points_to_its_folder(tmp_path):
    compiled(tmp_path, split_model(), frames(4)[:, 0], target="nvdla-small")
    done = run_skerry("run", tmp_path / "out/build/model_0.nvdla", tmp_path / "x.npy", status=1)
    assert "an NVDLA loadable; give the folder" in done.stderr


def test_wide_weights_need_a_layer_with_weights(tmp_path):
    done, _ = compiled(tmp_path, split_model(), frames(4)[:, 0], "--widen-weights", "relu,odd,th*")
    assert re.findall("no effect for '(.*?)'", done.stderr) == ["odd"]


def test_with_no_subgraphs_the_result_is_exact(tmp_path):
    done, report = compiled(tmp_path, split_model(), frames(4)[:, 0], "--max-subgraphs", 0)
    assert report["offloaded_mac_share"] == 0
    assert "exact for 'y'" in done.stdout
    assert figures_of(read_page(tmp_path / "out/report.html"))["Signal to noise"] == "exact"


def test_inspect_takes_a_width(tmp_path):
    onnx.save(split_model(), tmp_path / "model.onnx")
    command = ["inspect", tmp_path / "model.onnx", "--target"]
    narrow, wide = (json_of(*command, "tda4vm", "--bits", bits)["target"] for bits in (8, 16))
    assert [layer["bits"] for layer in wide["layers"]] == [16, 32, 16, 16]
    assert wide["estimate"]["accelerator_ms"] > narrow["estimate"]["accelerator_ms"]
    assert "8 bits only" in run_skerry(*command, "nvdla-small", "--bits", 16, status=1).stderr
    assert "for an accelerator" in run_skerry(*command, "cortex-m4", "--bits", 16, status=1).stderr


@pytest.mark.parametrize("target", TARGETS)
def test_a_name_with_a_star_keeps_no_other_layer_in_float(tmp_path, target):
    net = Net(x=(1, 8, 16, 16))
    model = net.model(y=net("Softplus", net.conv("x", 8, 8, 3)))
    model.graph.node[-1].name = "conv*"
    _, report = compiled(tmp_path, model, samples_of(net), target=target)
    assert reasons_of(report) == {"conv*": "the accelerator has no Softplus"}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("level", [0, 1])
def test_ranges_from_few_values_leave_room_for_new_frames(tmp_path, target, level):
    net = Net(x=(1, 64, 1, 1))
    model = net.model(y=net("Flatten", net.conv("x", 64, 2)))
    samples = samples_of(net, 4)
    compiled(tmp_path, model, samples, "--accuracy-level", level, target=target)
    # Half as strong again as any that calibrated, which without a margin would be clipped.
    feeds = [{"x": 1.5 * sample} for sample in samples[:, None]]
    session = skerry.InferenceSession(tmp_path / "out")
    actual = np.array([session.run(None, feed)[0] for feed in feeds])
    exact = np.array([reference(model, feed)[0] for feed in feeds])
    assert np.abs(actual).max() == pytest.approx(np.abs(exact).max(), rel=0.1)
