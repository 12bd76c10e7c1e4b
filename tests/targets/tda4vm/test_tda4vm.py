"""Whole models on the TDA4VM: accuracy, number rules, and the files for TI's tools."""

import numpy as np
import onnx
import pytest

import camera_models
from camera_models import Net
from support import shared_data, snr_db
from tda4vm_support import Compiled, normal_frames, reference

PARTS = {
    "backbone": camera_models.backbone,
    "recurrent_cell": camera_models.recurrent_cell,
    "dynamic_head": camera_models.dynamic_head,
}
VARIANTS = {
    "deep_backbone": lambda: camera_models.backbone(blocks=2, batch_norm=True, seed=1),
    "smooth_backbone": lambda: camera_models.backbone(resize="linear", sigmoid=True, seed=2),
    "split_cell": lambda: camera_models.recurrent_cell("Split", seed=3),
    "sliced_cell": lambda: camera_models.recurrent_cell("Slice", seed=4),
    "split_dynamic_head": lambda: camera_models.dynamic_head("Split", seed=5),
}


def check_part(folder, name, part, bits, flags=()):
    _, inputs = part.save(folder, 20 if "cell" in name else 3)
    samples = [word for x, path in inputs.items() for word in ("--samples", f"{x}={path}")]
    compiled = Compiled(folder, part.model, flags=[*samples, "--bits", bits, *flags])

    frames = part.frames(10 if "cell" in name else 2, seed=2)
    actual = zip(*(compiled.run(frame) for frame in frames), strict=True)
    exact = zip(*(reference(part.model, frame) for frame in frames), strict=True)
    figures = [snr_db(a, e) for a, e in zip(actual, exact, strict=True)]
    print(f"{name}, {bits} bits: {min(figures):.1f} dB")
    assert min(figures) >= (20 if bits == 8 else 45)

    if "dynamic" in name:
        reasons = [x["reason"] for x in compiled.report["fallbacks"] if x["op"] == "Conv"]
        assert reasons == ["its weights are not constant"] * 2
        assert compiled.offloaded().count("Conv+Relu") == 2
    elif "--deny" not in flags:
        assert not compiled.reasons
        assert compiled.report["offloaded_mac_share"] == 1
    return compiled


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", PARTS | VARIANTS)
def test_camera_network(tmp_path, name, bits):
    check_part(tmp_path, name, (PARTS | VARIANTS)[name](), bits)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("name", PARTS)
def test_camera_network_at_level_0_with_its_deny_list(tmp_path, name, bits):
    part = PARTS[name]()
    flags = ["--accuracy-level", 0, *(["--deny", part.deny] if part.deny else [])]
    compiled = check_part(tmp_path, name, part, bits, flags)
    denied = {node.name for node in part.model.graph.node if node.op_type in part.deny.split(", ")}
    assert denied <= set(compiled.reasons)
    assert denied <= set(compiled.options()["deny_list:layer_name"].split(", "))


def test_two_frames_calibrate_a_recurrent_cell(tmp_path):
    """Each tensor has shown only 256 values, so new frames often reach further."""
    for seed, gates in enumerate(["apart", "Split", "Slice"]):
        part = camera_models.recurrent_cell(gates, seed)
        frames = part.frames(27, seed)
        compiled = Compiled(tmp_path / gates, part.model, frames[:2])
        for frame in frames[2:]:
            assert min(map(snr_db, compiled.run(frame), reference(part.model, frame))) >= 20


@pytest.mark.parametrize(("bits", "least"), [(8, 20), (16, 45)])
@pytest.mark.parametrize("count", [2, 5])
def test_an_output_keeps_its_sign_and_size_after_few_frames(tmp_path, bits, least, count):
    """Its two values are positive in every frame that calibrates."""
    net = Net(x=(1, 64, 1, 1))
    model = net.model(y=net("Flatten", net.conv(net("Tanh", "x"), 64, 2)))
    frames = normal_frames(net, 60)
    exact = [reference(model, frame)[0] for frame in frames]
    positive = [frame for frame, y in zip(frames, exact, strict=True) if y.min() > 0]
    compiled = Compiled(tmp_path, model, positive[:count], ["--bits", bits])
    assert snr_db([compiled.run(frame)[0] for frame in frames], exact) >= least


@pytest.mark.parametrize(("side", "is_pixels"), [(8, False), (64, True)])
def test_only_what_cannot_be_negative_is_unsigned(tmp_path, side, is_pixels):
    net = Net(x=(1, 3, side, side))
    shifted = net("Conv", "x", net.normal(4, 3, 1, 1), [6.0] * 4)
    gate, clipped = net("Sigmoid", net.conv("x", 3, 4)), net("Relu", net.conv("x", 3, 4))
    model = net.model(
        shifted=shifted,
        pooled=net("AveragePool", clipped, kernel_shape=[2, 2]),
        product=net("Mul", gate, clipped),
        joined=net("Concat", clipped, net("Add", gate, shifted), axis=1),
        square=net("Mul", shifted, shifted),
    )
    frames = normal_frames(net, low=0)
    assert all(y.min() >= 0 for frame in frames for y in reference(model, frame))
    compiled = Compiled(tmp_path, model, frames)
    assert not compiled.reasons
    (part,) = compiled.report["subgraphs"]
    unsigned = {x["name"] for x in part["inputs"] + part["outputs"] if x["dtype"] == "uint8"}
    assert unsigned == {"pooled", "product", "square"} | ({"x"} if is_pixels else set())


