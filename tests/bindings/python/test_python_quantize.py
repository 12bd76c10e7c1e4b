"""`skerry.quantize`, and `skerry.quantization` as a stand-in for ONNX Runtime's."""

import inspect
import os
import signal
import subprocess
import sys
import tempfile
import threading
import types
from pathlib import Path

import numpy as np
import onnx
import onnxruntime.quantization
import pytest
from onnx.helper import make_node

import skerry
from agreement import reference_session
from cli_support import json_of, save_array
from quantize_support import Written, classifier, closeness, samples, scores
from skerry import quantization
from skerry.quantization import QuantFormat, QuantType, quantize_static
from support import make_model, shared_data, snr_db

X = samples(24)


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": x[None]} for x in X)

    def get_next(self):
        return next(self.feeds, None)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def reusing_one_buffer():
    buffer = X[:1].copy()
    for x in X:
        buffer[0] = x
        yield {"x": buffer}


def test_every_kind_of_source_gives_what_the_command_does(tmp_path, out):
    model, file = tmp_path / "model.onnx", save_array(tmp_path, X)
    onnx.save(classifier(), model)
    expected = json_of("quantize", model, "--samples", file, "-o", out)
    written = out.read_bytes()
    sources = [
        *(file, str(file), [file], {"x": file}, X, {"x": X}, np.asfortranarray(X)),
        *(Reader(), reusing_one_buffer(), [{"x": X[:5]}, {"x": X[5:]}], (x[None] for x in X)),
        [types.MappingProxyType({"x": X})],
    ]
    for i, source in enumerate(sources):
        out.unlink()
        given = [model, model.read_bytes(), classifier()][i % 3]
        assert skerry.quantize(given, source, out) == expected, i
        assert out.read_bytes() == written, i
    assert sorted(os.listdir(tmp_path)) == ["model.onnx", "out.onnx", "x.npy"]


def test_arrays_wait_on_the_output_s_disk_though_its_folder_exists(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    for _ in range(2):
        skerry.compile(classifier(), "c", tmp_path / "compiled", X)
        truth = np.arange(len(X)) % 5
        skerry.train(classifier(), X, truth, tmp_path / "trained", epochs=1, overwrite=True)
    assert [path.name for path in tmp_path.rglob(".*")] == [".skerry-compiled"]


def test_shapes_that_vary(out):
    report = skerry.quantize(classifier(), ({"x": samples(n - 4, n)} for n in range(5, 12)), out)
    assert report["samples"] == 28
    assert closeness(out, X) > 15


@pytest.mark.parametrize("batch", ["batch", 1, 4])
def test_a_truth_for_arrays_and_for_feeds(out, batch):
    truth = scores(classifier(), X).argmax(1)
    truth[:6] = (truth[:6] + 1) % 5
    step = 8 if batch == "batch" else batch
    for source in (X, [{"x": X[i : i + step]} for i in range(0, len(X), step)]):
        report = skerry.quantize(classifier(batch), source, out, truth=truth.tolist())
        assert (report["samples"], report["float_accuracy"]) == (24, 0.75)


def test_several_inputs_and_recurrent_state(out):
    path = shared_data("models/dtln_1.onnx")
    session = reference_session(path)
    sound, state = session.get_inputs()
    feeds, carried = [], np.zeros(state.shape, "f4")
    for frame in np.abs(np.random.default_rng(0).standard_normal((20, *sound.shape), "f4")):
        feeds.append({sound.name: frame, state.name: carried})
        carried = session.run(None, feeds[-1])[1]
    assert skerry.quantize(path, iter(feeds), out, threads=1)["samples"] == 20
    onnx.checker.check_model(out, full_check=True)
    assert snr_db(*(s.run(None, feeds[9])[0] for s in (reference_session(out), session))) > 15


def test_keywords(out, tmp_path):
    tasks = []
    pixels = np.random.default_rng(0).integers(0, 256, (6, 10, 10, 3), "u1")
    report = skerry.quantize(
        classifier(),
        pixels,
        out,
        widen="conv2",
        deny_nodes=["fc"],
        mean=(0.5, 0.4, 0.3),
        max_samples=3,
        report=tmp_path / "page.html",
        progress=lambda *update: tasks.append(update),
    )
    bits = {layer["name"]: layer["bits"] for layer in report["layers"]}
    assert (bits["conv1"], bits["conv2"], bits["fc"], report["samples"]) == (8, 16, 32, 3)
    metadata = reference_session(out).get_modelmeta().custom_metadata_map
    assert metadata["skerry.image.mean"] == "0.5,0.4,0.3"
    assert "conv2" in (tmp_path / "page.html").read_text()
    assert any(done == total for _, done, total in tasks)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "no samples"),
        ({}, {}, "no samples"),
        (iter([]), {}, "no samples"),
        (X[:0], {}, "no samples"),
        (None, {}, "samples must be a path, .* but got NoneType"),
        (np.array(["a"]), {}, "array of numbers"),
        (X[:, :2], {}, r"'samples'.*\[24, 2, 8, 8\]"),
        ({"y": X}, {}, "'y'"),
        ([{"x": X}, {"x": X[0]}], {}, r"samples\[1\]: .*add a batch axis"),
        ([{"x": X.astype("f8")}], {}, r"samples\[0\]: .*must be float32"),
        ([{"y": X}], {}, "no input named 'y'"),
        ([{}], {}, "'x' .* is missing"),
        ([(X, 3)], {}, "expected a dict .* got tuple"),
        ([{"x": X}, {"x": X * np.nan}], {}, r"'samples\[1\]' holds NaN in the input 'x'"),
        (X, {"bits": 4}, "bits must be 'auto', 8, 16 or 'mixed'"),
        (X, {"threads": "2"}, "threads must be an int"),
        (X, {"deny": [1]}, "deny must be a name"),
        (X, {"operators": {"Conv": [4]}}, "among 8 and 16"),
        (X, {"bits": "mixed", "max_accuracy_loss": 5}, "be a fraction"),
        (X, {"truth": [1, 2]}, "'truth'"),
        (X, {"report": "model.onnx"}, "ends in .html"),
    ],
)
def test_wrong_arguments_leave_no_file(source, options, message, out):
    with pytest.raises(skerry.Error, match=message):
        skerry.quantize(classifier(), source, out, **options)
    assert not os.listdir(out.parent)


