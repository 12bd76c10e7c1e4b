"""Real inputs for the models of the test data, and a check of the quantized ones."""

import numpy as np
import onnx
from PIL import Image

import skerry
from agreement import reference_session
from support import shared_data, value_info


def planes(image):
    return np.asarray(image.convert("RGB"), "f4").transpose(2, 0, 1)[None]


def vww_photos(count):
    paths = sorted(shared_data("mlperf-tiny/vww_images").iterdir())[:count]
    return [planes(Image.open(path))[:, ::-1] / 255 for path in paths]


def samples(name, count):
    return np.load(shared_data(f"mlperf-tiny/{name}_samples.npz"))["input_1"][:count, None]


def spectrograms(count):
    """49 frames of 40 bands from 0 to 26, made from the cepstra of spoken keywords."""
    cepstra = samples("kws", count).reshape(count, 49, 10)
    bands = cepstra @ np.cos(np.pi / 40 * np.outer(np.arange(10), np.arange(40) + 0.5))
    low, high = bands.min((1, 2), keepdims=True), bands.max((1, 2), keepdims=True)
    return (26 * (bands - low) / (high - low)).astype("f4").reshape(count, 1, 1960)


QUANTIZED = {
    "mlperf-tiny/autoencoder.qdq.onnx": lambda count: samples("autoencoder", count),
    "mlperf-tiny/kws.qdq.onnx": lambda count: samples("kws", count),
    "mlperf-tiny/resnet8.qdq.onnx": lambda count: samples("resnet8", count),
    "mlperf-tiny/vww.qdq.onnx": vww_photos,
    "models/micro_kws_qdq.onnx": spectrograms,
    "models/micro_kws_qoperator.onnx": spectrograms,
}


def check_quantized_layers(name, backend="cpu"):
    """A value halfway between two steps may round either way, and later layers enlarge that.

    So the model is cut at each quantized tensor, and every layer is fed the reference's input.
    """
    model = onnx.load(shared_data(name))
    graph, source = model.graph, model.graph.input[0].name
    cuts = [node.output[0] for node in graph.node if node.op_type.startswith("Q")]
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=cut) for cut in cuts)
    # Unoptimized, the reference computes what the file says.
    reference = reference_session(model.SerializeToString(), optimize=False)
    results = [(x, reference.run(cuts, {source: x})) for x in QUANTIZED[name](10)]

    for node in graph.node:
        node.input[:] = [f"{x} fed" if x in cuts else x for x in node.input]
    fed = [f"{cut} fed" for cut in cuts]
    graph.input.extend(map(value_info, fed, results[0][1]))
    session = skerry.InferenceSession(
        model.SerializeToString(), skerry.SessionOptions(backend=backend)
    )
    differing = total = 0
    for x, expected in results:
        actual = session.run(cuts, {source: x} | dict(zip(fed, expected, strict=True)))
        for cut, ours, theirs in zip(cuts, actual, expected, strict=True):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), cut
            assert np.abs(ours.astype(int) - theirs).max() <= 1, cut
            differing, total = differing + (ours != theirs).sum(), total + ours.size
    print(f"\n{name}: {differing} of {total} values are one step off")
    assert differing < total / 1000
