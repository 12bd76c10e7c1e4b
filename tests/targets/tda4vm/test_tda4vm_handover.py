"""The model and the options that a TDA4VM folder holds for TI's tools."""

import html

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import skerry
from camera_models import Net
from other_runtimes import TIDL
from spelled_operators import SPELLED, X, model_around
from support import run_skerry, snr_db
from tda4vm_support import Compiled, normal_frames, reference

FRAMES = [{"x": x} for x in X[:8, None]]
TO_FLOAT = {"to": TensorProto.FLOAT}


def for_tidl(compiled):
    """The path of the model that README.txt names."""
    takes_qdq = compiled.options()["advanced_options:prequantized_model"]
    name = "../model.qdq.onnx" if takes_qdq else "model.float.onnx"
    assert f"that session is {name}," in (compiled.folder / "build/README.txt").read_text()
    assert (compiled.folder / "build/model.float.onnx").exists() != takes_qdq
    return compiled.folder / "build" / name


def listed(compiled, option):
    return list(filter(None, compiled.options()[option].split(", ")))


def check_names(compiled):
    """Each name in the options is one that the model for TI's tools has."""
    graph = onnx.load(for_tidl(compiled)).graph
    assert set(listed(compiled, "deny_list:layer_name")) <= {node.name for node in graph.node}
    for kind in ("output_feature", "params"):
        names = listed(compiled, f"advanced_options:{kind}_16bit_names_list")
        assert set(names) <= {node.output[0] for node in graph.node}


def warp(net, x):
    theta = net("Reshape", net("Slice", net("Flatten", x), [0], [6], [1]), [1, 2, 3])
    grid = net("AffineGrid", net("Mul", theta, 0.2), [1, 4, 6, 6], align_corners=1)
    return net("GridSample", x, grid, mode="linear", align_corners=1)


def spectrum(net, x):
    parts = net("DFT", net("Unsqueeze", x, [4]), "", np.int64(-2))
    return net("ReduceSum", parts, [4], keepdims=0)


def if_any(net, x):
    found = net("ReduceMax", net("Greater", x, -100.0), [1])
    return net("Mul", x, net("Cast", found, saturate=1, **TO_FLOAT))


NEWER = {
    "gelu": (20, lambda net, x: net("Gelu", x)),
    "tanh_gelu": (20, lambda net, x: net("Gelu", x, approximate="tanh")),
    "pool": (19, lambda net, x: net("AveragePool", x, kernel_shape=[1, 1], dilations=[1, 1])),
    "circular": (
        20,
        lambda net, x: net(
            "MaxPool", net("Pad", x, [0, 0, 1, 2, 0, 0, 1, 0], mode="wrap"), kernel_shape=[3, 3]
        ),
    ),
    "warp": (20, warp),
    "spectrum": (20, spectrum),
    "any": (20, if_any),
    "group_norm": (
        21,
        lambda net, x: net("GroupNormalization", x, net.normal(4), net.normal(4), num_groups=2),
    ),
    "rms_norm": (23, lambda net, x: net("RMSNormalization", x, net.normal(6))),
    "attention": (23, lambda net, x: net("Attention", x, x, x, is_causal=1)),
}


@pytest.fixture(params=["today", pytest.param("1.15", marks=pytest.mark.full)])
def run_elsewhere(request):
    """Runs a file in a version of ONNX Runtime."""
    if request.param == "today":
        return reference
    if not TIDL.exists():
        pytest.skip(f"{TIDL.python} is absent; `./dev test --full` makes it")
    return TIDL.run


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", NEWER)
def test_newer_opsets_are_written_for_ti_s_runtime(name, bits, tmp_path, run_elsewhere):
    source = model_around(*NEWER[name])
    compiled = Compiled(tmp_path, source, FRAMES, ["--bits", bits])
    written = onnx.load(for_tidl(compiled))
    assert (written.opset_import[0].version, written.ir_version) == (18, 8)
    check_names(compiled)
    exact = reference(source, FRAMES[0])
    assert snr_db(run_elsewhere(for_tidl(compiled), FRAMES[0]), exact) > (15 if bits == 8 else 100)
    assert snr_db(compiled.run(FRAMES[0]), exact) > (15 if bits == 8 else 50)