def test_the_caller_s_exceptions_and_our_warnings_come_through(out):
    def broken():
        yield {"x": X}
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        skerry.quantize(classifier(), broken(), out)
    with pytest.raises(ZeroDivisionError):
        skerry.quantize(classifier(), X, out, progress=lambda *_: 1 / 0)
    assert not out.exists()
    with pytest.warns(UserWarning, match="zero") as caught:
        skerry.quantize(classifier(), X * 0, out)
    assert caught[0].filename == __file__


def test_ctrl_c_from_a_thread_that_runs_meanwhile(out):
    started = threading.Event()
    thread = threading.Thread(target=lambda: started.wait() and signal.raise_signal(signal.SIGINT))
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        skerry.quantize(classifier(), samples(200, 96), out, progress=lambda *_: started.set())
    thread.join()
    assert not os.listdir(out.parent)


def test_a_long_generator_takes_no_more_memory(out, tmp_path):
    """But for the float outputs that the quantizer keeps, up to 2 MiB. The samples are 55 MB."""
    onnx.save(classifier(), tmp_path / "model.onnx")
    script = """if True:
        import sys, numpy, skerry
        random = numpy.random.default_rng(0)
        feeds = ({"x": random.random((1, 3, 48, 48), "f4")} for _ in range(int(sys.argv[1])))
        skerry.quantize(sys.argv[2], feeds, sys.argv[3], threads=1)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    few, many = (
        1024 * int(subprocess.check_output(command, cwd=Path(skerry.__file__).parents[1]))
        for count in ("10", "2000")
        for command in [[sys.executable, "-c", script, count, tmp_path / "model.onnx", out]]
    )
    assert many - few < 2 << 20


@pytest.mark.parametrize("name", ["quantize_static", "quant_pre_process"])
def test_the_arguments_and_defaults_are_onnx_runtime_s(name):
    ours, theirs = (
        [
            (p.name, getattr(p.default, "name", p.default))
            for p in inspect.signature(getattr(module, name)).parameters.values()
            if p.kind is p.POSITIONAL_OR_KEYWORD
        ]
        for module in (quantization, onnxruntime.quantization)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_channel": True, "activation_type": "QUInt8"},
        {"activation_type": "QUInt16"},
        {"activation_type": "QInt16", "weight_type": "QInt16"},
        {"extra_options": {"ActivationSymmetric": True}},
        {"nodes_to_exclude": ["conv1"]},
        {"nodes_to_quantize": ["conv2"]},
        {"op_types_to_quantize": ["Conv"]},
    ],
)
def test_quantize_static_gives_the_types_that_onnx_runtime_does(options, tmp_path):
    found = []
    for module in (quantization, onnxruntime.quantization):
        given = {k: module.QuantType[v] if "_type" in k[-5:] else v for k, v in options.items()}
        path = tmp_path / f"{module.__name__}.onnx"
        module.quantize_static(classifier(), path, Reader(), **given)
        written = Written(path)
        (_, _, zero), (weights, scale, *_) = (written.operands("conv2", i) for i in (0, 1))
        found.append((written.quantized_layers(), zero.dtype, zero == 0, weights.dtype, scale.size))
    assert found[0] == found[1]
    assert closeness(tmp_path / "skerry.quantization.onnx", X) > 18


def test_reduce_range_external_data_and_onnx_runtime_s_own_enums(out):
    kind = onnxruntime.quantization.QuantType.QUInt8
    options = {"reduce_range": True, "use_external_data_format": True, "activation_type": kind}
    quantize_static(classifier(), out, Reader(), **options)
    assert np.abs(Written(out).operands("conv2", 1)[0]).max() == 63
    assert Written(out).operands("conv2", 0)[2].dtype == np.uint8
    assert out.with_suffix(".onnx.data").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quant_format": QuantFormat.QOperator}, "written as QDQ"),
        ({"calibration_cache_path": "cache.json"}, "neither read nor written"),
        ({"extra_options": {"WeightSymmetric": False}}, "weights are symmetric"),
        ({"extra_options": {"DedicatedQDQPair": True, "EnableSubgraph": False}}, "share one pair"),
        ({"extra_options": {"QuantizeBias": False, "CalibMovingAverage": True}}, "are int32"),
    ],
)
def test_what_is_not_followed_gives_one_warning(options, message, out):
    with pytest.warns(UserWarning, match=message) as caught:
        quantize_static(classifier(), out, Reader(), **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert closeness(out, X) > 18


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"op_types_to_quantize": ["Gemm", "Cnov"]}, "'Cnov', which is no operator"),
        ({"extra_options": {"ActivationSymetric": True}}, "nearest is 'ActivationSymmetric'"),
        ({"weight_type": QuantType.QInt4}, "QInt4 is not supported"),
        ({"weight_type": QuantType.QInt16}, "activation_type of 16 bits"),
        ({"calibrate_method": "minmax"}, "must be one of CalibrationMethod.MinMax"),
        ({"nodes_to_quantize": ["conv3"]}, "no node 'conv3'"),
        ({"extra_options": {"TensorQuantOverrides": {"c": [{}]}}}, "not supported"),
    ],
)
def test_what_is_refused(options, message, out):
    with pytest.raises(skerry.Error, match=message):
        quantize_static(classifier(), out, Reader(), **options)


def test_quant_pre_process_as_a_function_and_a_program(tmp_path, out):
    nodes = [make_node("Conv", ["x", "w"], ["c"]), make_node("Mul", ["c", "k"], ["y"])]
    model = make_model(nodes, {"x": X}, {"w": X[:2], "k": np.float32(3)})
    quantization.shape_inference.quant_pre_process(model, out, skip_optimization=True)
    assert [node.op_type for node in onnx.load(out).graph.node] == ["Conv", "Mul"]
    program = [sys.executable, "-m", "skerry.quantization.preprocess", "--auto_merge", "True"]
    folder = Path(skerry.__file__).parents[1]
    subprocess.run([*program, "--input", out, "--output", out], cwd=folder, check=True)
    assert [node.op_type for node in onnx.load(out).graph.node] == ["Conv"]
    assert snr_db(scores(out, X), scores(model, X)) > 100


@pytest.mark.parametrize("bits", [8, 16])
def test_unsigned_weights_are_unsigned_and_change_no_result(bits, out):
    results = []
    for kind in (f"Int{bits}", f"UInt{bits}"):
        types = {"activation_type": QuantType[f"QUInt{bits}"], "weight_type": QuantType[f"Q{kind}"]}
        quantize_static(classifier(), out, Reader(), per_channel=True, **types)
        weights = [tensor for tensor in onnx.load(out).graph.initializer if len(tensor.dims) > 1]
        assert {tensor.data_type for tensor in weights} == {getattr(onnx.TensorProto, kind.upper())}
        results.append(skerry.InferenceSession(out).run(None, {"x": X})[0])
    np.testing.assert_array_equal(*results)
