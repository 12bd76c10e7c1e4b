"""What a user would write with Pillow and ONNX Runtime. Each script prints its result as JSON.

A script is timed from the start of its process, so it imports only what it needs. Those that take
an `engine` run in Skerry too, which has the same interface.
"""

import gzip
import importlib
import json
import os
import sys
import time
import types
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
CORES = len(os.sched_getaffinity(0))


def read_photo(path: str, preset: str) -> Array:
    """As torchvision prepares it for `imagenet`. With `unit` it keeps its size, and is BGR."""
    from PIL import Image

    image = Image.open(path).convert("RGB")
    if preset == "unit":
        return np.asarray(image, np.float32).transpose(2, 0, 1)[None, ::-1] / np.float32(255)
    width, height = (256 * side // min(image.size) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(image.crop((left, top, left + 224, top + 224)), np.float32)
    return np.asarray(((pixels / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None], order="C")


def open_session(model: str, threads: int, engine: str = "onnxruntime") -> Any:
    module = importlib.import_module(engine)
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return module.InferenceSession(model, options)


def top_classes(model: str, samples: Sequence[Any], read: Callable[[Any], Array]) -> list[int]:
    """Each core reads and runs its own samples, which is faster than sharing each run."""
    workers = min(CORES, len(samples))
    session = open_session(model, CORES // workers)
    name = session.get_inputs()[0].name

    def classes(first: int) -> list[int]:
        share = samples[first * len(samples) // workers : (first + 1) * len(samples) // workers]
        return [int(session.run(None, {name: read(sample)})[0].argmax()) for sample in share]

    with ThreadPoolExecutor(workers) as pool:
        return [found for share in pool.map(classes, range(workers)) for found in share]


def classify(model: str, preset: str, *photos: str) -> list[int]:
    return top_classes(model, photos, lambda photo: read_photo(photo, preset))


def evaluate_photos(model: str, preset: str, truth: str, *photos: str) -> int:
    classes = dict(line.split("\t") for line in Path(truth).read_text().splitlines())
    expected = [int(classes[Path(photo).name]) for photo in photos]
    return int(np.equal(classify(model, preset, *photos), expected).sum())


def evaluate_digits(model: str, images: str, labels: str) -> int:
    pixels, truth = (
        np.frombuffer(gzip.decompress(Path(file).read_bytes()), np.uint8, offset=header)
        for file, header in ((images, 16), (labels, 8))
    )
    digits = list(pixels.astype(np.float32).reshape(-1, 1, 1, 28, 28))
    return int(np.equal(top_classes(model, digits, lambda digit: digit), truth).sum())


def quantize(model: str, output: str, preset: str, *photos: str) -> None:
    """With MinMax, which is its fastest calibrator."""
    import onnx
    from onnxruntime import quantization

    source = onnx.load(model)
    samples = ({source.graph.input[0].name: read_photo(photo, preset)} for photo in photos)
    if source.opset_import[0].version < 13:  # Scales for each channel need that.
        onnx.save(onnx.version_converter.convert_version(source, 13), model := output)
    quantization.quant_pre_process(model, output, skip_symbolic_shape=True)
    reader = types.SimpleNamespace(get_next=lambda: next(samples, None))
    quantization.quantize_static(
        output, output, reader, per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def call(engine: str, model: str, callers: str, calls: str) -> dict[str, Any]:
    """Threads share one session, and each has its own input. The seconds are those of the calls."""
    session = open_session(model, 1, engine)
    generator = np.random.default_rng(0)
    feeds = [
        {x.name: generator.random(x.shape, np.float32) for x in session.get_inputs()}
        for _ in range(int(callers))
    ]
    session.run(None, feeds[0])

    def repeat(feed: dict[str, Array]) -> Any:
        for _ in range(int(calls) // len(feeds)):
            outputs = session.run(None, feed)
        return outputs[0].tolist()

    with ThreadPoolExecutor(len(feeds)) as pool:
        start = time.perf_counter()
        outputs = list(pool.map(repeat, feeds))
        return {"seconds": time.perf_counter() - start, "outputs": outputs}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
