"""A transformer whose lengths change at each call costs one plan a call, and no memory."""

import ctypes

import numpy as np
import onnx
import pytest

import skerry
from agreement import MIN_DB, reference_session
from support import snr_db

# One step of a decoder, with the shape arithmetic that exporters write.
DECODER = """
<ir_version: 8, opset_import: ["": 17]>
step (float[batch, fresh, 8] x, float[batch, 2, seen, 4] past)
  => (float[batch, fresh, 8] y, float[batch, 2, all, 4] present)
<int64[2] heads = {2, 4}, int64[1] width = {8}, int64[1] last = {1}, int64 one = {1},
 int64 two = {2}, int64 zero = {0}, float open = {0}, float hidden = {-10000}>
{
  outer = Shape <end = 2> (x)
  split_shape = Concat <axis = 0> (outer, heads)
  split = Reshape (x, split_shape)
  q = Transpose <perm = [0, 2, 1, 3]> (split)
  present = Concat <axis = 2> (past, q)

  past_shape = Shape (past)
  seen = Gather (past_shape, two)
  fresh = Gather (outer, one)
  all = Add (seen, fresh)
  columns = Range (zero, all, one)
  positions = Range (seen, all, one)
  rows = Unsqueeze (positions, last)
  visible = LessOrEqual (columns, rows)
  mask = Where (visible, open, hidden)

  k = Transpose <perm = [0, 1, 3, 2]> (present)
  scores = MatMul (q, k)
  masked = Add (scores, mask)
  weights = Softmax (masked)
  mixed = MatMul (weights, present)
  joined = Transpose <perm = [0, 2, 1, 3]> (mixed)
  shape = Concat <axis = 0> (outer, width)
  y = Reshape (joined, shape)
}"""
MODEL = onnx.parser.parse_model(DECODER).SerializeToString()


def allocated_bytes():
    """By glibc's count. The resident size also moves with what earlier tests have freed."""

    class Counts(ctypes.Structure):
        _fields_ = (("values", ctypes.c_size_t * 10),)

    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Counts
    counts = mallinfo2().values
    return counts[4] + counts[7]  # In blocks of their own, and in the heap


@pytest.mark.parametrize("batch", [1, 3])
def test_a_growing_cache_takes_no_plan_for_a_step(batch, isa):
    session, reference = skerry.InferenceSession(MODEL), reference_session(MODEL)
    random = np.random.default_rng(0)
    past = np.zeros((batch, 2, 0, 4), "f4")
    lengths = [5, *[1] * 40, 17, 1, 2]
    for fresh in lengths:
        feeds = {"x": random.standard_normal((batch, fresh, 8), "f4"), "past": past}
        y, past = session.run(None, feeds)
        expected_y, expected_past = reference.run(None, feeds)
        assert snr_db(y, expected_y) >= MIN_DB
        np.testing.assert_array_equal(past, expected_past, strict=True)
    assert session._model.planning()["plans"] <= len(set(lengths))
    assert "deferred" not in session._model.graph()


def test_thousands_of_lengths_take_no_more_memory_than_a_few():
    session = skerry.InferenceSession(MODEL)
    x, past = np.ones((1, 1, 8), "f4"), np.ones((1, 2, 4000, 4), "f4")

    def run(lengths):
        for seen in lengths:
            session.run(None, {"x": x, "past": past[:, :, :seen]})
        return allocated_bytes()

    before = run(range(4000, 3900, -1))
    # 3,900 plans of even a kilobyte each would not fit.
    assert run(range(3900, 0, -1)) - before < 3e6
