"""The product that also uses a CPU's adders is as good as the plain one, whatever the numbers."""

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from one_node import assert_same, run
from support import make_model, snr_db

ROWS, DEPTH, COLUMNS = 29, 200, 150


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def product(x, w):
    return make_model(make_node("MatMul", ["x", "w"], ["y"]), {"x": x}, {"w": w})


def is_paired(x, w):
    session = skerry.InferenceSession(product(x, w).SerializeToString())
    return any("paired" in step["kernel"] for step in session._model.profile({"x": x})["steps"])


@pytest.fixture
def operands(isa):
    x, w = noise(ROWS, DEPTH), noise(DEPTH, COLUMNS)
    if not is_paired(x, w):
        pytest.skip(f"this CPU has no adders to spare in {isa}")
    return x, w


def worst_error(x, w):
    """The largest error of a result, as a share of the sum of its terms' sizes."""
    (y,) = run(product(x, w), {"x": x})
    wide = x.astype(float)
    return np.max(np.abs(y - wide @ w) / (np.abs(wide) @ np.abs(w) + 1e-300))


def spread(size):
    return np.float32(10) ** np.linspace(-8, 8, size, dtype=np.float32)


@pytest.mark.parametrize(
    "change",
    [
        lambda x, w: (x, w),
        lambda x, w: (x * 1e12, w * 1e-12),
        lambda x, w: (x * 1e-15, w * 1e-15),
        lambda x, w: (np.abs(x) + 100, np.abs(w)),
        lambda x, w: (x * spread(ROWS)[:, None], w * spread(COLUMNS)),
        lambda x, w: (x * spread(DEPTH), w / spread(DEPTH)[:, None]),
        lambda x, w: (x * spread(DEPTH), w),
        lambda x, w: (np.where(np.arange(DEPTH) == 7, x * 1e6, x), w),
        lambda x, w: (x, np.where(np.arange(DEPTH)[:, None] == 7, w * 1e6, w)),
        lambda x, w: (np.where(x > 1.5, x, 0), w),
    ],
)
def test_sizes_that_differ_cost_no_accuracy(operands, change):
    assert worst_error(*change(*operands)) < 1e-5


def test_zeros_stay_zeros(operands):
    x, w = operands
    x[3], w[:, 5] = 0, 0
    (y,) = run(product(x, w), {"x": x})
    assert not y[3].any()
    assert not y[:, 5].any()


def test_a_row_with_a_single_one_gives_its_weights_exactly(operands):
    x, w = np.eye(ROWS, DEPTH, dtype=np.float32), operands[1]
    assert_same(run(product(x, w), {"x": x})[0], w[:ROWS])


def test_what_is_not_finite_stays_in_its_row(operands):
    x, w = operands
    x[1, 4], x[2, 9], x[3, 11] = np.nan, np.inf, np.finfo(np.float32).min / 100
    (y,) = run(product(x, w), {"x": x})
    assert np.isnan(y[1]).all()
    assert_same(y[2], np.sign(w[9]) * np.float32(np.inf))
    np.testing.assert_allclose(y[3], x[3, 11] * w[11], rtol=1e-6)
    assert snr_db(y[4:], x[4:].astype(float) @ w) > 120


def test_weights_that_select_or_are_not_finite_take_plain_steps(operands):
    x, w = operands
    assert not is_paired(x, np.eye(DEPTH, COLUMNS, dtype=np.float32))
    for value in (np.inf, np.nan):
        w[3, 4] = value
        assert not is_paired(x, w)


def test_a_row_has_the_same_bits_among_any_rows_and_threads(operands):
    x, w = operands
    x[5, 0] = 1e9
    model = make_model(
        make_node("MatMul", ["x", "w"], ["y"]), {"x": x}, {"w": w}, shapes={"x": ["rows", DEPTH]}
    )
    (y,) = run(model, {"x": x})
    for rows in (1, 4, 7, ROWS):
        assert_same(run(model, {"x": x[-rows:]}, threads=3)[0], y[-rows:])
