"""Seeded random graphs give the results of ONNX's reference evaluator, however they are run."""

import numpy as np
import onnx
import pytest

import skerry
from motifs import grow
from random_graph import assert_close
from skerry import _core

SEEDS_A_TEST = 50


def check(g, names, model, monkeypatch):
    expected = [g.values[name] for name in names]
    originals = {name: array.copy() for name, array in g.feeds.items()}
    plain = _core.open_bytes(model, threads=1, optimize=False)
    assert_close(g, names, plain.run([], g.feeds), expected)

    resized = g.resized_feeds()
    try:
        expected_resized = resized and plain.run([], resized)
    except skerry.Error:
        resized = None

    for isa in _core.supported_isas():
        monkeypatch.setenv("SKERRY_ISA", isa)
        alone, shared = (_core.open_bytes(model, threads=n, optimize=True) for n in (1, 3))
        results = alone.run([], g.feeds)
        assert_close(g, names, results, expected)
        if resized:
            assert_close(g, names, alone.run([], resized), expected_resized)
        for session in (alone, shared):
            assert [a.tobytes() for a in session.run([], g.feeds)] == [r.tobytes() for r in results]
    assert all(np.array_equal(g.feeds[name], array) for name, array in originals.items())


@pytest.mark.parametrize(
    "first",
    [
        pytest.param(first, marks=[pytest.mark.full] * (first >= 400))
        for first in range(0, 6000, SEEDS_A_TEST)
    ],
)
def test_random_graphs(first, monkeypatch):
    for seed in range(first, first + SEEDS_A_TEST):
        g, names = grow(seed)
        model = g.model(names)
        try:
            check(g, names, model.SerializeToString(), monkeypatch)
        except (AssertionError, skerry.Error) as error:
            error.add_note(f"Seed {seed}:\n{onnx.printer.to_text(model.graph)[-4000:]}")
            raise
