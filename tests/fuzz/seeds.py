"""Writes the files that the fuzzers start from: `seeds.py FOLDER`, one folder a target."""

import gzip
import hashlib
import io
import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from PIL import Image

from data_support import idx_bytes, numbers
from motifs import grow
from support import DATA

MAX_BYTES = 16384


def as_tensor(value):
    if isinstance(value, np.ndarray | np.generic):
        return numpy_helper.from_array(np.asarray(value))
    return value if isinstance(value, onnx.TensorProto) else None


def node_tests():
    """Each model of ONNX's node tests, with its inputs as tensors, or None if they are not."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    return [(case.model, list(map(as_tensor, case.data_sets[0][0]))) for case in cases]


def with_constants(model, tensors, kept):
    """Holds all but `kept` inputs as constants, since random axes or sizes would be refused."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.input[kept:]
    for declared, tensor in list(zip(model.graph.input, tensors, strict=False))[kept:]:
        if tensor is None:
            copy.graph.input.append(declared)
        else:
            copy.graph.initializer.append(tensor)
            copy.graph.initializer[-1].name = declared.name
    return copy


def models(cases):
    for number, (model, tensors) in enumerate(cases):
        yield with_constants(model, tensors, kept=1).SerializeToString()
        if number % 4 == 0:
            yield with_constants(model, tensors, kept=number % 8).SerializeToString()
    for seed in range(300):
        graph, outputs = grow(seed)
        model = graph.model(outputs)
        yield model.SerializeToString()
        # With no rank to check them against, rewrites take an operator's word for it.
        model.graph.input[seed % len(model.graph.input)].type.tensor_type.ClearField("shape")
        yield model.SerializeToString()


def tensors(cases):
    kinds = {(t.data_type, bool(t.raw_data)): t for _, inputs in cases for t in inputs if t}
    return [tensor.SerializeToString() for tensor in kinds.values()]


def written(write, *args, **options):
    file = io.BytesIO()
    write(file, *args, **options)
    return file.getvalue()


ARRAYS = [numbers(2, 3, dtype=dtype) for dtype in ("u1", "i2", ">i4", "f4", "f8")]
OTHER_ARRAYS = [
    np.asfortranarray(numbers(2, 3, 4, dtype="f2")),
    np.array(True),
    np.array(["cat", "sea lion"]),
    np.array([b"cat"]),
    np.zeros((0, 3), "c8"),
]


def exif(orientation):
    block = Image.Exif()
    block[0x0112] = orientation
    return block


def images():
    photo = Image.fromarray(numbers(5, 7, 3, dtype="u1"))
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        yield written(photo.convert(mode).save, "BMP")
        yield written(photo.convert(mode).save, "PNG", exif=exif(5))
    for mode, progressive in itertools.product(("L", "RGB", "CMYK"), (False, True)):
        yield written(photo.convert(mode).save, "JPEG", progressive=progressive, exif=exif(6))


def texts(*examples):
    return [text.encode(code) for text in examples for code in ("utf-8", "utf-8-sig", "utf-16")]


def seeds():
    cases = node_tests()
    graphs = list(models(cases))
    npy = [written(np.save, array) for array in ARRAYS + OTHER_ARRAYS]
    idx = list(map(idx_bytes, ARRAYS))
    return {
        "onnx": graphs[::5],
        "tensor": tensors(cases),
        "checkpoint": [path.read_bytes() for path in DATA.glob("ort-training/checkpoint")],
        "npy": npy,
        "idx": idx + [gzip.compress(file, mtime=0) for file in idx + npy],
        "npz": [written(f, x=ARRAYS[0], y=ARRAYS[3]) for f in (np.savez, np.savez_compressed)],
        "image": images(),
        "exif": [exif(6).tobytes(), exif(3).tobytes()[6:], b'<a tiff:Orientation="8"/>'],
        "labels": texts(
            "cat\r\ndog\r\n",
            "n01440764 tench, Tinca tinca\nn01443537 goldfish\n",
            'id,name\n0,cat\n1,"sea, lion"\n',
            "{0: 'cat',\n 1: \"dog\"}",
            '["cat", "dog"]',
            '{"0": ["n01", "cat"], "1": ["n02", "dog"]}',
            '{"id2label": {"0": "cat", "1": "dog"}}',
        ),
        "truth": texts(
            "0\n2\n1\n",
            "cat\nsea lion\n\ndog",
            'file,label\r\n0.jpg,cat\r\n"photos/1.jpg",2\r\n2,1\r\n',
            "2.jpg\t1\n1.jpg\t0\n0.jpg\t2\n",
            "id;a;b\n0.jpg;0;1\n1.jpg;1;0\n2.jpg;0.2;0.8\n",
            "0 1 0\n1 0 0\n0 0 1\n",
            'Title\nlabel;id;note\n2;0;"a\nb"\n0;1;\n1;2;\n',
            "/old/test/photos/0.jpg 1\nC:\\photos\\1.jpg sea lion\n../photos/2.jpg 0\n",
        ),
        "run": graphs,
        "nvdla": [path.read_bytes() for path in DATA.glob("nvdla/*/model.nvdla")],
    }


if __name__ == "__main__":
    for target, files in seeds().items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            if len(file) <= MAX_BYTES:
                (folder / hashlib.sha1(file).hexdigest()).write_bytes(file)
