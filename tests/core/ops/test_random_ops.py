"""Random operators: their distributions, and when their values repeat."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import skerry
from one_node import OneNode, floats, run

COUNT = 40_000


def draw(op, *inputs, **attributes):
    node = OneNode(op, *inputs, seed=1.0, **attributes)
    return run(node.model(), node.inputs)[0]


def test_normal():
    y = draw("RandomNormal", shape=[COUNT], mean=3.0, scale=2.0)
    assert y.dtype == np.float32
    assert np.quantile(y, [0.1587, 0.5, 0.9772]) == pytest.approx([1, 3, 7], abs=0.1)
    assert abs(np.corrcoef(y[1:], y[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform(dtype):
    y = draw("RandomUniformLike", np.zeros((2, COUNT), dtype), low=-1.0, high=1.0)
    assert (y.dtype, y.shape) == (dtype, (2, COUNT))
    assert -1 <= y.min() < y.max() < 1
    assert np.histogram(y, 4, (-1, 1))[0] / y.size == pytest.approx([0.25] * 4, abs=0.01)


def test_bernoulli():
    y = draw("Bernoulli", np.tile(floats(0, 0.2, 1), (COUNT, 1)), dtype=9)
    assert y.dtype == bool
    assert list(y.mean(0)) == [0, pytest.approx(0.2, abs=0.01), 1]
    OneNode("Bernoulli", floats(np.nan)).fails("from 0 to 1")


def test_multinomial():
    y = draw("Multinomial", floats([1000, -np.inf, 1000 + np.log(3), -np.inf]), sample_size=COUNT)
    assert y.dtype == np.int32
    assert list(np.bincount(y[0]) / COUNT)[1:] == [0, pytest.approx(0.75, abs=0.01)]
    OneNode("Multinomial", floats([0, np.nan])).fails("NaN")


@pytest.mark.parametrize("op", ["RandomNormalLike", "Bernoulli", "Multinomial"])
def test_runs_differ_and_a_seed_repeats_them(op):
    x = np.full((64, 2), 0.5, np.float32)

    def runs(model, feeds, threads=1):
        session = skerry.InferenceSession(model.SerializeToString())
        with ThreadPoolExecutor(threads) as pool:
            return set(pool.map(lambda _: session.run(None, feeds)[0].tobytes(), range(8)))

    for model, feeds in OneNode(op, x, seed=5.0).variants():
        alone = runs(model, feeds)
        assert len(alone) == 8
        assert runs(model, feeds, threads=4) == alone
    unseeded = OneNode(op, x)
    assert not runs(unseeded.model(), unseeded.inputs) & runs(unseeded.model(), unseeded.inputs)


def test_threads_do_not_change_the_values():
    OneNode("RandomUniform", shape=[COUNT], seed=2.0).ignores_threads()
