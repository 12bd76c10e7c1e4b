"""Branches, loops, changing shapes and threads, with a GPU as the device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import skerry
from gpu_support import GpuPair
from one_node import ints, sample
from text_model import TextModel

W = sample(8, 8) / 3


def pair_of(text, **weights):
    return GpuPair(TextModel(text, w=W, **weights).proto)


def test_either_branch_runs_there():
    pair = pair_of("""g (bool c, float[n, 8] x) => (float[] y) {
        h = MatMul(x, w)
        b = If(c) <then_branch = t () => (float[] a) { a = MatMul(h, w) },
                   else_branch = e () => (float[] a) { k = Concat<axis=0>(h, x) a = MatMul(k, w) }>
        y = MatMul(b, w)
    }""")
    for condition, rows in [(True, 2), (False, 2), (True, 5), (False, 2)]:
        pair.run({"c": np.array(condition), "x": sample(rows, 8)})
    pair.check(submissions=3)


def test_each_trip_of_a_loop_is_one_submission():
    pair = pair_of("""g (int64 n, float[2, 8] x) => (float[] y, float[] all) {
        y, all = Loop(n, "", x) <body = b (int64 i, bool go, float[] v) => (bool on, u, s) {
            on = Identity(go)
            k = Cast<to = 1>(i)
            p = MatMul(v, w)
            s = Add(p, k)
            u = Tanh(s)
        }>
    }""")
    for trips in (0, 1, 5):
        pair.run({"n": np.array(trips), "x": sample(2, 8)})
    pair.check(submissions=5)


def test_a_loop_whose_value_grows_and_which_ends_by_it():
    pair = pair_of(
        """g (bool c, float[1, 8] x) => (float[] y) {
            y = Loop("", c, x) <body = b (int64 i, bool go, float[] v) => (bool on, u) {
                p = MatMul(v, w)
                u = Concat<axis = 0>(v, p)
                energy = ReduceSumSquare<keepdims = 0>(u)
                on = Less(energy, limit)
            }>
        }""",
        limit=np.float32(50),
    )
    actual, _ = pair.run({"c": np.array(True), "x": np.ones((1, 8), np.float32)})
    trips = int(np.log2(len(actual["y"])))
    assert trips > 1
    pair.check(submissions=trips)


def test_scan():
    pair = pair_of("""g (float[2, 8] first, float[t, 2, 8] x) => (float[] last, float[] all) {
        last, all = Scan(first, x) <num_scan_inputs = 1, body = b (h, v) => (u, s) {
            p = MatMul(h, w)
            s = Add(p, v)
            u = Tanh(s)
        }>
    }""")
    for steps in (1, 4):
        pair.run({"first": sample(2, 8), "x": sample(steps, 2, 8)})
    pair.check(submissions=4)


def test_a_shape_that_depends_on_data_parts_the_run_in_two():
    pair = pair_of(
        """g (float[n, 8] x) => (float[] y) {
            h = MatMul(x, w)
            sums = ReduceSum<keepdims = 0>(h, across)
            wanted = Greater(sums, zero)
            kept = Compress<axis = 0>(h, wanted)
            y = MatMul(kept, w)
        }""",
        across=ints(1),
        zero=np.float32(0),
    )
    rows = [len(pair.run({"x": x})[0]["y"]) for x in (0 * W, W, -W, W[:5])]
    assert len(set(rows)) > 2
    pair.check(on_cpu=["NonZero"], submissions=2)


@pytest.fixture
def embedding():
    return pair_of("""g (int64[n] ids) => (float[] y) {
        e = Gather(w, ids)
        p = MatMul(e, w)
        y = Softmax(p)
    }""")


def test_a_session_outlives_an_index_out_of_range(embedding):
    with pytest.raises(skerry.Error, match=r"\(Gather\).*8"):
        embedding.session.run(None, {"ids": ints(1, 8)})
    embedding.run({"ids": ints(1, 7)})
    embedding.check()


def test_threads_share_a_session(embedding):
    """With more shapes than it keeps plans for, and faults that only their own runs may see."""
    session, reference = embedding.session, embedding.reference

    def work(seed):
        random = np.random.default_rng(seed)
        for _ in range(60):
            feeds = {"ids": random.integers(0, 8, random.integers(1, 50))}
            (actual,), (expected,) = session.run(None, feeds), reference.run(None, feeds)
            np.testing.assert_allclose(actual, expected, rtol=1e-5)
            if seed == 0:
                with pytest.raises(skerry.Error, match="Gather"):
                    session.run(None, {"ids": feeds["ids"] + 8})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
