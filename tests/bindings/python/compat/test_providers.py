"""The providers, as scripts for TIDL use them."""

import gc
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import skerry
from analyzer_support import SHAPE, TARGETS, frames, split_model
from camera_models import Net
from support import snr_db

pytestmark = pytest.mark.filterwarnings("error")

COMPILING, EXECUTING = "SkerryCompilationProvider", "SkerryExecutionProvider"
CPU = "CPUExecutionProvider"
MODEL = split_model().SerializeToString()
FRAMES = frames(3)
FEED = {"x": FRAMES[0]}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def session(provider, options=None, model=MODEL):
    given = {"artifacts_folder": "out", "advanced_options:calibration_frames": 3} | (options or {})
    return skerry.InferenceSession(model, providers=[provider, CPU], provider_options=[given, {}])


def calibrated(options=None, model=MODEL, samples=FRAMES):
    compiling = session(COMPILING, options, model)
    for frame in samples:
        compiling.run(None, {"x": frame})
    return compiling


def in_float(feed=FEED, model=MODEL):
    return skerry.InferenceSession(model).run(None, feed)[0]


def report():
    return json.loads(Path("out/report.json").read_text())


def on_the_cpu():
    return [node["name"] for node in report()["fallbacks"]]


def spans(stats, phase):
    starts = [key for key in stats if key.endswith(f"_{phase}_start")]
    return [stats[key.removesuffix("start") + "end"] - stats[key] for key in starts]


@pytest.mark.parametrize("target", TARGETS)
def test_a_script_for_tidl(target):
    Path("model.onnx").write_bytes(MODEL)
    options = {
        "tidl_tools_path": None,
        "artifacts_folder": "out",
        "target": target,
        "tensor_bits": "8",
        "accuracy_level": 1,
        "debug_level": 0,
        "max_num_subgraphs": 16,
        "deny_list": "Slice, Split",
        "deny_list:layer_name": "",
        "advanced_options:calibration_frames": 3,
        "advanced_options:calibration_iterations": "2",
    }
    assert {COMPILING, EXECUTING} < set(skerry.get_available_providers())
    compiling = skerry.InferenceSession(
        "model.onnx", skerry.SessionOptions(), [COMPILING, CPU], [options, {}]
    )
    assert compiling.get_providers() == [COMPILING, CPU]
    for frame in FRAMES:
        assert not Path("out/plan.json").exists()
        assert compiling.get_TI_benchmark_data()["estimated"] == 0
        (y,) = compiling.run(None, {"x": frame})
        np.testing.assert_array_equal(y, in_float({"x": frame}))
    assert (report()["target"], report()["quantization"]["samples"]) == (target, 3)

    executing = skerry.InferenceSession("model.onnx", providers=[(EXECUTING, options), CPU])
    (y,) = executing.run(["y"], FEED)
    assert 20 < snr_db(y, in_float()) < 50
    np.testing.assert_array_equal(compiling.run(None, FEED)[0], y)
    np.testing.assert_array_equal(skerry.InferenceSession("out").run(None, FEED)[0], y)
    assert [(x.name, x.shape) for x in executing.get_inputs()] == [("x", list(SHAPE))]


def test_benchmark_data_are_the_estimates():
    stats, estimate = calibrated().get_TI_benchmark_data(), report()["estimate"]
    assert stats["estimated"] == 1
    assert all(type(value) is int for value in stats.values())
    copies = spans(stats, "copy_in") + spans(stats, "copy_out")
    assert len(copies) == 4
    assert min(copies + spans(stats, "proc")) > 0
    for nanoseconds, key in [
        (stats["ts:run_end"] - stats["ts:run_start"], "ms"),
        (sum(spans(stats, "proc")), "accelerator_ms"),
        (sum(copies), "copy_ms"),
    ]:
        assert nanoseconds == pytest.approx(estimate[key] * 1e6, abs=10)
    assert stats["ddr:read_end"] - stats["ddr:read_start"] == estimate["ddr_read_bytes"]
    assert stats["ddr:write_end"] - stats["ddr:write_start"] == estimate["ddr_written_bytes"]


def test_without_an_estimate_benchmark_data_are_the_host_s():
    for runner in (skerry.InferenceSession(MODEL), calibrated({"tensor_bits": 32})):
        runner.run(None, FEED)
        stats = runner.get_benchmark_data()
        assert stats["estimated"] == 0
        assert stats["ts:run_end"] - stats["ts:run_start"] == stats["host:run_ns"] > 0


