"""The models of the test data, on real inputs, against ONNX Runtime.

Those with published outputs or many boxes are in test_classifiers.py, and those with state in
test_recurrent_ops.py.
"""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from PIL import Image, ImageDraw

import skerry
from agreement import MIN_DB, Pair, reference_session
from real_models import QUANTIZED, check_quantized_layers, planes, spectrograms, vww_photos
from support import ROOT, shared_data, snr_db


def test_yunet_finds_a_face_at_several_sizes(isa):
    pair = Pair(shared_data("models/yunet_n_dynamic.onnx"))
    photo = Image.open(shared_data("imagenet/eval/n10148035_groom.JPEG"))
    # Where there is no face these are near 0, and the reference is the less exact: see below.
    scores = [name for name in pair.outputs if name.startswith("obj")]
    for size in [(256, 256), (320, 192), (96, 160)]:
        actual, expected = pair.run({"input": planes(photo.resize(size))[:, ::-1]}, unrated=scores)
        for name in scores:
            np.testing.assert_allclose(actual[name], expected[name], rtol=0, atol=1e-5)
        assert max((actual[f"cls_{n}"] * actual[f"obj_{n}"]).max() for n in (8, 16, 32)) > 0.5
    pair.check()


def test_yunet_on_noise_against_float64():
    """Scores of 1e-5 keep their relative precision, which ONNX Runtime's Sigmoid loses."""
    path = shared_data("models/yunet_n_dynamic.onnx")
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == tensor.FLOAT:
            wide = numpy_helper.to_array(tensor).astype("f8")
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    noise = np.random.default_rng(0).standard_normal((1, 3, 64, 64), "f4")
    expected = ReferenceEvaluator(model).run(None, {"input": noise.astype("f8")})
    actual = skerry.InferenceSession(path).run(None, {"input": noise})
    theirs = reference_session(path).run(None, {"input": noise})
    ours, theirs = (np.min(list(map(snr_db, side, expected))) for side in (actual, theirs))
    print(f"\n{path.name} against float64: {ours:.0f} dB, and ONNX Runtime {theirs:.0f} dB")
    assert ours >= MIN_DB


def test_ppocr_tells_which_way_up_text_is(isa):
    pair = Pair(shared_data("models/ppocr_cls_v2.onnx"))
    for width in (192, 150):
        line = Image.new("RGB", (width, 48), "white")
        ImageDraw.Draw(line).text((4, 6), "Harbour light", "black", font_size=28)
        batch = np.concatenate([planes(line), planes(line.rotate(180))]) / 127.5 - 1
        actual, _ = pair.run({"x": batch})
        assert actual["softmax_0.tmp_0"].argmax(1).tolist() == [0, 1]
    pair.check()


def test_magika_tells_kinds_of_file_apart(isa):
    pair = Pair(shared_data("models/magika_v3_3.onnx"))
    files = [
        (ROOT / name).read_bytes()
        for name in ("dev", "docs/reference/cli.md", "src/core/runtime/planner.cpp")
    ]
    ends = np.array([list(file[:1024] + file[-1024:]) for file in files], np.int32)
    actual, _ = pair.run({"bytes": ends})
    assert len(set(actual["target_label"].argmax(1))) == len(files)
    pair.check()


@pytest.mark.parametrize(
    ("name", "inputs"),
    [("mlperf-tiny/vww.onnx", vww_photos), ("models/micro_kws_fp32.onnx", spectrograms)],
)
def test_float_classifiers(name, inputs, isa):
    pair = Pair(shared_data(name))
    (declared,) = pair.session.get_inputs()
    for x in inputs(20):
        pair.run({declared.name: x})
    pair.check()


@pytest.mark.parametrize("name", QUANTIZED)
def test_each_quantized_layer_is_within_one_step(name, isa):
    check_quantized_layers(name)


@pytest.mark.parametrize("name", QUANTIZED)
def test_whole_quantized_models(name):
    pair = Pair(shared_data(name), optimize_reference=False)
    (declared,), (output,) = pair.session.get_inputs(), pair.outputs
    results = [pair.run({declared.name: x}) for x in QUANTIZED[name](100)]
    actual, expected = (np.concatenate([r[side][output] for r in results]) for side in (0, 1))
    same = (actual.argmax(1) == expected.argmax(1)).sum()
    print(f"\n{name}: {snr_db(actual, expected):.0f} dB, and the same top-1 on {same} of 100")
    assert len(np.unique(expected, axis=0)) > 10, "the inputs are too alike to show anything"
    # ONNX Runtime with and without its optimizer agrees to 35 dB on micro_kws_qdq.
    assert snr_db(actual, expected) >= 30
    assert same >= 95