@pytest.mark.full
@pytest.mark.parametrize("bits", [8, 16])
def test_an_export_of_pytorch(torch, bits, tmp_path, run_elsewhere):
    nn = torch.nn
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Conv2d(4, 8, 3, padding=1, padding_mode="circular"),
        nn.GELU(),
        nn.AvgPool2d(2),
        nn.Upsample(scale_factor=2),
        nn.Hardswish(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.LayerNorm(8),
        nn.Linear(8, 5),
    ).eval()
    x = torch.from_numpy(X[:1])
    source = torch.onnx.export(module, (x,), input_names=["x"]).model_proto
    assert source.opset_import[0].version >= 20
    compiled = Compiled(tmp_path, source, FRAMES, ["--bits", bits])
    assert {"Gelu", "HardSwish", "LayerNormalization"} <= set(compiled.offloaded())
    (y,) = run_elsewhere(for_tidl(compiled), FRAMES[0])
    assert snr_db(y, module(x).detach().numpy()) > (12 if bits == 8 else 100)


@pytest.mark.parametrize("bits", [8, 16])
def test_gelu_is_offloaded_only_as_ti_s_pattern(bits, tmp_path):
    def operators(compiled):
        nodes = onnx.load(for_tidl(compiled)).graph.node
        return {node.name: node.op_type for node in nodes}

    exact = Compiled(tmp_path / "erf", model_around(*NEWER["gelu"]), FRAMES, ["--bits", bits])
    assert exact.offloaded() == ["Conv", "Gelu", "Conv"]
    assert "Div Erf Add Mul Mul" in " ".join(operators(exact).values())

    rough = Compiled(tmp_path / "tanh", model_around(*NEWER["tanh_gelu"]), FRAMES, ["--bits", bits])
    assert rough.reasons == {"gelu1": "it is GELU by Tanh, and TI's tools know only that by Erf"}
    parts = [name for name, op in operators(rough).items() if op in ("Mul", "Add", "Tanh")]
    assert listed(rough, "deny_list:layer_name") == parts


@pytest.mark.parametrize(
    ("name", "op"),
    [("erf_gelu", "Gelu"), ("hard_swish", "HardSwish"), ("layer_norm", "LayerNormalization")],
)
def test_what_the_quantizer_spelled_out_is_offloaded_whole(name, op, tmp_path):
    source, path = model_around(*SPELLED[name]), tmp_path / "int8.onnx"
    skerry.quantize(source, X, path, bits=8, symmetric=True, signed=True, per_channel=False)
    compiled = Compiled(tmp_path, onnx.load(path))
    assert compiled.offloaded() == ["Conv", op, "Conv"]
    assert snr_db(compiled.run(FRAMES[0]), reference(source, FRAMES[0])) > 20


def test_what_ti_s_runtime_lacks_is_refused(tmp_path):
    def dilated(net, x):
        return net("AveragePool", x, kernel_shape=[2, 2], dilations=[2, 2], pads=[1] * 4)

    model = model_around(19, dilated)
    with pytest.raises(skerry.Error, match=r"'averagepool1'.*needs opset 19.*export the model"):
        skerry.compile(model, "tda4vm", tmp_path / "out", X)
    assert not (tmp_path / "out").exists()
    assert skerry.compile(model, "tda4vm", tmp_path / "out", keep_float=True)["fallbacks"]


@pytest.mark.parametrize(
    ("flags", "takes_copy"),
    [(["--bits", 8], False), (["--bits", 16], True), (["--widen-weights", "conv0"], True)],
)
def test_the_reports_say_when_ti_s_tools_pick_the_scales(flags, takes_copy, tmp_path):
    compiled = Compiled(tmp_path, model_around(*NEWER["gelu"]), FRAMES, flags)
    sentence = compiled.report["handover"]
    command = [tmp_path / "model.onnx", "--samples", tmp_path / "samples.npz", *flags]
    text = run_skerry("compile", *command, "--target", "tda4vm", "-o", compiled.folder).stdout
    page = html.unescape((compiled.folder / "report.html").read_text())
    assert (sentence is not None) == takes_copy == (for_tidl(compiled).name == "model.float.onnx")
    for shown in (" ".join(text.split()), page):
        assert ("pick their own scales" in shown) == takes_copy
        assert not takes_copy or shown.index(sentence) < shown.index("Offloaded")