def test_the_analysis_keeps_the_host_s_times_apart():
    calibrated()
    for runner in (session(EXECUTING), skerry.InferenceSession("out")):
        assert runner.get_analysis()["host_ms"] is None
        runner.run(None, FEED)
        analysis = runner.get_analysis()
        assert analysis["estimate"] == report()["estimate"]
        assert analysis["host_ms"] >= sum(part["host_ms"] for part in analysis["subgraphs"]) > 0
    with pytest.raises(skerry.Error, match="not compiled for an accelerator"):
        skerry.InferenceSession(MODEL).get_analysis()


def test_frames_are_copied():
    calibrated()
    expected = report()
    compiling, buffer = session(COMPILING), np.empty(SHAPE, np.float32)
    for frame in FRAMES:
        buffer[...] = frame
        compiling.run(None, {"x": buffer})
    assert report() == expected


def test_threads_share_a_calibration():
    compiling = session(COMPILING)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: compiling.run(None, FEED)[0], range(8)))
    assert min(snr_db(y, in_float()) for y in results) > 20
    assert report()["quantization"]["samples"] == 3


def test_an_open_batch_takes_the_size_of_the_frames():
    model = split_model(batch="batch").SerializeToString()
    pairs = frames(3, shape=(2, *SHAPE[1:]))
    compiling = calibrated(model=model, samples=pairs[:1])
    with pytest.raises(skerry.Error, match=r"was \[2, 32, 24, 24\] in the first frame"):
        compiling.run(None, FEED)
    for pair in [*pairs[1:], pairs[0]]:
        (y,) = compiling.run(None, {"x": pair})
    assert 20 < snr_db(y, in_float({"x": pairs[0]}, model)) < 50
    (y,) = calibrated(model=model).run(None, FEED)
    assert 20 < snr_db(y, in_float()) < 50


@pytest.mark.parametrize(("bits", "least", "most"), [(16, 50, 110), ("32", 110, np.inf)])
def test_tensor_bits(bits, least, most):
    (y,) = calibrated({"tensor_bits": bits}).run(None, FEED)
    assert least < snr_db(y, in_float()) <= most
    assert on_the_cpu() == ["odd"]


def test_each_way_to_calibrate_gives_its_own_model():
    def model_with(**options):
        calibrated(options)
        return Path("out/model.qdq.onnx").read_bytes()

    off = {"activation_clipping": 0, "weight_clipping": 0, "bias_calibration": 0}
    plain, uncorrected = model_with(accuracy_level=0), model_with(calibration_iterations=0)
    assert len({plain, uncorrected, model_with()}) == 3
    assert model_with(accuracy_level=2) == model_with(accuracy_level=9, **off) == plain
    assert model_with(accuracy_level=9, bias_calibration=0) == uncorrected
    model_with(quantization_scale_type=1)
    assert np.log2(report()["subgraphs"][0]["inputs"][0]["scale"]).is_integer()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"deny_list": "Slice, Relu"}, ["relu", "odd"]),
        ({"deny_list:layer_type": ["Relu"]}, ["relu", "odd"]),
        ({"deny_list:layer_name": "third"}, ["odd", "third"]),
        ({"deny_list:layer_name": " d ,"}, ["odd", "second"]),
        ({"allow_list:layer_name": "second, third"}, ["first", "relu", "odd"]),
        ({"max_num_subgraphs": "1"}, ["first", "relu", "odd"]),
    ],
)
def test_what_stays_on_the_cpu(options, expected):
    (y,) = calibrated(options).run(None, FEED)
    assert on_the_cpu() == expected
    assert snr_db(y, in_float()) > 20