@pytest.mark.parametrize("bits", [8, 16])
def test_uneven_channels_are_equalized_across_a_silu(tmp_path, bits):
    net = Net(x=(1, 8, 16, 16))
    sizes = np.geomspace(0.02, 20, 16)
    x = net("Conv", "x", net.normal(16, 8, 1, 1) * sizes.reshape(16, 1, 1, 1))
    x = net("Mul", x, net("Sigmoid", x))
    model = net.model(y=net("Conv", x, net.normal(4, 16, 1, 1) / sizes.reshape(16, 1, 1)))
    *frames, new = normal_frames(net, 9)

    def result(name, *flags):
        compiled = Compiled(tmp_path / name, model, frames, ["--bits", bits, *flags])
        return compiled.offloaded(), snr_db(compiled.run(new), reference(model, new))

    (_, plain), (layers, equalized) = result("plain", "--accuracy-level", 0), result("equalized")
    assert layers == ["Conv", "Mul", "Sigmoid", "Mul", "Conv"]
    assert equalized > plain + 15
    assert "Mul" not in result("denied", "--deny", "Mul")[0]


def test_yolox_nano_is_offloaded(tmp_path):
    model = onnx.load(shared_data("models/yolox_nano.onnx"))
    image = np.random.default_rng(0).uniform(0, 255, (1, 3, 416, 416)).astype("f4")
    feeds = {model.graph.input[0].name: image}
    compiled = Compiled(tmp_path, model, [feeds], ["--bits", 16, "--accuracy-level", 0])
    assert compiled.report["offloaded_mac_share"] == 1
    assert snr_db(compiled.run(feeds)[0], reference(model, feeds)[0]) > 30


def small_network(folder, *flags):
    """Its nodes are conv0, relu1, conv2, concat3, maxpool4, conv5, flatten6 and gemm7."""
    net = Net(x=(1, 3, 8, 8))
    joined = net("Concat", net("Relu", net.conv("x", 3, 4, 3)), net.conv("x", 3, 4), axis=1)
    pooled = net("MaxPool", joined, kernel_shape=[2, 2], strides=[2, 2])
    model = net.model(y=net("Gemm", net("Flatten", net.conv(pooled, 8, 2)), net.normal(32, 10)))
    frames = normal_frames(net, 8)
    compiled = Compiled(folder, model, frames, flags)
    assert not compiled.reasons
    assert "Identity" not in compiled.offloaded()
    assert snr_db(compiled.run(frames[0]), reference(model, frames[0])) > 20
    return compiled


def wide_layers(compiled):
    return {name for name, bits in compiled.bits.items() if bits == 16 and "Linear" not in name}


@pytest.mark.parametrize("bits", [8, 16])
def test_scales_are_symmetric_and_one_a_tensor(tmp_path, bits):
    net = Net(x=(1, 3, 8, 8))
    model = net.model(y=net.conv(net("Relu", net.conv("x", 3, 4)), 4, 4))
    codings = Compiled(tmp_path, model, normal_frames(net), ["--bits", bits]).codings()
    assert all(scale.size == 1 and zero == 0 for scale, zero in codings.values())
    types = {name: zero.dtype.name for name, (_, zero) in codings.items()}
    assert types.pop("relu1_0_dequantized") == f"uint{bits}"
    assert set(types.values()) == {f"int{bits}", "int32"}


@pytest.mark.parametrize(
    ("flags", "wide"),
    [
        (["--widen", "conv0"], {"conv0", "conv2", "concat3", "maxpool4"}),
        (["--widen", "maxpool4"], {"conv0", "conv2", "concat3", "maxpool4"}),
        (["--widen", "conv5"], {"conv5", "flatten6", "gemm7"}),
        (["--widen-weights", "gemm7"], {"conv5", "flatten6", "gemm7"}),
    ],
)
def test_only_some_layers_change_width(tmp_path, flags, wide):
    compiled = small_network(tmp_path, *flags)
    assert wide_layers(compiled) == wide


def test_mixed_precision_meets_its_goal_within_the_rules(tmp_path):
    compiled = small_network(tmp_path, "--bits", "mixed", "--min-snr", 40)
    assert set() < wide_layers(compiled)
    assert compiled.report["quantization"]["outputs"][0]["snr_db"] >= 40


PLAIN_OPTIONS = {
    "tensor_bits": 8,
    "max_num_subgraphs": 16,
    "deny_list:layer_name": "",
    "advanced_options:prequantized_model": 0,
    "advanced_options:quantization_scale_type": 0,
    "advanced_options:output_feature_16bit_names_list": "",
    "advanced_options:params_16bit_names_list": "",
}


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            ["--max-subgraphs", 3],
            {"advanced_options:prequantized_model": 1, "max_num_subgraphs": 3},
        ),
        (["--bits", 16], {"tensor_bits": 16}),
        (
            ["--widen", "conv5"],
            {"advanced_options:output_feature_16bit_names_list": "conv5_0, flatten6_0, y"},
        ),
        (["--widen-weights", "conv0"], {"advanced_options:params_16bit_names_list": "relu1_0"}),
    ],
)
def test_options_for_the_importer(tmp_path, flags, options):
    compiled = small_network(tmp_path, *flags)
    assert compiled.options() == PLAIN_OPTIONS | options
    takes_qdq = "advanced_options:prequantized_model" in options
    assert ("model.qdq.onnx" in (compiled.folder / "build/README.txt").read_text()) == takes_qdq
    notes = " ".join(compiled.report["notes"])
    assert "needs TI's tools" in notes
    assert "emulation is ours" in notes


def test_weights_alone_can_be_wide(tmp_path):
    codings = small_network(tmp_path, "--widen-weights", "conv0").codings()
    wide = [name for name, (_, zero) in codings.items() if zero.dtype.itemsize == 2]
    assert wide == ["conv0_weight_dequantized"]