def test_a_folder_in_8_bits_keeps_no_earlier_float_copy(tmp_path):
    for bits in (16, 8):
        compiled = Compiled(tmp_path, model_around(*NEWER["gelu"]), FRAMES, ["--bits", bits])
    assert for_tidl(compiled).name == "model.qdq.onnx"


def test_a_model_that_comes_in_16_bits_gets_a_float_copy(tmp_path, run_elsewhere):
    """Its Relu is left to the range of an unsigned result, as ONNX Runtime's quantizer does."""
    net = Net(x=(1, 4, 6, 6))

    def rounded(x, zero):
        scale = np.float32(2**-12)
        return net("DequantizeLinear", net("QuantizeLinear", x, scale, zero), scale, zero)

    steps = net.normal(4, 4, 1, 1, deviation=2000).astype(np.int16)
    weights = net("DequantizeLinear", steps, np.float32(2**-12))
    y = rounded(net("Conv", rounded("x", np.int16(0)), weights), np.uint16(0))
    source = net.model(21, y=y)
    compiled = Compiled(tmp_path, source)
    assert (compiled.offloaded(), compiled.options()["tensor_bits"]) == (["Conv"], 16)
    assert snr_db(run_elsewhere(for_tidl(compiled), FRAMES[0]), reference(source, FRAMES[0])) > 60


def test_the_lists_name_no_layer_that_the_quantizer_added(tmp_path):
    net = Net(x=(1, 8, 16, 16))
    sizes = np.geomspace(0.02, 20, 16)
    x = net("Conv", net.conv("x", 8, 8), net.normal(16, 8, 1, 1) * sizes.reshape(16, 1, 1, 1))
    x = net("Mul", x, net("Sigmoid", x))
    model = net.model(y=net("Conv", x, net.normal(4, 16, 1, 1) / sizes.reshape(16, 1, 1)))
    compiled = Compiled(tmp_path, model, normal_frames(net), ["--widen", "sigmoid2"])
    assert compiled.offloaded().count("Mul") == 2
    assert "sigmoid2_0" in listed(compiled, "advanced_options:output_feature_16bit_names_list")
    check_names(compiled)


@pytest.mark.parametrize("flags", [["--bits", 8], ["--widen", "conv0"]])
def test_names_that_a_list_cannot_hold_are_changed_in_the_model(flags, tmp_path):
    net = Net(x=(1, 4, 6, 6))
    x = net.conv(net.conv("x", 4, 4), 4, 4)
    model = net.model(**{"y": net("Erf", net("Erf", x)), "a, b": "conv0_0"})
    model.graph.node[2].name = 'c,conv0 "d"'
    compiled = Compiled(tmp_path, model, FRAMES, flags)
    assert listed(compiled, "deny_list:layer_name") == ['c_conv0_"d"', "erf3"]
    wide = listed(compiled, "advanced_options:output_feature_16bit_names_list")
    assert wide == ([] if 8 in flags else ["a__b"])
    check_names(compiled)
    assert 'c,conv0 "d" is c_conv0_"d"' in (compiled.folder / "build/README.txt").read_text()
    assert 'c,conv0 "d"' in compiled.reasons
    assert min(map(snr_db, compiled.run(FRAMES[0]), reference(model, FRAMES[0]))) > 20


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("powers", [False, True])
def test_the_type_of_scales_is_passed_on(powers, bits, tmp_path):
    model = model_around(13, lambda net, x: net("Softmax", net("Mul", x, net("Sigmoid", x))))
    compiled = Compiled(tmp_path, model, FRAMES, ["--bits", bits, *["--power-of-two"] * powers])
    assert compiled.options()["advanced_options:quantization_scale_type"] == powers
    scales = [scale for scale, _ in compiled.codings().values()]
    assert all(np.log2(np.float64(scale)).is_integer() for scale in scales) == powers