def test_the_16_bit_lists():
    def widths(options):
        calibrated(options)
        constants = onnx.load("out/model.qdq.onnx").graph.initializer
        kernels = [c for c in constants if c.dims == [32, 32, 3, 3]]
        wide = sum(c.data_type == onnx.TensorProto.INT16 for c in kernels)
        return wide, {layer["name"]: layer["bits"] for layer in report()["layers"]}["third"]

    assert widths({}) == (0, 8)
    assert widths({"advanced_options:params_16bit_names_list": "third"}) == (1, 8)
    assert widths({"advanced_options:output_feature_16bit_names_list": "y"}) == (1, 16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tidl_tools_path": "/t", "advanced_options:num_cores": 1}, "no effect.*tools.*num_cores"),
        ({"object_detection:keep_top_k": 9, "bias_clipping": 1}, "no effect.*keep_top_k.*bias"),
        ({"quantization_scale_type": 4}, "4 has no effect"),
        ({"mixed_precision_factor": 1.2}, "no limit on time"),
        ({"prequantized_model": 1}, "the model is in float"),
    ],
)
def test_options_that_do_nothing_warn(options, message):
    with pytest.warns(UserWarning, match=message) as caught:
        calibrated(options)
    assert [warning.filename for warning in caught] == [__file__]
    assert on_the_cpu() == ["odd"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"artifacts_folder": None}, "needs the option 'artifacts_folder'"),
        ({"artifacts_folder": __file__}, "is a file"),
        ({"artifacts_folder": f"{__file__}/out"}, "cannot write to artifacts_folder"),
        ({"tensor_bits": 4}, r"8, 16 or 32 \(float\) for tda4vm"),
        ({"tensor_bits": 16, "target": "nvdla-small"}, r"8 or 32 \(float\) for nvdla-small"),
        ({"target": "cortex-m4"}, "has no accelerator"),
        ({"accuracy_level": "high"}, "0, 1, 2 or 9"),
        ({"calibration_frames": 4}, "given twice"),
        ({"advanced_options:calibration_frames": 0}, "calibration_frames must be an int from 1"),
        ({"max_num_subgraphs": 17}, "from 0 to 16"),
        ({"allow_list:layer_name": "first", "deny_list": "Relu"}, "cannot be combined"),
        ({"tensor_bit": 16}, "no option 'tensor_bit'; the nearest is 'tensor_bits'"),
        ({"advanced_options:calibration_frame": ""}, "the nearest is 'calibration_frames'"),
        ({"deny_list": "Slise"}, "no operator; the nearest is 'Slice'"),
        ({"deny_list:layer_name": "secnd"}, "the model lacks; the nearest is 'second'"),
        ({"allow_list:layer_name": "first, secnd"}, "the model lacks; the nearest is 'second'"),
        ({"params_16bit_names_list": "fire3"}, "'fire3', which the model lacks"),
        ({"output_feature_16bit_names_list": "y, z"}, "'z', which the model lacks"),
    ],
)
def test_bad_options_are_refused_before_any_frame(options, message):
    with pytest.raises(skerry.Error, match=message):
        session(COMPILING, options)
    assert not os.listdir()


def test_with_open_shapes_a_wrong_name_is_refused_at_the_first_frame():
    model = split_model(batch="batch").SerializeToString()
    compiling = session(COMPILING, {"deny_list:layer_name": "secnd"}, model)
    with pytest.raises(skerry.Error, match="the nearest is 'second'"):
        compiling.run(None, FEED)
    with pytest.warns(UserWarning, match="nothing was compiled"):
        del compiling
        gc.collect()


def test_an_executing_session_refuses_wrong_names_too():
    calibrated()
    for options in ({"debug_levl": 1}, {"deny_list:layer_name": "secnd"}):
        with pytest.raises(skerry.Error, match="the nearest is"):
            session(EXECUTING, options)


@pytest.mark.parametrize("options", [{"deny_list:layer_name": "erf2"}, {"deny_list": "Erf"}])
def test_denying_a_part_of_a_gelu_denies_the_whole(options):
    net = Net(x=SHAPE)
    model = net.model(y=net.conv(net.erf_gelu(net.conv("x", 32, 32)), 32, 32))
    calibrated(options, model.SerializeToString())
    assert [node["op"] for node in report()["fallbacks"]] == ["Gelu"]
    session(EXECUTING, options, model.SerializeToString())


@pytest.mark.parametrize(
    ("providers", "message"),
    [
        (["TIDLExecutionProvider", CPU], f"write {EXECUTING} in its place"),
        (["TIDLCompilationProvider", CPU], f"write {COMPILING} in its place"),
        (["SkerryCompilerProvider", CPU], f"write {COMPILING} in its place"),
        ([("SkeryExecutionProvider", {"artifacts_folder": "out"})], f"write {EXECUTING} in its"),
        ([CPU, (COMPILING, {"artifacts_folder": "out"})], "put it first"),
    ],
)
def test_the_cpu_never_stands_in_for_an_accelerator(providers, message):
    with pytest.raises(skerry.Error, match=message):
        skerry.InferenceSession(MODEL, providers=providers)


def test_a_bad_frame_does_not_count():
    compiling = calibrated(samples=FRAMES[:2])
    for frame, message in [(FRAMES[0] * np.nan, "holds NaN"), (FRAMES[0, 0], "'x'")]:
        with pytest.raises(skerry.Error, match=message):
            compiling.run(None, {"x": frame})
    with pytest.raises(skerry.Error, match="2 of the 3 frames"):
        compiling.get_analysis()
    compiling.run(None, FEED)
    assert report()["quantization"]["samples"] == 3


def test_a_failed_compilation_keeps_the_frames():
    compiling = calibrated(samples=FRAMES[:2])
    Path("out/report.json").write_text("mine")
    with pytest.raises(skerry.Error, match="would be lost"):
        compiling.run(None, FEED)
    Path("out/report.json").unlink()
    compiling.run(None, FEED)
    assert report()["quantization"]["samples"] == 3


