"""A large output's memory is used again, but only once the caller has let go of it."""

import numpy as np
from onnx.helper import make_node

import skerry
from support import make_model

SIDE = 3000


def test_an_output_that_is_held_never_changes():
    feeds = {"x": np.zeros((SIDE, 1), np.float32)}
    constants = {"row": np.zeros(SIDE, np.float32)}
    node = make_node("Add", ["x", "row"], ["y"])
    model = make_model(node, feeds, constants, shapes={"x": ["rows", 1]})
    session = skerry.InferenceSession(model.SerializeToString())

    def filled(value, rows=SIDE):
        return session.run(None, {"x": np.full((rows, 1), value, np.float32)})[0]

    held = [filled(0), filled(1)[5:], filled(2)]
    address = held.pop().ctypes.data
    held += [filled(2), filled(3), filled(4, SIDE + 1)]
    assert held[2].ctypes.data == address
    assert held[4].shape == (SIDE + 1, SIDE)
    for value, y in enumerate(held):
        assert (y == value).all()
