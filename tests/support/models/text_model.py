"""Models in ONNX's text syntax, which suits subgraphs and functions."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

import skerry
from one_node import assert_same, onnx_runtime
from skerry import _core


def assert_equal_values(actual, expected):
    """Of arrays, of lists of them for sequences, or of `None` for empty optionals."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for a, e in zip(actual, expected, strict=True):
            assert_equal_values(a, e)
    else:
        assert_same(actual, expected, 1e-5 if np.asarray(expected).dtype.kind == "f" else 0)


class TextModel:
    """A graph, and any functions in the domain "local" after it."""

    def __init__(self, text, opset=21, **weights):
        header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
        self.proto = onnx.parser.parse_model(header + text)
        for name, value in weights.items():
            self.proto.graph.initializer.append(numpy_helper.from_array(value, name))

    def open(self, optimize=True):
        return _core.open_bytes(self.proto.SerializeToString(), 1, optimize)

    def gives(self, expected, **feeds):
        for optimize in (True, False):
            assert_equal_values(self.open(optimize).run([], feeds), expected)

    def agrees(self, reference=onnx_runtime, **feeds):
        self.gives(reference(self.proto, feeds), **feeds)

    def fails(self, message, **feeds):
        with pytest.raises(skerry.Error, match=message):
            self.open().run([], feeds)