def stop_early():
    with pytest.warns(UserWarning, match="nothing was compiled.*2 of the 3 frames"):
        calibrated(samples=FRAMES[:2])
        gc.collect()


def test_too_few_frames():
    with pytest.raises(skerry.Error, match=f"no artifacts.*{COMPILING}"):
        session(EXECUTING)
    stop_early()
    with pytest.raises(skerry.Error, match=r"no artifacts.*2 of the 3 frames"):
        session(EXECUTING)

    (expected,) = calibrated().run(None, FEED)
    session(EXECUTING)
    stop_early()
    with pytest.raises(skerry.Error, match=r"from before the last calibration.*2 of the 3 frames"):
        session(EXECUTING)
    Path("out/unfinished_calibration.json").unlink()
    np.testing.assert_array_equal(session(EXECUTING).run(None, FEED)[0], expected)

    stop_early()
    skerry.compile(MODEL, "tda4vm", "out", keep_float=True)
    assert session(EXECUTING).get_analysis()["estimate"] is None


def test_a_script_that_ends_too_early_is_told():
    Path("model.onnx").write_bytes(MODEL)
    providers = [(COMPILING, {"artifacts_folder": "out"})]
    script = f"import skerry; session = skerry.InferenceSession('model.onnx', None, {providers})"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True)
    assert b"0 of the 20 frames" in done.stderr


def test_artifacts_of_something_else_are_refused():
    calibrated()
    with pytest.raises(skerry.Error, match="from another model"):
        session(EXECUTING, model=split_model(seed=1).SerializeToString())
    with pytest.raises(skerry.Error, match="for tda4vm, not nvdla-small"):
        session(EXECUTING, {"target": "nvdla-small"})
    onnx.save(onnx.shape_inference.infer_shapes(split_model()), "same.onnx")
    session(EXECUTING, model="same.onnx")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tensor_bits": 16}, "tensor_bits is 16, but the artifacts have layers in 8 bits"),
        ({"tensor_bits": 32}, "tensor_bits is 32"),
        ({"deny_list": "CumSum, Relu"}, "names Relu, which the artifacts offload"),
        ({"deny_list:layer_name": "odd, d"}, "names 'second', which the artifacts offload"),
        ({"allow_list:layer_name": "first, relu"}, "leaves out 'second'"),
        ({"max_num_subgraphs": 1}, "the artifacts offload 2"),
        ({"output_feature_16bit_names_list": "third"}, "'third', which has 8 bits"),
        ({"quantization_scale_type": 1}, "not powers of two"),
    ],
)
def test_options_that_contradict_the_artifacts(options, message):
    calibrated()
    with pytest.raises(skerry.Error, match=f"{message}.*compile again"):
        session(EXECUTING, options)
    calibrated(options)
    session(EXECUTING, options)


def test_a_quantized_model_needs_no_calibration():
    calibrated()
    quantized = Path("out/model.qdq.onnx").read_bytes()
    calibrated({"prequantized_model": 1}, quantized, FRAMES[:1])
    assert (report()["quantization"], on_the_cpu()) == (None, ["odd"])


@pytest.mark.parametrize("target", TARGETS)
def test_layer_dumps(target, capsys):
    model = split_model(["../../up", "relu", "odd", "/a\x1b", "/A\x1b"]).SerializeToString()
    calibrated({"target": target}, model)
    session(EXECUTING, {"debug_level": 1}, model).run(None, FEED)
    printed = capsys.readouterr().err
    assert "'odd' falls back" in printed
    assert "\x1b" not in printed
    assert not Path("out/trace").exists()

    session(EXECUTING, {"debug_level": 3}, model).run(None, FEED)
    (y,) = session(EXECUTING, {"debug_level": 4, "trace_folder": "t"}, model).run(None, FEED)
    assert sorted(os.listdir()) == ["out", "t"]
    layers = json.loads(Path("t/layers.json").read_text())
    assert [layer["subgraph"] for layer in layers] == [0, 2, 2]
    assert layers[0]["layer"] == "../../up"
    files = [layer["file"] for layer in layers]
    assert sorted(os.listdir("out/trace")) == [*files, "layers.json"]
    assert np.load(f"t/{files[-1]}").dtype == np.int8
    np.testing.assert_allclose(np.load(f"t/{layers[-1]['float_file']}"), y, rtol=1e-6)


def test_a_session_keeps_its_provider():
    with pytest.raises(skerry.Error, match="make one"):
        skerry.InferenceSession(MODEL).set_providers([EXECUTING])
