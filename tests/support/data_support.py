"""Shows what the data reader feeds a model, by running models that change nothing."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from support import make_model, run_skerry


def identity_model(path, inputs, metadata=None):
    """Saves a model that copies each input `NAME: (dtype, shape)` to an output `NAME_out`."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in inputs]
    model = make_model(
        nodes,
        {name: np.zeros((), dtype) for name, (dtype, _) in inputs.items()},
        outputs=[f"{name}_out" for name in inputs],
        shapes={name: shape for name, (_, shape) in inputs.items()},
    )
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


class Probe:
    """An identity model in `folder`. Unless `inputs` are given, its one input is `x`."""

    def __init__(self, folder, shape=None, dtype=np.float32, *, inputs=None, metadata=None):
        self.inputs = inputs or {"x": (dtype, shape)}
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.model = identity_model(self.folder / "identity.onnx", self.inputs, metadata)
        self.notes = ""

    def all(self, *args, **options):
        """What each input was fed, over all samples."""
        out = Path(tempfile.mkdtemp(dir=self.folder))
        self.notes = run_skerry("run", self.model, *args, "-o", out, **options).stderr
        return {name: np.load(out / f"{name}_out.npy") for name in self.inputs}

    def __call__(self, *args, **options):
        return self.all(*args, **options)["x"]

    def error(self, *args, status=1):
        return run_skerry("run", self.model, *args, status=status).stderr

    def json(self, command, *args):
        return json.loads(run_skerry(command, self.model, *args, "--json").stdout)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def idx_bytes(array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def numbers(*shape, dtype=np.float32):
    """Seeded whole numbers from 0 to 255."""
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)
